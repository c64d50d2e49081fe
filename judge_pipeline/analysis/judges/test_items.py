"""Weight the test split's gold labels, so that shares among them hold for the traffic and not just for the audit."""

from judge_pipeline.schema.challengers import TEST_ITEMS
from judge_pipeline.warehouse.store import Store

WEEKS_POOLED = 4

WEIGHTS = """
WITH strata AS (
    SELECT week, trace_id, (batch, model, policy, arm, paired, stratum)::VARCHAR AS stratum,
        count(*) OVER (PARTITION BY week, batch, model, policy, arm, paired, stratum) * n_traces / n_sampled AS traffic
    FROM audit_sample JOIN trace_sample USING (week, trace_id) JOIN traces USING (week, trace_id)
    JOIN traffic_batches USING (week, batch, model, policy, arm, paired)
),
items AS (
    SELECT week, trace_id, criterion, rubric_version, model, label, length, drawn,
        CASE drawn WHEN 'audit' THEN strata.traffic WHEN 'random' THEN coalesce(models.traffic, 1) ELSE 1 END
            / count(*) OVER (
                PARTITION BY week, criterion, rubric_version, drawn,
                    CASE drawn WHEN 'audit' THEN stratum WHEN 'random' THEN model END
            ) AS weight
    FROM gold_labels JOIN traces USING (week, trace_id) JOIN trace_measures USING (week, trace_id)
    LEFT JOIN strata USING (week, trace_id)
    LEFT JOIN (SELECT week, model, sum(n_traces) AS traffic FROM traffic GROUP BY ALL) models USING (week, model)
    WHERE drawn IN ('audit', 'random', 'by_label') AND label NOT IN ('unsure', 'disputed') AND NOT is_cut
)
SELECT * REPLACE (round(weight / avg(weight) OVER (PARTITION BY week, criterion, rubric_version, drawn), 6) AS weight)
FROM items WHERE weight IS NOT NULL
"""

# The test items of the last four labelled weeks up to $week, with one judge version's verdicts on them.
JUDGED_ITEMS = f"""
WITH recent AS (
    FROM test_items
    WHERE criterion = $criterion AND rubric_version = $rubric_version AND (week <= $week OR drawn = 'by_label')
    QUALIFY drawn = 'by_label'
        OR dense_rank() OVER (PARTITION BY drawn = 'by_label' ORDER BY week DESC) <= {WEEKS_POOLED}
)
SELECT recent.*, verdict, score FROM recent JOIN verdicts USING (week, trace_id, criterion)
WHERE judge_version = $judge_version AND "order" IS NULL ORDER BY trace_id
"""


def weigh_test_items(store: Store) -> None:
    store.rebuild(TEST_ITEMS, WEIGHTS)
