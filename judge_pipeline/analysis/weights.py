"""Write the estimator out as a weight on each label, so that a weighted mean of the observations gives θ̂.

Traffic that no label speaks for cannot be put into weights. It gets a row of its own, with the value that θ̂ assumes.
"""

from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from typing import NamedTuple

import polars as pl

from judge_pipeline.analysis.calibration import CalibratedWeek, Calibrations
from judge_pipeline.analysis.graded import graded
from judge_pipeline.analysis.groups import Counts, GroupKey, TrafficGroup, is_audited, traffic_of
from judge_pipeline.schema.observations import ASSUMED
from judge_pipeline.stats.audited import label_shares
from judge_pipeline.stats.corrected_mean import corrected_mean
from judge_pipeline.warehouse.store import Row

LABEL_WEIGHTS = pl.Schema(
    {
        "week": pl.Date(),
        "batch": pl.Int64(),
        **dict.fromkeys(("paired", "is_pair"), pl.Boolean()),
        **dict.fromkeys(("logged_model", "logged_model_a", "logged_model_b"), pl.String()),
        **dict.fromkeys(("criterion", "policy", "arm", "category", "stratum", "verdict"), pl.String()),
        **dict.fromkeys(("judged_as", "weight", "score_weight", "nudge"), pl.Float64()),
    }
)


class Weights(NamedTuple):
    """`labels` has the weight of one label in each row of `calibration_cells`. `stand_ins` are observations."""

    labels: pl.DataFrame
    stand_ins: list[Row]


class Assumed(NamedTuple):
    """The traffic of a group that no label speaks for, and the value from 0 to 1 that it is taken to have."""

    traffic: float
    value: float


class Figure(NamedTuple):
    """One corrected mean, taken apart: Σ weight × label + Σ assumed traffic × value, over all the traffic."""

    labels: dict[tuple[GroupKey, Counts], float]
    assumed: dict[GroupKey, Assumed]


def weigh_labels(calibrations: Calibrations, weeks: Iterable[date]) -> Weights:
    labels: list[Row] = []
    stand_ins: list[Row] = []
    for monday in weeks:
        for criterion in calibrations.evidence.versions.get(monday, ()):
            week = calibrations.week(monday, criterion)
            main, scores = _figures(week)
            labels += _label_rows(week, main, scores)
            stand_ins += _stand_in_rows(week, main, scores)
    return Weights(pl.DataFrame(labels, LABEL_WEIGHTS), stand_ins)


def _figures(week: CalibratedWeek) -> tuple[Figure, Figure]:
    """Return the figures behind `weight` and `score_weight`. They are two only for a score with `pass_at`."""
    figures = []
    if week.has_pass_rate:
        figures.append(_take_apart(week.served, week.own_support(week.served)))
    if week.is_graded:
        groups = graded(week.groups if week.has_win_rate else week.served)
        labelled = [group for group in groups if group.has_labels]
        figures.append(_take_apart(groups, labelled if is_audited(groups) else week.with_labels(groups)))
    return figures[0], figures[-1]


def _take_apart(groups: Sequence[TrafficGroup], audited: Sequence[TrafficGroup]) -> Figure:
    """What is assumed is found as what the labels leave of `corrected_mean`, so the two cannot come apart."""
    figure = Figure({}, {})
    if not audited:
        return figure
    audited_sum = 0.0
    for group in audited:
        shares = dict(zip(group.keyed_cells, label_shares(group.cells), strict=True))
        for row in group.counts:
            share = shares.get(group.cell_key(row))
            if share and row.n_labels:
                figure.labels[group.key, row] = share * group.n_traces
        mean = corrected_mean([group.part()]).value
        audited_sum += mean * group.n_traces
        share_left = 1 - sum(shares[key] * cell.n for key, cell in group.keyed_cells.items())
        mean_left = mean - sum(shares[key] * cell.total for key, cell in group.keyed_cells.items())
        if share_left > 1e-9:
            figure.assumed[group.key] = Assumed(share_left * group.n_traces, mean_left / share_left)
    unknown = [group for group in groups if group not in audited]
    if traffic_of(unknown):
        mean = corrected_mean([group.part(is_audited=group in audited) for group in groups]).value
        guess = (mean * traffic_of(groups) - audited_sum) / traffic_of(unknown)
        for group in unknown:
            figure.assumed[group.key] = Assumed(group.n_traces, guess)
    return figure


def _group_columns(week: CalibratedWeek, key: GroupKey) -> Row:
    model_a, model_b = key.pair or (None, None)
    return {
        "week": week.week,
        "criterion": week.criterion,
        "batch": key.batch,
        "logged_model": key.logged_model,
        "logged_model_a": model_a,
        "logged_model_b": model_b,
        "policy": key.policy,
        "arm": key.arm,
        "is_pair": key.is_pair,
        "paired": key.paired,
    }


def _label_rows(week: CalibratedWeek, main: Figure, scores: Figure) -> Iterator[Row]:
    for key, counts in {**main.labels, **scores.labels}:
        yield {
            **_group_columns(week, key),
            **counts._asdict(),
            "logged_model": counts.member or key.logged_model,
            "weight": main.labels.get((key, counts)),
            "score_weight": scores.labels.get((key, counts)),
        }


def _stand_in_rows(week: CalibratedWeek, main: Figure, scores: Figure) -> Iterator[Row]:
    lowest, highest = week.rubric.scale
    labelled_keys = {key for key, _ in [*main.labels, *scores.labels]}
    labelled = [group for group in week.groups if group.key in labelled_keys]
    for group in week.groups:
        assumed = main.assumed.get(group.key)
        assumed_score = scores.assumed.get(group.key)
        if assumed is None and assumed_score is None:
            continue
        row = {
            **_group_columns(week, group.key),
            **week.versions._asdict(),
            **_slice_columns(week, group, labelled),
            **dict.fromkeys(("is_sampled", "is_fair", "is_cut", "in_audit"), False),
            "drawn": ASSUMED,
        }
        if assumed:
            row["weight"] = assumed.traffic
            row["gold"] = _tidy(assumed.value)
        if assumed_score:
            row["score_weight"] = assumed_score.traffic
            row["gold_score"] = lowest + (highest - lowest) * _tidy(assumed_score.value)
        yield row


def _slice_columns(week: CalibratedWeek, group: TrafficGroup, labelled: Sequence[TrafficGroup]) -> Row:
    """Name only the slices that have labels. For the others, a weighted mean must give NULL and not a guess."""
    columns: Row = dict.fromkeys(("model", "tier", "policy", "model_a", "model_b"))
    if any(other.key.policy == group.key.policy for other in labelled):
        columns["policy"] = group.key.policy
    if group.key.pair:
        if any(other.key.pair == group.key.pair for other in labelled):
            for name, logged in group.key.pair._asdict().items():
                columns[name] = week.evidence.model_name(logged) if logged else None
        return columns
    if not group.spans_tiers and any(other.tier == group.tier for other in labelled):
        columns["tier"] = group.tier
    if not group.members and any(other.key.model == group.key.model for other in labelled):
        columns["model"] = group.key.model
    return columns


def _tidy(value: float) -> float:
    """A difference of sums leaves dust, such as −1e-16 for 0."""
    return round(value, 10) or 0.0
