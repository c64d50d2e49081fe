"""How much the labels varied within the strata of earlier audits."""

from datetime import date

from judge_pipeline.config.settings import Settings
from judge_pipeline.warehouse.store import Store

# Each earlier audit label's squared distance from the mean of its stratum and verdict. A model's own labels are
# averaged with ten like all models', and those with two as uncertain as can be.
DEVIATIONS = """
WITH labels AS (
    SELECT i.week, coalesce(pool, model) AS model, stratum, e.criterion, trace_id, verdict,
        (arg_max(label, sequence) = 'pass')::INT AS passed
    FROM label_events e JOIN items i USING (item_id, trace_id) JOIN audit_sample USING (trace_id)
    JOIN (SELECT trace_id, model FROM traces) USING (trace_id)
    JOIN versions_in_force f ON f.week = i.week AND f.criterion = e.criterion AND f.rubric_version = e.rubric_version
    JOIN (SELECT trace_id, criterion AS judged_on, judge_version, verdict FROM verdicts) USING (trace_id, judge_version)
    WHERE kind = 'audit' AND label IN ('pass', 'fail') AND judged_on = e.criterion
        AND i.week IN (SELECT DISTINCT week FROM items WHERE week < $week ORDER BY week DESC LIMIT 4)
    GROUP BY ALL
),
gaps AS (
    SELECT model, stratum, (passed - avg(passed) OVER (PARTITION BY criterion, stratum, verdict)) ** 2 AS gap
    FROM labels
),
pooled AS (SELECT stratum, (sum(gap) + 0.5) / (count(*) + 2) AS variance FROM gaps GROUP BY stratum)
SELECT ((model, stratum), round(sqrt((sum(gap) + 10 * variance) / (count(*) + 10)), 6))
FROM gaps JOIN pooled USING (stratum) GROUP BY model, stratum, variance ORDER BY count(*), model
"""


def stratum_variances(store: Store, settings: Settings, week: date) -> dict[tuple[str, str], float]:
    """Return the variance of labels given the verdicts, by model or pool and stratum, in the last four audits."""
    # Of a renamed model's names, the one with the most labels comes last, and counts.
    deviations = store.column(DEVIATIONS, week=week)
    return {(settings.model_name(model), stratum): deviation**2 for (model, stratum), deviation in deviations}
