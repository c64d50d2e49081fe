"""What next week's audit would give, if its traffic and its judge are like the last ones."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache
from itertools import islice

from scipy.special import ndtri

from judge_pipeline.analysis.calibration import WEEKS_CARRIED, Calibrations
from judge_pipeline.analysis.groups import IMPORTED, Counts, TrafficGroup
from judge_pipeline.config.settings import Settings
from judge_pipeline.errors import InputError
from judge_pipeline.schema.labeling import CUT, NOT_ELIGIBLE
from judge_pipeline.stats.audit_design import PASSES, LabelBudget, Place, Stratum, audit_counts
from judge_pipeline.stats.audited import JUDGES_WORD
from judge_pipeline.stats.cells import Cell
from judge_pipeline.stats.corrected_mean import TrafficPart, corrected_mean
from judge_pipeline.stats.looks import confidence_at_look
from judge_pipeline.stats.rate_distribution import RateDistribution
from judge_pipeline.warehouse.store import Row
from judge_pipeline.weeks import WEEK

# A rate is drawn towards that of the wider group by this many imagined labels.
SHRINKAGE = 20


def place_of(group: TrafficGroup, row: Counts, settings: Settings) -> Place:
    """A week that had no audit has no strata, and would be stratified by verdict."""
    by_verdict = PASSES if row.verdict == "pass" else row.verdict
    stratum = by_verdict if row.stratum == "all" else row.stratum
    key = group.key
    tier = group.tier if group.tier in settings.tiers else None
    return Place(key.model, stratum, key.policy, key.arm, key.paired, str(key[1:]), tier, bool(group.members))


@dataclass
class Planner:
    groups: Sequence[TrafficGroup]
    history: Sequence[TrafficGroup]
    variances: Mapping[tuple[str, str], float]
    settings: Settings

    def __post_init__(self) -> None:
        self.confidence = self.settings.confidence
        self.counts = cache(self._share_labels)
        self.variance = cache(lambda groups, budget: self.distribution(groups, budget).variance)
        self._rate = cache(self._expected_rate)
        self._sampled: dict[TrafficGroup, dict[Place, dict[str, float]]] = {}
        for group in self.groups:
            self._sampled[group] = defaultdict(lambda: defaultdict(float))
            for row in group.counts:
                if row.n_sampled and row.stratum not in (NOT_ELIGIBLE, CUT):
                    self._sampled[group][place_of(group, row, self.settings)][row.verdict] += row.n_sampled
        self._strata: dict[Place, Stratum] = {}
        for group, strata in self._sampled.items():
            for place, verdicts in strata.items():
                size = sum(verdicts.values())
                variance = self.variances.get((place.model, place.stratum))
                self._strata[place] = Stratum(size * group.trace_weight, max(round(size), 1), variance)
        self._labels: dict[tuple[str, ...], list[float]] = defaultdict(lambda: [0, 0])
        unsure: Counter[str] = Counter()
        for group in self.history:
            for row in group.counts:
                unsure[row.verdict] += row.n_unsure
                keys: list[tuple[str, ...]] = [(row.verdict,), (row.verdict, group.key.model)]
                if row.stratum != IMPORTED:
                    keys.append((row.verdict, group.key.model, row.stratum))
                for key in keys:
                    self._labels[key][0] += row.label_sum
                    self._labels[key][1] += row.n_labels
        self._unsure_shares = {verdict: n / (n + self._labels[verdict,][1]) for verdict, n in unsure.items() if n}

    @property
    def n_sampled(self) -> int:
        return sum(stratum.size for stratum in self._strata.values())

    def _share_labels(self, budget: LabelBudget) -> dict[Place, int]:
        """The same rule as the draw's."""
        return audit_counts(self._strata, budget, self.settings.compared_policies)

    def _expected_rate(self, place: Place, verdict: str) -> float:
        passes, n = self._labels[verdict,]
        rate = (passes + 0.25) / (n + 0.5)
        for key in ((verdict, place.model), (verdict, place.model, place.stratum)):
            passes, n = self._labels[key]
            rate = (passes + SHRINKAGE * rate) / (n + SHRINKAGE)
        return rate

    def distribution(self, groups: Sequence[TrafficGroup], budget: LabelBudget, errors: float = 1) -> RateDistribution:
        """With each cell showing just its expected rate, and the judge making `errors` times its mistakes."""
        counts = self.counts(budget)
        parts = []
        groups = [group for group in groups if self._sampled[group]]
        for group in groups:
            n_cut = sum(row.n_sampled for row in group.counts if row.stratum == CUT)
            cells = [Cell(CUT, n_cut)]
            for place, verdicts in self._sampled[group].items():
                for verdict, size in verdicts.items():
                    rate = self._rate(place, verdict)
                    n = counts[place] * size / sum(verdicts.values())
                    rate += (1 - errors) * (JUDGES_WORD.get(verdict, rate) - rate)
                    asked = max(n, 1) if n >= 0.5 else 0
                    unsure = asked * self._unsure_shares.get(verdict, 0)
                    cells.append(
                        Cell(verdict, size, asked - unsure, (asked - unsure) * rate, unsure, stratum=place.stratum)
                    )
            parts.append(TrafficPart(group.n_traces, cells))
        return corrected_mean(parts) if parts else RateDistribution()

    def width(self, groups: Sequence[TrafficGroup], budget: LabelBudget, errors: float = 1) -> float:
        return self.distribution(groups, budget, errors).estimate(self.confidence).width or 0

    def floor(self, groups: Sequence[TrafficGroup]) -> float:
        """The width that unsure labels and cut traces would leave, were the whole sample labelled."""
        return self.distribution(groups, LabelBudget(self.n_sampled)).floor


def planner_for(calibrations: Calibrations, criterion: str) -> Planner:
    evidence = calibrations.evidence
    mondays = [week for week, versions in evidence.versions.items() if criterion in versions]
    latest = max(mondays, default=None)
    history = _labelled_lately(calibrations, latest, criterion) if latest else []
    if not latest or not history:
        raise InputError(f"{criterion} has no audit labels yet, and a plan rests on them. Label a first week and run.")
    variances = evidence.stratum_variances(latest + WEEK)
    return Planner(evidence.groups(latest, criterion), history, variances, evidence.settings)


def _labelled_lately(calibrations: Calibrations, monday: date, criterion: str) -> list[TrafficGroup]:
    """Return the groups of the last four labelled weeks, as this week's judge sees them."""
    latest = calibrations.week(monday, criterion)
    version = latest.versions.judge_version
    audits = (calibrations.evidence.groups(week.week, criterion, version) for week in calibrations.up_to(latest))
    labelled = (groups for groups in audits if any(group.has_labels for group in groups))
    return [group for groups in islice(labelled, WEEKS_CARRIED) for group in groups]


def _z_at_look(done: int, variance_ratio: float, weeks: int, confidence: float) -> float:
    variances = [1.0] * done + [variance_ratio] * weeks
    return float(ndtri((1 + confidence_at_look(variances, confidence)) / 2))


def settles(comparison: Row, variance_ratio: float, weeks: int, confidence: float) -> bool:
    """Whether more weeks would settle a comparison, were Δ to stay where it is.

    Each has `variance_ratio` times the variance of an average week so far, and as many unsure labels.
    """

    done = comparison["n_weeks"]
    gap = comparison["delta"] + comparison["margin"]
    reach = comparison["delta"] - comparison["ci_low"] if gap > 0 else comparison["ci_high"] - comparison["delta"]
    # The level of a look hardly moves with the ratio, and is slow to find, so near ratios share one.
    near_ratio = 2 ** (round(4 * math.log2(variance_ratio)) / 4) if variance_ratio else 0
    z_ratio = _z_at_look(done, near_ratio, weeks, confidence) / _z_at_look(done, 1, 0, confidence)
    shrinks = ((done + variance_ratio * weeks) / done) ** 0.5 * done / (done + weeks) * z_ratio
    floor = min(comparison["width_floor"] / 2, reach)
    return bool(floor + (reach - floor) * shrinks < abs(gap))
