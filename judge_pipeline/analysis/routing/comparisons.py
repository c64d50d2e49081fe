"""Does the candidate keep the baseline's quality? Evidence accumulates over an experiment's weeks."""

from collections.abc import Iterator, Sequence
from datetime import date
from functools import cache

from judge_pipeline.analysis.calibration import RATES, CalibratedWeek, Calibrations
from judge_pipeline.analysis.evidence import COST_AND_LATENCY
from judge_pipeline.analysis.groups import traffic_of
from judge_pipeline.analysis.result_rows import bounds, interval, joined
from judge_pipeline.analysis.routing.choosing import comparisons_of, designed, unknown_sides
from judge_pipeline.analysis.routing.findings import Design, Findings, sides_of
from judge_pipeline.analysis.routing.paired import PairedDesign
from judge_pipeline.analysis.routing.served import ServedDesign
from judge_pipeline.analysis.routing.shadowed import ShadowDesign
from judge_pipeline.config.policies import Comparison
from judge_pipeline.schema.results import POLICY_COMPARISONS
from judge_pipeline.stats.breaks import WeeklyDifference, fall_in_labels, fall_in_verdicts
from judge_pipeline.stats.looks import decide
from judge_pipeline.stats.rate_distribution import RateDistribution
from judge_pipeline.warehouse.problems import report_problems
from judge_pipeline.warehouse.store import Row
from judge_pipeline.warehouse.writers import Writer

WRITER = Writer(
    writes=(POLICY_COMPARISONS,),
    reads=(*RATES, *COST_AND_LATENCY, "observations", "drawn_weeks", "chosen_comparisons"),
)
SIDES = ("baseline", "candidate")
# Where the latest week leaves more of Δ unknown than this, a fall could hide in it.
WIDEST_FLOOR_OF_A_WEEK = 0.2


def build_comparisons(calibrations: Calibrations) -> None:
    store = calibrations.store
    settings = calibrations.settings
    comparisons = comparisons_of(calibrations.evidence)
    report_problems(store, "comparisons", unknown_sides(calibrations.evidence))
    served = ServedDesign()
    paired = PairedDesign()
    designs: dict[str | None, Design] = {"shadow": ShadowDesign(calibrations), "paired": paired}

    @cache
    def experiment_of(comparison: Comparison) -> Experiment:
        return Experiment(comparison, designs.get(comparison.design, served), settings.confidence)

    def rows(week: CalibratedWeek) -> Iterator[Row]:
        for listed in comparisons:
            comparison = designed(week, listed, paired)
            weeks = [each for each in calibrations.up_to(week) if each.week >= (comparison.first_week or each.week)]
            weeks = [
                each
                for each in reversed(weeks)
                if designed(each, listed, paired) == comparison and all(sides_of(each, comparison))
            ]
            if weeks and weeks[-1] is week:
                yield experiment_of(comparison).row(weeks)

    calibrations.build(WRITER, POLICY_COMPARISONS, rows)


class Experiment:
    """One comparison under one design."""

    def __init__(self, comparison: Comparison, design: Design, confidence: float) -> None:
        self.comparison, self.design, self.confidence = comparison, design, confidence
        self._alone = cache(lambda week: design.findings([week], comparison))
        self._raw = cache(lambda week: design.raw_difference(week, comparison))
        self._traffic = cache(lambda week: sum(map(traffic_of, sides_of(week, comparison))))
        self._falls = cache(self._find_falls)

    def row(self, weeks: Sequence[CalibratedWeek]) -> Row:
        """The row of the last of these weeks."""
        latest = weeks[-1]
        found = self.design.findings(weeks, self.comparison)
        delta = found.weekly_looks(self.confidence)
        decision = decide(delta, self.comparison.margin)
        fell_in = self._fell_in(weeks, found)
        doubt = _fall_note(fell_in) or _vagueness_note(self._alone(latest))
        row: Row = {
            **self.comparison.model_dump(include={"baseline", "candidate", "level", "design", "margin"}),
            "first_week": found.weeks[0].week,
            "n_weeks": len(found.weeks),
            "basis": found.basis,
            "n_labels": found.n_labels,
            **interval(delta, "delta"),
            **bounds(self._alone(latest).one_look(self.confidence), "latest_delta"),
            "fell_in": fell_in,
            "decision": "inconclusive" if doubt and decision == "non_inferior" else decision,
            "reason": joined(latest.gap_note, doubt, found.reason),
            "is_complete": latest.is_complete,
            "width_floor": found.width_floor(self.confidence),
        }
        for side, distribution, spend in zip(SIDES, found.sides, found.spend, strict=True):
            if distribution:
                row |= bounds(distribution.estimate(self.confidence), f"{side}_theta")
            row |= {f"{side}_{column}": value for column, value in spend.items()}
        return row

    def _fell_in(self, weeks: Sequence[CalibratedWeek], found: Findings) -> date | None:
        """The week from which Δ was clearly lower, unless the weeks since then keep quality by themselves.

        A fall that an earlier look found still counts, though better weeks since may blur it.
        """
        starts = []
        for n_weeks in range(len(weeks), 1, -1):
            so_far = tuple(weeks[:n_weeks])
            starts += self._falls(so_far, tuple(week for week in found.weeks if week.week <= so_far[-1].week))
        for start in dict.fromkeys(starts):
            since = self.design.findings([week for week in weeks if week.week >= start], self.comparison)
            if decide(since.weekly_looks(self.confidence), self.comparison.margin) != "non_inferior":
                return start
        return None

    def _find_falls(self, weeks: Sequence[CalibratedWeek], counted: Sequence[CalibratedWeek]) -> list[date]:
        alone = {week: self._alone(week).delta for week in [*counted, weeks[-1]]}
        deltas = {week: delta for week, delta in alone.items() if delta}
        fall = fall_in_labels([self._weekly_difference(week, delta) for week, delta in deltas.items()])
        starts = [list(deltas)[fall.start].week if fall else None, self._fall_in_verdicts(weeks)]
        return [start for start in starts if start]

    def _fall_in_verdicts(self, weeks: Sequence[CalibratedWeek]) -> date | None:
        """Only among the verdicts of one judge, and only a fall that would take Δ below the margin."""
        latest = weeks[-1]
        margin = self.comparison.margin
        alike = [week for week in weeks if (week.versions, week.changed_in) == (latest.versions, latest.changed_in)]
        raw = {week: self._raw(week) for week in alike}
        deltas = {week: delta for week, delta in raw.items() if delta}
        fall = fall_in_verdicts([self._weekly_difference(week, delta) for week, delta in deltas.items()], margin)
        if not fall:
            return None
        start = list(deltas)[fall.start].week
        before = self.design.findings([week for week in weeks if week.week < start], self.comparison).delta
        since = self.design.findings([week for week in weeks if week.week >= start], self.comparison).delta
        is_below = (before and before.value - fall.drop < -margin) or (since and since.value < -margin)
        return start if is_below else None

    def _weekly_difference(self, week: CalibratedWeek, delta: RateDistribution) -> WeeklyDifference:
        return WeeklyDifference(delta.value, delta.variance, self._traffic(week))


def _fall_note(fell_in: date | None) -> str | None:
    if fell_in is None:
        return None
    return f"the candidate fell in the week of {fell_in}, so the weeks before it do not speak for it any more"


def _vagueness_note(latest: Findings) -> str | None:
    if latest.delta is None or latest.delta.floor <= WIDEST_FLOOR_OF_A_WEEK:
        return None
    return "so much of this week is unsure or unlabelled that a fall could hide in it"
