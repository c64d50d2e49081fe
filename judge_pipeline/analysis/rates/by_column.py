"""Corrected rates, mean scores and the judge's accuracy by the values of a trace's column, overall and in each tier.

A column's cells have its values where `calibration_cells` has categories, so it is estimated just as those are.
"""

from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from functools import cached_property, partial

from judge_pipeline.analysis.calibration import RATES, CalibratedWeek, Calibrations
from judge_pipeline.analysis.evidence import Evidence
from judge_pipeline.analysis.graded import graded, pool_in_bands
from judge_pipeline.analysis.rates.categories import (
    CategoryFigure,
    Pooling,
    category_audit,
    category_columns,
    category_figures,
    category_shares,
    raw_category_mean,
    raw_category_rate,
)
from judge_pipeline.analysis.result_rows import bounds, interval, joined
from judge_pipeline.analysis.slicing import Slice, Slicing, slices
from judge_pipeline.config.settings import Settings
from judge_pipeline.formatting import listed
from judge_pipeline.schema.slices import SLICE_MEANS, SLICE_RATES
from judge_pipeline.stats.accuracy import accuracy
from judge_pipeline.stats.domains import pool
from judge_pipeline.warehouse.problems import Problem, report_problems
from judge_pipeline.warehouse.slice_values import erased_value, words_of
from judge_pipeline.warehouse.store import Row, Store
from judge_pipeline.warehouse.writers import Writer

WRITER = Writer(writes=(SLICE_RATES, SLICE_MEANS), reads=(*RATES, "slice_cells", "traces"))

EXTRA_COLUMNS = "SELECT DISTINCT unnest(json_keys(extra)) FROM traces WHERE NOT is_pair ORDER BY ALL"
KEYS = "SELECT DISTINCT category FROM slice_cells WHERE slice = $name"


def build_slices(calibrations: Calibrations) -> None:
    store = calibrations.store
    settings = calibrations.settings
    with_values = store.column("SELECT DISTINCT slice FROM slice_cells")
    report_problems(store, "slices", _unknown_columns(store, settings, with_values))
    columns = [SlicedColumn(store, settings, name) for name in sorted(with_values)]

    def rates(week: CalibratedWeek) -> Iterator[Row]:
        return (row for column in columns for row in column.rates(week))

    def means(week: CalibratedWeek) -> Iterator[Row]:
        return (row for column in columns for row in column.means(week))

    calibrations.build(WRITER, SLICE_RATES, rates)
    calibrations.build(WRITER, SLICE_MEANS, means, only=lambda week: week.has_mean_score)


def _unknown_columns(store: Store, settings: Settings, with_values: Sequence[str]) -> Iterator[Problem]:
    unknown = [name for name in settings.slices if name not in with_values]
    if not unknown or not store.value("SELECT count(*) FROM calibration_cells WHERE NOT is_pair"):
        return
    columns = store.column(EXTRA_COLUMNS)
    for name in unknown:
        others = [column for column in columns if column != name]
        if name == "tier":
            advice = "Every slice is published by tier already, and so is `category`."
        elif close := get_close_matches(name, others, 1):
            advice = f"Did you mean '{close[0]}'?"
        else:
            advice = f"Their extra columns are: {listed(others, 12) or 'none'}."
        yield Problem(f"slices: no sampled trace has a value in the column '{name}'. {advice}")


class SlicedColumn:
    def __init__(self, store: Store, settings: Settings, name: str) -> None:
        self._store, self._name = store, name
        self._confidence = settings.confidence
        self._calibrations = Calibrations(store, settings, Evidence(store, settings, sliced_by=name))
        self._of_rates = Slicing(self._calibrations, lambda week: slices(week.groups))
        self._of_means = Slicing(self._calibrations, lambda week: slices(graded(week.groups)))

    @cached_property
    def _words(self) -> dict[str, str]:
        return words_of(self._store, self._name, self._store.column(KEYS, name=self._name))

    def rates(self, week: CalibratedWeek) -> Iterator[Row]:
        for tier, figure, row in self._figures(week, self._of_rates, "θ̂", pool):
            row["raw_rate"] = raw_category_rate(tier.groups, figure.category)
            if figure.distribution:
                row |= interval(figure.distribution.estimate(self._confidence), "theta")
            if figure.distribution and not week.is_exact:
                row |= self._accuracy(week, tier, figure)
            yield row

    def means(self, week: CalibratedWeek) -> Iterator[Row]:
        for tier, figure, row in self._figures(week, self._of_means, "the mean", pool_in_bands):
            row["raw_mean"] = week.on_scale(raw_category_mean(tier.groups, figure.category))
            if figure.distribution:
                row |= interval(week.estimate_on_scale(figure.distribution), "mean_score")
            yield row

    def _figures(
        self, week: CalibratedWeek, slicing: Slicing, symbol: str, pooling: Pooling
    ) -> Iterator[tuple[Slice, CategoryFigure, Row]]:
        """Yield the figure of each value in all served traffic and in each tier, with the columns that name it."""
        sliced = self._calibrations.week(week.week, week.criterion)
        shares = category_shares(sliced.served)
        ranks = {key: rank for rank, key in enumerate(sorted(shares, key=lambda key: -shares[key]), start=1)}
        figures_of = partial(category_figures, symbol=symbol, pooling=pooling, noun="slice")
        for tier in slicing.of(sliced):
            if tier.level not in ("all", "tier"):
                continue
            for figure in figures_of(slicing.history(sliced, tier)):
                rank = ranks[figure.category]
                words = self._words.get(figure.category) or erased_value(rank)
                names = {"slice": self._name, "slice_value": words, "rank": rank, "tier": tier.name}
                yield tier, figure, names | category_columns(figure)

    def _accuracy(self, week: CalibratedWeek, tier: Slice, figure: CategoryFigure) -> Row:
        """θ̂ may pool weeks whatever their judge, but TPR and TNR are those of this week's."""
        judge = week.versions, week.changed_in
        same_judge = [each for each in figure.used if (each.week.versions, each.week.changed_in) == judge]
        audit = category_audit(same_judge, figure.category)
        tpr, tnr, _ = accuracy(audit, week.generator((self._name, tier.name, figure.category)), self._confidence)
        return {**bounds(tpr, "tpr"), **bounds(tnr, "tnr"), "reason": joined(figure.reason, tpr.reason, tnr.reason)}
