"""Reduce verdicts, strata and gold labels to the counts that every estimate is computed from."""

from judge_pipeline.analysis.refresh import refresh, week_digests
from judge_pipeline.config.settings import Settings
from judge_pipeline.schema.labeling import CUT
from judge_pipeline.schema.results import CALIBRATION_CELLS
from judge_pipeline.warehouse.rubrics import stored_rubrics
from judge_pipeline.warehouse.store import Store
from judge_pipeline.warehouse.views import WAITING

ANSWERS = "MAP {'pass': 1, 'a': 1, 'tie': 0.5, 'b': 0, 'fail': 0}"
# Only labels drawn in a recorded way count. Hand-picked and shared items would bias the rate.
CELLS = f"""
WITH scales AS (
    SELECT criterion, rubric_version, coalesce(lowest, 0) AS lowest, coalesce(reach, 1) AS reach,
        coalesce(n, 1) AS steps
    FROM (SELECT DISTINCT criterion, rubric_version FROM judge_versions)
    LEFT JOIN (SELECT unnest($scales, max_depth := 2)) USING (criterion, rubric_version)
),
answers AS (
    SELECT j.*, f.judge_version, steps, IF(is_cut, '{CUT}', coalesce(a.stratum, 'all')) AS stratum,
        coalesce(a.in_audit AND NOT is_cut, false) AS in_audit,
        count(*) OVER (PARTITION BY j.criterion, batch, model, policy, arm, paired, request_id) AS n_answers,
        (coalesce(j.score, ({ANSWERS})[j.verdict]) - lowest) / reach AS answer
    FROM judged_sample j
    JOIN versions_in_force f USING (week, criterion) JOIN scales USING (criterion, rubric_version)
    LEFT JOIN audit_sample a USING (week, trace_id)
    WHERE j.week = $week
),
-- A group's answers all weigh the same, as in its traffic. Together they count as their effective number of requests.
sampled AS (
    SELECT *, 1 / avg(n_answers) FILTER (is_fair) OVER own_group AS worth
    FROM answers WINDOW own_group AS (PARTITION BY criterion, batch, model, policy, arm, paired)
),
labelled AS (
    SELECT g.week, g.criterion, v.judge_version, coalesce(t.batch, {WAITING}) AS batch,
        t.model, t.policy, t.arm, coalesce(s.paired, false) AS paired,
        t.category, CASE g.drawn WHEN 'audit' THEN a.stratum ELSE g.drawn END AS stratum, v.verdict,
        g.label, (g.score - lowest) / reach AS outcome, scales.steps,
        (coalesce(v.score, ({ANSWERS})[v.verdict]) - lowest) / reach AS answer
    FROM gold_labels g JOIN scales USING (criterion, rubric_version)
    JOIN traces t USING (trace_id)
    JOIN verdicts v ON v.trace_id = g.trace_id AND v.criterion = g.criterion AND v."order" IS NULL
    JOIN judge_versions j
        ON j.judge_version = v.judge_version AND j.criterion = g.criterion AND j.rubric_version = g.rubric_version
    LEFT JOIN trace_sample s ON s.trace_id = g.trace_id
    LEFT JOIN audit_sample a ON a.trace_id = g.trace_id
    WHERE g.drawn IN ('audit', 'random', 'by_label') AND g.week = $week AND NOT t.is_cut
)
SELECT week, criterion, judge_version, batch, model, policy, arm, paired, category, stratum, verdict,
    round(answer * steps) / steps AS judged_as,
    round(coalesce(sum(answer) FILTER (is_fair), 0), 6) AS judge_sum,
    count(*) FILTER (is_fair) AS n_sampled,
    round(coalesce(sum(worth) FILTER (is_fair), 0), 6) AS n_requests,
    count(*) FILTER (in_audit) AS n_issued,
    count(outcome) AS n_labels,
    count(*) FILTER (label = 'pass') AS label_sum,
    round(coalesce(sum(outcome), 0), 6) AS outcome_sum,
    round(coalesce(sum(outcome * (1 - outcome)), 0), 6) AS outcome_spread,
    count(*) FILTER (is_label AND outcome IS NULL) AS n_unsure
FROM (FROM sampled WHERE verdict IS NOT NULL UNION ALL BY NAME SELECT *, true AS is_label FROM labelled)
GROUP BY ALL
"""
# All that is known of single traces and can change. A trace's text and a judge version cannot.
SOURCES = (
    "SELECT week, trace_id, batch, is_cut, unit_key, category FROM traces",
    "FROM trace_sample",
    "FROM audit_sample",
    "FROM versions_in_force",
    "FROM gold_labels",
    'SELECT week, trace_id, criterion, judge_version, "order", verdict, score FROM verdicts',
)
# Two edits can leave the counts as they were. So what reads single traces depends on this digest of the sources.
SINGLE_TRACES = f"SELECT week, digest FROM built_weeks WHERE table_name = '{CALIBRATION_CELLS.name}'"


def count_cells(store: Store, settings: Settings) -> None:
    scales = [
        {
            "criterion": name,
            "rubric_version": version,
            "lowest": each.scale[0],
            "reach": each.scale[1] - each.scale[0],
            "n": len(each.labels) - 1,
        }
        for (name, version), each in stored_rubrics(store).items()
    ]
    digests = week_digests(store, settings, SOURCES, scales)
    refresh(store, CALIBRATION_CELLS, digests, lambda week: store.rows(CELLS, scales=scales, week=week))
