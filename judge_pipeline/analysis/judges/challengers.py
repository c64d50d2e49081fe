"""Compare the judges beside the one in force with it, on the same gold; and what all judging has cost."""

from collections.abc import Iterator
from datetime import date
from functools import cache, partial

from judge_pipeline.analysis.calibration import has_pass_rate
from judge_pipeline.analysis.evidence import Evidence
from judge_pipeline.analysis.judges.contest import Contest
from judge_pipeline.analysis.judges.test_items import ITEMS, JudgeInWeek, judged_items
from judge_pipeline.analysis.result_rows import bounds, generator, joined
from judge_pipeline.config.settings import Settings
from judge_pipeline.schema.challengers import JUDGE_COMPARISONS
from judge_pipeline.schema.probes import JUDGE_SPEND
from judge_pipeline.stats.audit_design import LABELS_FOR_OWN_FIGURE
from judge_pipeline.stats.estimate import Estimate
from judge_pipeline.stats.judge_gain import WORTH_A_CHANGE
from judge_pipeline.warehouse.audit_budget import usual_budget
from judge_pipeline.warehouse.store import Row, Store
from judge_pipeline.warehouse.writers import Writer

WRITER = Writer(
    writes=(JUDGE_COMPARISONS, JUDGE_SPEND),
    reads=(
        *ITEMS,
        "side_judges",
        "calibration_cells",
        "judge_calls",
        "verdicts",
        "counted_traffic",
        "versions_in_force",
        "judge_versions",
        "rubric_versions",
    ),
)

LATEST_IN_FORCE = """
SELECT week, criterion, rubric_version, judge_version FROM versions_in_force
QUALIFY week = max(week) OVER (PARTITION BY criterion) ORDER BY criterion
"""
JUDGES = """
SELECT 'in force' AS role, name, judge_version FROM judge_versions
WHERE criterion = $criterion AND judge_version = $judge_version
UNION ALL SELECT role, name, judge_version FROM side_judges WHERE criterion = $criterion
"""
# A verdict may take several calls, or none where its gate failed it.
COST_PER_1K = """
WITH judge AS (FROM judge_versions WHERE criterion = $criterion AND judge_version = $judge_version),
judged AS (SELECT trace_id FROM verdicts SEMI JOIN judge USING (criterion, judge_version) WHERE "order" IS NULL),
calls AS (
    FROM judge_calls SEMI JOIN judged USING (trace_id) WHERE request IN (SELECT unnest(requests) FROM judge)
        AND take < (SELECT coalesce((spec ->> '$.judge.repeats')::INT, IF(kind = 'ensemble', 100, 1)) FROM judge)
)
SELECT IF((SELECT kind FROM judge) = 'check', 0, 1000 * avg(cost_usd) * count(*) / (SELECT count(*) FROM judged))
FROM calls
"""
SPEND = """
SELECT week, criterion, model, string_agg(DISTINCT reported_model, ', ' ORDER BY reported_model) AS reported_models,
    count(*) AS n_calls, sum(input_tokens) AS input_tokens, sum(output_tokens) AS output_tokens,
    sum(cost_usd::DECIMAL(38, 12)) AS cost_usd, count(*) - count(cost_usd) AS n_unpriced
FROM judge_calls GROUP BY ALL
"""


def build_challengers(store: Store, settings: Settings) -> None:
    evidence = Evidence(store, settings)
    rows: list[Row] = []
    for versions in store.rows(LATEST_IN_FORCE):
        if versions["criterion"] in settings.criteria:
            rows += _comparisons(evidence, JudgeInWeek(**versions))
    store.replace(JUDGE_COMPARISONS, rows)
    store.rebuild(JUDGE_SPEND, SPEND)


def _comparisons(evidence: Evidence, in_force: JudgeInWeek) -> Iterator[Row]:
    store, settings = evidence.store, evidence.settings
    rubric = evidence.rubric(in_force.week, in_force.criterion)
    items_of = cache(partial(judged_items, store))
    contest = Contest(
        rubric=rubric,
        has_pass_rate=has_pass_rate(settings, in_force.criterion, rubric),
        in_force={item.trace_id: item for item in items_of(in_force)},
        n_traces=settings.sample.traces_per_model,
        n_labels=_labels_for_a_model(evidence, in_force.week, rubric.grading.judges_pairs),
        confidence=settings.confidence,
    )
    for judge in store.rows(JUDGES, criterion=in_force.criterion, judge_version=in_force.judge_version):
        key = {"criterion": in_force.criterion, "judge_version": judge["judge_version"]}
        items = items_of(in_force._replace(judge_version=judge["judge_version"]))
        row = {
            "week": in_force.week,
            "criterion": in_force.criterion,
            **judge,
            **contest.figures(items, judge["role"] != "in force", generator(settings.seed, key)),
            "cost_per_1k_usd": store.value(COST_PER_1K, **key),
        }
        if judge["role"] == "challenger":
            ratio = contest.label_ratio(items, generator(settings.seed, key, "ratio"))
            row |= _worth(ratio, _labels_a_week(evidence, in_force.week))
            row["reason"] = joined(ratio.reason, row["reason"] if items else None)
        yield row


def _worth(ratio: Estimate, n_labels: int) -> Row:
    """A challenger is promoted once it clearly saves labels, and dropped once it clearly cannot save many."""
    if ratio.value is None or ratio.low is None or ratio.high is None:
        return {"advice": "wait"}
    value, low, high = (round(n_labels * (1 - each)) for each in (ratio.value, ratio.high, ratio.low))
    advice = "wait"
    if ratio.high < 1:
        advice = "promote"
    elif ratio.low > WORTH_A_CHANGE:
        advice = "keep"
    return {**bounds(ratio, "label_ratio"), **bounds(Estimate(value, low, high), "labels_saved"), "advice": advice}


def _labels_a_week(evidence: Evidence, week: date) -> int:
    total = usual_budget(evidence.store, evidence.settings).total
    if total is None:
        return (evidence.settings.labels.per_model or 0) * len({key.model for key in evidence.traffic[week]})
    return total


def _labels_for_a_model(evidence: Evidence, week: date, of_pairs: bool) -> int:
    total = usual_budget(evidence.store, evidence.settings).total
    if total is None:
        return evidence.settings.labels.per_model or 0
    models = {key.model for key in evidence.traffic[week] if key.is_pair == of_pairs}
    return max(total // max(len(models), 1), min(total, LABELS_FOR_OWN_FIGURE))
