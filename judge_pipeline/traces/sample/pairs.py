"""Make pairs of the sampled answers to shadowed requests."""

from datetime import date

from judge_pipeline.config.settings import Settings
from judge_pipeline.traces.files.storing import note_missing_sizes
from judge_pipeline.warehouse.memory import unlimited_memory
from judge_pipeline.warehouse.store import Store
from judge_pipeline.warehouse.traffic_groups import GROUP_COLUMNS, OF_MADE_PAIRS

# A pair belongs to the batch of its later answer, and stands for as much traffic as that batch's paired sample does.
PAIRS = """
CREATE TEMP TABLE pairs AS
WITH sampled AS (FROM trace_sample JOIN traces USING (week, trace_id) WHERE week = $week AND paired AND NOT is_pair),
weights AS (
    SELECT batch, sum(n_traces) / sum(n_sampled) AS weight FROM traffic_batches
    WHERE week = $week AND paired AND NOT is_pair GROUP BY batch
)
SELECT a.* REPLACE (
        a.trace_id || ' | ' || b.trace_id AS trace_id, a.trace_id AS trace_id_a, b.trace_id AS trace_id_b,
        true AS is_pair, a.model AS model_a, b.model AS model_b, b.output AS output_b,
        NULL::VARCHAR AS model, NULL::VARCHAR AS arm, NULL::DOUBLE AS cost_usd, NULL::DOUBLE AS latency_ms,
        a.is_cut OR b.is_cut OR a.is_erased OR b.is_erased AS is_cut, false AS is_erased, weights.batch AS batch
    ), weight
FROM sampled a JOIN sampled b USING (request_id) JOIN weights ON weights.batch = greatest(a.batch, b.batch)
WHERE a.arm <> 'shadow' AND b.arm = 'shadow'
"""
STORE_PAIRS = f"""
INSERT INTO traces BY NAME
SELECT * EXCLUDE (paired, sample_order, weight) FROM pairs ANTI JOIN traces USING (trace_id);

UPDATE traces SET batch = pairs.batch
FROM pairs WHERE traces.trace_id = pairs.trace_id AND traces.batch IS DISTINCT FROM pairs.batch;

INSERT INTO trace_sample BY NAME
SELECT week, trace_id, paired, sample_order FROM pairs ANTI JOIN trace_sample USING (trace_id);

INSERT INTO traffic_batches BY NAME
SELECT week, batch, {GROUP_COLUMNS}, round(sum(weight)) AS n_traces, count(*) AS n_sampled, 0 AS n_costed, 0 AS n_late
FROM pairs GROUP BY ALL;
"""
COUNTED_PAIRS = f"FROM traffic_batches WHERE week = $week AND {OF_MADE_PAIRS}"


def pair_shadow_answers(store: Store, settings: Settings, week: date) -> None:
    """Pair each sampled request's served answer, as A, with each shadow answer as B. Only where it is wanted."""
    is_wanted = any(criterion.grading.judges_pairs for criterion in settings.criteria.values())
    if not is_wanted and not store.value(f"SELECT count(*) {COUNTED_PAIRS}", week=week):
        return
    # The join holds the text of all answers on one side.
    with unlimited_memory(store.connection), store.transaction():
        store.execute(PAIRS, week=week)
        store.execute(f"DELETE {COUNTED_PAIRS}", week=week)
        store.execute(STORE_PAIRS)
        store.execute("DROP TABLE pairs")
    note_missing_sizes(store)
