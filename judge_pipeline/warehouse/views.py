"""Joins of the facts that several stages read. They exist for the life of a connection."""

from judge_pipeline.criteria.sql import judges_pairs
from judge_pipeline.schema import TABLES
from judge_pipeline.schema.table import Table, identifier
from judge_pipeline.warehouse.traffic_groups import GROUP_COLUMNS

# The late traces that no draw has taken are listed as a batch with this number.
WAITING = 0
ANSWER_KEY = "left(md5(output), 8)"

IN_FORCE = """
CREATE TEMP VIEW versions_in_force AS
SELECT week, criterion, rubric_version, judge_version
FROM week_versions WHERE {still_has_traffic}
QUALIFY sequence = max(sequence) OVER (PARTITION BY week, criterion);
"""
# A week whose traces have all moved to their right dates has no version in force.
EMPTIED_WEEKS = "SELECT week FROM week_starts EXCEPT SELECT week FROM traffic_batches"
PUBLISHED_VIEWS = IN_FORCE.format(still_has_traffic="week IN (SELECT week FROM traffic)")


def _as_view(table: Table) -> str:
    columns = ", ".join(identifier(column.name) for column in table.columns)
    return f"CREATE TEMP VIEW {table.name} AS SELECT {columns} FROM ({table.view});\n"


DECLARED_VIEWS = "".join(_as_view(table) for table in TABLES if table.view)

VIEWS = f"""{DECLARED_VIEWS}{IN_FORCE.format(still_has_traffic=f"week NOT IN ({EMPTIED_WEEKS})")}
-- What one file holds of a trace that lies in several gives way to the whole trace.
CREATE TEMP VIEW indexed_traces AS
FROM trace_index WHERE trace IS NULL OR (file_id, trace) NOT IN (SELECT (file_id, trace) FROM split_traces);

-- All that the figures need of a trace's text and extra columns. It outlives them.
CREATE TEMP VIEW trace_measures AS
SELECT week, trace_id, length(output) AS length, length(output_b) AS length_b, {ANSWER_KEY} AS answer_key,
    try_cast(extra ->> 'propensity' AS DOUBLE) AS propensity
FROM traces WHERE is_erased IS NOT true
UNION ALL BY NAME
SELECT week, erased_traces.* EXCLUDE (erased_at) FROM erased_traces JOIN traces USING (trace_id) WHERE is_erased;

CREATE TEMP VIEW waiting_traces AS
SELECT *, {WAITING} AS batch, NOT is_pair AND arm = 'shadow' AS paired FROM late_traces
WHERE model IS NOT NULL OR is_pair;

CREATE TEMP VIEW counted_traffic AS
FROM traffic_batches
UNION ALL BY NAME
SELECT week, batch, {GROUP_COLUMNS}, count(*) AS n_traces, 0 AS n_sampled, count(cost_usd) AS n_costed,
    sum(cost_usd::DECIMAL(38, 12))::DOUBLE AS cost_usd, count(*) AS n_late
FROM waiting_traces GROUP BY ALL;

-- Judging goes in random order and may stop early. Only the traces before the first one that still waits are a fair
-- sample: later ones have a verdict only if it was free, or was wanted for a label.
CREATE TEMP VIEW judged_sample AS
SELECT s.week, f.criterion, s.trace_id, t.request_id, t.batch, t.model, t.policy, t.arm, s.paired, t.category,
    t.is_pair, t.model_a, t.model_b, t.unit_key, t.is_cut, t.is_erased,
    IF(t.is_cut, 'unscored', v.verdict) AS verdict, IF(t.is_cut, NULL, v.score) AS score,
    s.sample_order < coalesce(min(s.sample_order) FILTER (v.verdict IS NULL AND t.is_cut IS NOT true)
        OVER (PARTITION BY s.week, f.criterion, t.batch, {GROUP_COLUMNS}), 'infinity') AS is_fair
FROM trace_sample s
JOIN traces t ON t.trace_id = s.trace_id AND t.week = s.week
JOIN versions_in_force f ON f.week = s.week
JOIN judge_versions j ON j.criterion = f.criterion AND j.judge_version = f.judge_version
    AND {judges_pairs("j.criterion_kind")} = t.is_pair
LEFT JOIN verdicts v
    ON v.trace_id = s.trace_id AND v.week = s.week AND v.criterion = f.criterion AND v.judge_version = f.judge_version
    AND v."order" IS NULL;
"""
