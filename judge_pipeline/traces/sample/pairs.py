"""A pair is stored as a trace with the arm `pair`: answer A is its output, and B is among its extra columns."""

from dataclasses import replace
from datetime import date

from judge_pipeline.config.settings import Settings
from judge_pipeline.ingest import values
from judge_pipeline.ingest.table import InputTable, SourceColumn
from judge_pipeline.warehouse.store import Store

# A pair belongs to the batch of its later answer, and stands for as much traffic as that batch's paired sample does.
PAIRS = """
CREATE TEMP TABLE pairs AS
WITH sampled AS (FROM trace_sample JOIN traces USING (week, trace_id) WHERE week = $week AND paired),
weights AS (
    SELECT batch, sum(n_traces) / sum(n_sampled) AS weight FROM traffic_batches
    WHERE week = $week AND paired AND arm <> 'pair' GROUP BY batch
)
SELECT a.* REPLACE (
        a.trace_id || ' | ' || b.trace_id AS trace_id, a.model || ' vs ' || b.model AS model, 'pair' AS arm,
        NULL::DOUBLE AS cost_usd, NULL::DOUBLE AS latency_ms, weights.batch AS batch,
        a.is_cut OR b.is_cut OR a.is_erased OR b.is_erased AS is_cut, false AS is_erased,
        json_merge_patch(a.extra, json_object('output_b', b.output, 'model_a', a.model, 'model_b', b.model)) AS extra
    ), weight
FROM sampled a JOIN sampled b USING (request_id) JOIN weights ON weights.batch = greatest(a.batch, b.batch)
WHERE a.arm NOT IN ('shadow', 'pair') AND b.arm = 'shadow'
"""
MADE_PAIRS = "week = $week AND arm = 'pair' AND paired"


def read_as_pairs(table: InputTable) -> InputTable:
    """Where the table has two outputs in place of one."""
    if "output" in table.columns or not {"output_a", "output_b"} <= table.columns.keys():
        return table

    def text(name: str) -> SourceColumn:
        return SourceColumn(table.column(name).as_text().text)

    a, b = (values.group_name(text(name)) for name in ("model_a", "model_b"))
    columns = {name: column for name, column in table.columns.items() if name != "output_a"} | {
        "output": text("output_a"),
        "output_b": SourceColumn(f"coalesce({text('output_b').sql}, '')"),
        "model": SourceColumn(f"(coalesce({a}, 'A') || ' vs ' || coalesce({b}, 'B'))"),
        "model_a": SourceColumn(a),
        "model_b": SourceColumn(b),
        "arm": SourceColumn("'pair'"),
    }
    return replace(table, columns=columns)


def pair_shadow_answers(store: Store, settings: Settings, week: date) -> None:
    """Pair each sampled request's served answer, as A, with each shadow answer as B. Only where it is wanted."""
    is_wanted = any(criterion.grading.judges_pairs for criterion in settings.criteria.values())
    if not is_wanted and not store.value(f"SELECT count(*) FROM traffic_batches WHERE {MADE_PAIRS}", week=week):
        return
    with store.transaction():
        store.execute(PAIRS, week=week)
        store.execute(f"DELETE FROM traffic_batches WHERE {MADE_PAIRS}", week=week)
        store.execute("""
            INSERT INTO traces BY NAME
            SELECT * EXCLUDE (paired, sample_order, weight) FROM pairs ANTI JOIN traces USING (trace_id);
            UPDATE traces SET batch = pairs.batch
            FROM pairs WHERE traces.trace_id = pairs.trace_id AND traces.batch IS DISTINCT FROM pairs.batch;
            INSERT INTO trace_sample BY NAME
            SELECT week, trace_id, paired, sample_order FROM pairs ANTI JOIN trace_sample USING (trace_id);
            INSERT INTO traffic_batches BY NAME
            SELECT week, batch, model, policy, arm, paired, round(sum(weight)) AS n_traces, count(*) AS n_sampled,
                0 AS n_costed, 0 AS n_late
            FROM pairs GROUP BY ALL;
            DROP TABLE pairs
        """)
