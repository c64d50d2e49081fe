"""Pass rates, mean scores and win rates by category and over four weeks, and the change from the week before."""

from collections.abc import Iterator, Sequence
from functools import partial

from judge_pipeline.analysis.calibration import RATES, CalibratedWeek, Calibrations
from judge_pipeline.analysis.graded import graded, parts_of, pool_in_bands
from judge_pipeline.analysis.groups import total
from judge_pipeline.analysis.rates.categories import (
    category_columns,
    category_figures,
    raw_category_mean,
    raw_category_rate,
)
from judge_pipeline.analysis.rates.changes import change_rows
from judge_pipeline.analysis.rates.matchups import matchups_of
from judge_pipeline.analysis.result_rows import interval
from judge_pipeline.analysis.shared_questions import with_shared_questions
from judge_pipeline.analysis.slicing import Selection, Slice, Slicing, slices
from judge_pipeline.schema.slices import CATEGORY_MEANS, CATEGORY_RATES, FOUR_WEEK_MEANS, FOUR_WEEK_RATES, RATE_CHANGES
from judge_pipeline.stats.corrected_mean import corrected_mean
from judge_pipeline.stats.rate_distribution import RateDistribution
from judge_pipeline.warehouse.store import Row
from judge_pipeline.warehouse.traffic_groups import pair_name
from judge_pipeline.warehouse.writers import Writer

WRITER = Writer(
    writes=(FOUR_WEEK_RATES, CATEGORY_RATES, RATE_CHANGES, FOUR_WEEK_MEANS, CATEGORY_MEANS),
    reads=(*RATES, "observations"),
)


def build_trends(calibrations: Calibrations) -> None:
    rates = Slicing(calibrations, lambda week: slices(week.groups))
    calibrations.build(WRITER, CATEGORY_RATES, partial(_category_rates, rates))
    calibrations.build(WRITER, FOUR_WEEK_RATES, partial(_four_week_rates, rates))
    calibrations.build(WRITER, RATE_CHANGES, partial(change_rows, calibrations))
    means = Slicing(calibrations, _graded_slices)
    calibrations.build(WRITER, CATEGORY_MEANS, partial(_category_means, means), only=lambda week: week.is_graded)
    calibrations.build(WRITER, FOUR_WEEK_MEANS, partial(_four_week_means, means), only=lambda week: week.is_graded)


def _graded_slices(week: CalibratedWeek) -> Iterator[Slice]:
    """Yield what has a row in `mean_scores` or `win_rates`."""
    if week.has_mean_score:
        yield from slices(graded(week.groups))
    elif week.groups:
        yield Slice("all", "all", graded(week.groups))
        for models, matchup in matchups_of(week).items():
            yield Slice("pair", pair_name(*models), matchup.groups)


def _four_week_rates(slicing: Slicing, week: CalibratedWeek) -> Iterator[Row]:
    for wanted in slicing.of(week):
        weeks = slicing.four_weeks(week, wanted)
        theta = RateDistribution()
        n_labels = 0
        for selection, share in weeks:
            rate = selection.week.rate(selection.groups, share)
            theta += rate.distribution * share
            n_labels += rate.n_labels
        if weeks:
            estimate = theta.estimate(week.evidence.settings.confidence)
            yield {**_span_columns(wanted, weeks), "n_labels": n_labels, **interval(estimate, "theta")}


def _four_week_means(slicing: Slicing, week: CalibratedWeek) -> Iterator[Row]:
    for wanted in slicing.of(week):
        weeks = slicing.four_weeks(week, wanted)
        mean = RateDistribution()
        n_labels = 0
        for selection, share in weeks:
            own = corrected_mean(parts_of(selection.groups), share)
            mean += with_shared_questions(own, selection.groups) * share
            n_labels += total(selection.groups, "n_labels")
        if weeks:
            estimate = week.estimate_on_scale(mean)
            yield {**_span_columns(wanted, weeks), "n_labels": n_labels, **interval(estimate, "mean")}


def _span_columns(wanted: Slice, weeks: Sequence[tuple[Selection, float]]) -> Row:
    mondays = [selection.week.week for selection, _ in weeks]
    return {
        "level": wanted.level,
        "name": wanted.name,
        "first_week": min(mondays),
        "last_week": max(mondays),
        "n_weeks": len(mondays),
    }


def _category_rates(slicing: Slicing, week: CalibratedWeek) -> Iterator[Row]:
    if not week.served:
        return
    for figure in category_figures(slicing.history(week, Slice("all", "all", week.served)), "θ̂"):
        raw = raw_category_rate(week.served, figure.category)
        row = {"category": figure.category, **category_columns(figure), "raw_rate": raw}
        if figure.distribution:
            row |= interval(figure.distribution.estimate(week.evidence.settings.confidence), "theta")
        yield row


def _category_means(slicing: Slicing, week: CalibratedWeek) -> Iterator[Row]:
    for wanted in slicing.of(week):
        if wanted.level not in ("all", "pair"):
            continue
        for figure in category_figures(slicing.history(week, wanted), "the mean", pool_in_bands):
            raw = raw_category_mean(wanted.groups, figure.category)
            row = {"name": wanted.name, "category": figure.category, **category_columns(figure)}
            row["raw_mean"] = week.on_scale(raw)
            if figure.distribution:
                row |= interval(week.estimate_on_scale(figure.distribution), "mean")
            yield row
