"""Has the judge changed under the same name and settings? Its frozen anchors, and the model that it reports."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date

from judge_pipeline.analysis.result_rows import probe
from judge_pipeline.stats.estimate import proportion
from judge_pipeline.stats.stability import disagreement, has_changed
from judge_pipeline.warehouse.store import Row, Store

LENIENCE = {"fail": -1, "b": -1, "pass": 1, "a": 1}
ANCHOR_VERDICTS = """
SELECT criterion, judge_version, week, map_from_entries(list((trace_id, verdict))) AS verdicts
FROM (
    SELECT criterion, judge_version, week, trace_id, verdict FROM probe_verdicts WHERE probe = 'anchors'
    UNION ALL SELECT criterion, judge_version, NULL, trace_id, verdict FROM judge_anchors
)
WHERE verdict <> 'unscored' GROUP BY ALL ORDER BY criterion, judge_version, week NULLS FIRST
"""
REPEATS = """
SELECT week, criterion, judge_version, list(verdict ORDER BY round) AS votes
FROM probe_verdicts WHERE probe = 'stability' AND verdict <> 'unscored'
GROUP BY week, criterion, judge_version, trace_id HAVING count(*) > 1 ORDER BY ALL
"""
REPORTED_MODELS = """
WITH reported AS (
    SELECT week, request, mode(reported_model ORDER BY reported_model) AS model, count(*) AS n
    FROM judge_calls WHERE reported_model IS NOT NULL GROUP BY ALL
)
SELECT week, criterion, judge_version, string_agg(model, ', ' ORDER BY request) AS model, sum(n) AS n_items
FROM versions_in_force
JOIN (SELECT criterion, judge_version, unnest(requests) AS request FROM judge_versions) USING (criterion, judge_version)
JOIN reported USING (week, request)
GROUP BY ALL ORDER BY week
"""


def drift_probes(store: Store, confidence: float) -> dict[date, list[Row]]:
    weeks = defaultdict(list)
    for row in (*_anchor_changes(store, confidence), *_model_changes(store)):
        weeks[row["week"]].append(row)
    return weeks


def _anchor_changes(store: Store, confidence: float) -> Iterator[Row]:
    """Each week against the verdicts at the last change, so that a slow slide adds up and an old change fires once."""
    repeats = store.rows(REPEATS)
    baselines = {}
    for row in store.rows(ANCHOR_VERDICTS):
        key = (row["criterion"], row["judge_version"])
        verdicts = row.pop("verdicts")
        if row["week"] is None:
            baselines[key] = verdicts
            continue
        pairs = [(baselines[key][trace], verdict) for trace, verdict in verdicts.items() if trace in baselines[key]]
        moves = [_height(now) - _height(before) for before, now in pairs]
        up = sum(move > 0 for move in moves)
        down = sum(move < 0 for move in moves)
        noise = [
            disagreement(each["votes"])
            for each in repeats
            if (each["criterion"], each["judge_version"]) == key and each["week"] <= row["week"]
        ]
        fired = has_changed(up, down, len(pairs), noise)
        if fired:
            baselines[key] = baselines[key] | verdicts
        changed = proportion(up + down, len(pairs), confidence)
        reason = f"{up} of {len(pairs)} anchors are now judged better and {down} worse"
        yield {**row, **probe("anchor_change", changed, len(pairs), fired, reason), "reason": reason}


def _height(verdict: str) -> float:
    return float(verdict) if verdict.isdigit() else LENIENCE.get(verdict, 0)


def _model_changes(store: Store) -> Iterator[Row]:
    last: dict[tuple[str, str], str] = {}
    for row in store.rows(REPORTED_MODELS):
        key = (row["criterion"], row["judge_version"])
        model = row.pop("model")
        before = last.get(key, model)
        last[key] = model
        reason = f"the provider reports {model}"
        if model != before:
            reason += f", and reported {before} before"
        yield row | {
            "probe": "model_change",
            "value": float(model != before),
            "fired": model != before,
            "reason": reason,
        }
