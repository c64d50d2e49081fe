"""Give each of a week's traces its risk of failing, from models that are fitted on earlier weeks' labels alone."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date
from typing import NamedTuple

import numpy as np

from judge_pipeline.config.settings import Settings
from judge_pipeline.labeling.draw.earlier_labels import EARLIER_LABELS
from judge_pipeline.labeling.risk.signals import load_signals, usable_sources
from judge_pipeline.warehouse.store import Row, Store

FEWEST_OF_EACH_LABEL = 10
# Only the latest labels are learnt from, so that a draw takes no longer as a project ages.
MOST_LABELS = 1500
TRACES_AT_ONCE = 5000

# The adjudicator's label, else the majority's.
OUTCOMES = f"""
WITH votes AS (
    SELECT trace_id, criterion, coalesce(
            arg_max((label = 'fail')::INT, last_sequence) FILTER (role = 'adjudicator'), avg((label = 'fail')::INT)
        ) AS share
    FROM {EARLIER_LABELS} SEMI JOIN (FROM versions_in_force WHERE week = $week) USING (criterion, rubric_version)
    WHERE label IN ('pass', 'fail') AND list_contains($criteria, criterion) GROUP BY ALL
)
SELECT criterion, trace_id, request_id, share > 0.5 AS is_failed FROM votes JOIN traces USING (trace_id)
WHERE share <> 0.5 AND week < $week AND is_cut IS NOT true AND is_erased IS NOT true
QUALIFY row_number() OVER (PARTITION BY criterion ORDER BY week DESC, md5(trace_id)) <= {MOST_LABELS}
ORDER BY ALL
"""


class Forecast(NamedTuple):
    """`risks` has one risk for each criterion whose model helps, by trace. `models` are rows of `risk_models`."""

    risks: dict[str, tuple[float, ...]]
    models: list[Row]


def forecast_risks(store: Store, settings: Settings, week: date, trace_ids: Sequence[str]) -> Forecast:
    criteria = settings.pass_fail_criteria
    by_criterion = defaultdict(list)
    for row in store.rows(OUTCOMES, week=week, criteria=criteria):
        by_criterion[row["criterion"]].append(row)
    ready = {}
    waiting = []
    for name in criteria:
        labels = by_criterion[name]
        n_failed = sum(row["is_failed"] for row in labels)
        if min(n_failed, len(labels) - n_failed) >= FEWEST_OF_EACH_LABEL:
            ready[name] = labels
        else:
            reason = f"it needs {FEWEST_OF_EACH_LABEL} earlier Passes and as many Fails under this wording"
            waiting.append({"criterion": name, "n_labels": len(labels), "is_used": False, "reason": reason})
    if not ready:
        return Forecast({}, waiting)
    forecast = _learn_and_forecast(store, settings, week, ready, trace_ids)
    return Forecast(forecast.risks, [*forecast.models, *waiting])


def _learn_and_forecast(
    store: Store, settings: Settings, week: date, labels: Mapping[str, Sequence[Row]], trace_ids: Sequence[str]
) -> Forecast:
    # scikit-learn takes most of a second to import, and only a draw with earlier labels needs it.
    from judge_pipeline.labeling.risk.learning import Encoder, learn

    criteria = list(settings.criteria)
    sources = usable_sources(store, criteria, week)
    labelled = sorted({row["trace_id"] for own in labels.values() for row in own})
    places = {trace_id: place for place, trace_id in enumerate(labelled)}
    encoder = Encoder(load_signals(store, criteria, sources, labelled))
    helping = []
    rows = []
    for name, own in labels.items():
        features = encoder.labelled.rows([places[row["trace_id"]] for row in own])
        failed = [row["is_failed"] for row in own]
        model = learn(features, encoder.by_verdict(features, name), failed, [row["request_id"] for row in own])
        if model.helps:
            helping.append(model)
        rows.append(
            {
                "criterion": name,
                "n_labels": len(own),
                "features": model.recipe.name,
                "error": round(model.error, 6),
                "error_by_verdict": round(model.error_by_verdict, 6),
                "gain": round(1 - model.error / model.error_by_verdict, 4),
                "is_used": model.helps,
                "reason": None if model.helps else "held-out labels do not show that it beats the verdict alone",
                "digest": model.digest,
            }
        )
    risks: dict[str, tuple[float, ...]] = {}
    with_words = any(model.recipe.word_scale for model in helping)
    for start in range(0, len(trace_ids) if helping else 0, TRACES_AT_ONCE):
        ids = trace_ids[start : start + TRACES_AT_ONCE]
        features = encoder.encode(load_signals(store, criteria, sources, ids), with_words)
        by_trace = np.column_stack([model.risks(features) for model in helping]).round(6)
        risks.update(zip(ids, map(tuple, by_trace.tolist()), strict=True))
    return Forecast(risks, rows)
