"""Compare the judges beside the one in force with it, on the same gold; and what all judging has cost."""

from collections.abc import Mapping, Sequence
from datetime import date

import numpy as np

from judge_pipeline.analysis.judges.test_items import JUDGED_ITEMS
from judge_pipeline.analysis.refresh import bounds, generator
from judge_pipeline.config.settings import Settings
from judge_pipeline.schema.challengers import JUDGE_COMPARISONS
from judge_pipeline.schema.probes import JUDGE_SPEND
from judge_pipeline.stats.planning import expected_width, judged_cells
from judge_pipeline.stats.weighted import weighted_mean
from judge_pipeline.warehouse.store import Row, Store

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


def build_spend(store: Store) -> None:
    store.rebuild(JUDGE_SPEND, SPEND)


def build_challengers(store: Store, settings: Settings) -> None:
    rows = []
    for versions in store.rows("FROM versions_in_force QUALIFY week = max(week) OVER (PARTITION BY criterion)"):
        if (criterion := versions["criterion"]) not in settings.criteria or settings.criteria[
            criterion
        ].kind != "pass_fail":
            continue
        in_force = {item["trace_id"]: item["verdict"] for item in store.rows(JUDGED_ITEMS, **versions)}
        n_labels = _labels_for_a_model(store, settings, versions["week"])
        for judge in store.rows(JUDGES, criterion=criterion, judge_version=versions["judge_version"]):
            key = {"criterion": criterion, "judge_version": judge["judge_version"]}
            figures = _compare(
                store.rows(JUDGED_ITEMS, **(versions | key)),
                in_force,
                judge["role"],
                settings,
                n_labels,
                generator(settings.seed, key),
            )
            rows.append(
                {"week": versions["week"], "cost_per_1k_usd": store.value(COST_PER_1K, **key)} | key | judge | figures
            )
    store.replace(JUDGE_COMPARISONS, rows)


def _labels_for_a_model(store: Store, settings: Settings, week: date) -> int:
    if settings.labels.total is None:
        return settings.labels.per_model
    logged = store.column("SELECT DISTINCT model FROM traffic WHERE week = $week AND arm <> 'pair'", week=week)
    return settings.labels.total // max(len(set(map(settings.model_name, logged))), 1)


def _compare(
    items: Sequence[Row],
    in_force: Mapping[str, str],
    role: str,
    settings: Settings,
    n_labels: int,
    rng: np.random.Generator,
) -> Row:
    scored = [item for item in items if {item["verdict"], in_force.get(item["trace_id"])} <= {"pass", "fail"}]
    row: Row = {"n_items": len(scored), "n_unscored": sum(item["verdict"] == "unscored" for item in items)}
    for name, label in (("tpr", "pass"), ("tnr", "fail")):
        own = [item for item in scored if item["label"] == label]
        right = [(float(item["verdict"] == label), item["weight"]) for item in own]
        row |= bounds(weighted_mean(right, (0, 1), rng, settings.confidence), name)
        if role != "in force":
            gains = [
                (hit - (in_force[item["trace_id"]] == label), weight)
                for item, (hit, weight) in zip(own, right, strict=True)
            ]
            row |= bounds(weighted_mean(gains, (-1, 0, 1), rng, settings.confidence), f"{name}_gain")
    if row["tpr"] is None or row["tnr"] is None:
        return row | {"reason": "the test split lacks a scored gold Pass or Fail"}
    if row["tpr"] + row["tnr"] < 1:
        # Its verdicts would narrow an audit as well as their opposites, and it would look like a good judge.
        return row | {"reason": "this judge is worse than chance, so it gets no width"}
    if not (drawn := [item for item in items if item["drawn"] != "by_label"]):
        return row | {"reason": "a test set drawn by label does not give the pass rate that the width depends on"}
    weights = [item["weight"] for item in drawn]
    theta = float(np.average([item["label"] == "pass" for item in drawn], weights=weights))
    unscored = np.average([item["verdict"] == "unscored" for item in drawn], weights=weights)
    cells = judged_cells(theta, row["tpr"], row["tnr"], settings.sample.traces_per_model, float(unscored))
    return row | {"interval_width": expected_width(cells, n_labels, settings.confidence)}
