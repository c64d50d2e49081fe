"""Decide what each rate rests on: the week's own labels, a calibration carried from elsewhere, or nothing."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date
from functools import cache, cached_property, partial
from itertools import islice
from statistics import mean
from typing import Literal, NamedTuple

import numpy as np

from judge_pipeline.analysis.evidence import GROUPS, Evidence, TestSetCounts
from judge_pipeline.analysis.exact import EXACT_NOTE
from judge_pipeline.analysis.groups import TrafficGroup, is_audited, total, traffic_of
from judge_pipeline.analysis.pools import pool_note
from judge_pipeline.analysis.refresh import Digests, refresh, week_digests
from judge_pipeline.analysis.result_rows import generator, joined
from judge_pipeline.analysis.shared_questions import with_shared_questions
from judge_pipeline.config.rubrics import Rubric
from judge_pipeline.config.settings import Settings
from judge_pipeline.formatting import listed
from judge_pipeline.schema.table import Table
from judge_pipeline.stats.accuracy import Audit, Calibration, LabelledSet, accuracy
from judge_pipeline.stats.carried import Allowance, allowance_from, refusal
from judge_pipeline.stats.cells import class_sizes
from judge_pipeline.stats.corrected_mean import TrafficPart, corrected_mean
from judge_pipeline.stats.estimate import Estimate
from judge_pipeline.stats.rate_distribution import RateDistribution
from judge_pipeline.warehouse.store import Row, Store
from judge_pipeline.warehouse.writers import Writer
from judge_pipeline.weeks import WEEK

Basis = Literal["audited", "carried", "uncalibrated"]
WEEKS_CARRIED = 4
WEEKS_OF_HISTORY = 8
OLDEST_CARRIED_WEEKS = 12
# From this share of its traffic on, a figure is audited. The rest widens its interval.
LEAST_AUDITED_SHARE = 0.95
# What a writer reads for a rate that may be carried. The probes tell when a judge has changed.
RATES = (*GROUPS, "judge_probes")


class Carry(NamedTuple):
    """A model's TPR and TNR from elsewhere, with where they come from; or why there are none."""

    calibration: Calibration | None
    note: str
    n_labels: int = 0
    # In weeks. Labels from the weeks just before have the age 1.
    age: float = 1


class Rate(NamedTuple):
    distribution: RateDistribution
    basis: Basis
    reason: str | None
    n_labels: int

    def estimate(self, confidence: float) -> Estimate:
        if self.basis == "uncalibrated":
            return Estimate.undefined(str(self.reason))
        return self.distribution.estimate(confidence)


def has_pass_rate(settings: Settings, criterion: str, rubric: Rubric) -> bool:
    """With `pass_at`, a score has one too."""
    return rubric.grading.has_pass_rate() or settings.pass_score(criterion, rubric) is not None


def weakest(bases: Iterable[Basis]) -> Basis:
    order: list[Basis] = ["uncalibrated", "carried", "audited"]
    return min(bases, key=order.index)


def is_nearly_all(some: Sequence[TrafficGroup], groups: Sequence[TrafficGroup]) -> bool:
    return bool(some) and traffic_of(some) >= LEAST_AUDITED_SHARE * traffic_of(groups)


def is_enough_to_count(audited: Sequence[TrafficGroup], groups: Sequence[TrafficGroup]) -> bool:
    """Leaving a week out would hide what its labels show. So most of it is enough, or all that came on time."""
    on_time = [group for group in groups if group.key.batch == 1]
    is_most = traffic_of(audited) > traffic_of(groups) / 2
    return is_most or is_nearly_all([group for group in audited if group in on_time], on_time)


def audit_of(groups: Sequence[TrafficGroup]) -> Audit:
    return Audit([(group.n_traces, group.cells) for group in groups if group.has_labels])


class CalibratedWeek:
    """One criterion in one week."""

    def __init__(self, evidence: Evidence, week: date, criterion: str) -> None:
        self.evidence, self.week, self.criterion = evidence, week, criterion
        self.versions = evidence.versions[week][criterion]
        self.rubric = evidence.rubric(week, criterion)
        self._carries: dict[str, Carry] = {}
        self._fits: dict[TrafficGroup, Carry] = {}
        self._rates: dict[tuple[object, ...], Rate] = {}

    @cached_property
    def groups(self) -> list[TrafficGroup]:
        return self.evidence.groups(self.week, self.criterion)

    @cached_property
    def served(self) -> list[TrafficGroup]:
        return [group for group in self.groups if group.is_served]

    @property
    def has_pass_rate(self) -> bool:
        return has_pass_rate(self.evidence.settings, self.criterion, self.rubric)

    @property
    def is_graded(self) -> bool:
        """Whether it has a mean score or a win rate."""
        return not self.rubric.grading.has_pass_rate()

    @property
    def has_mean_score(self) -> bool:
        return self.rubric.grading.figure == "mean_score"

    @property
    def has_win_rate(self) -> bool:
        return self.rubric.grading.figure == "win_rate"

    @cached_property
    def is_exact(self) -> bool:
        return any(group.is_exact for group in self.groups)

    @cached_property
    def changed_in(self) -> date | None:
        return self.evidence.judge_changed_in(self.week, self.criterion)

    @property
    def is_complete(self) -> bool:
        return self.week not in self.evidence.incomplete_weeks

    @property
    def gap_note(self) -> str | None:
        return None if self.is_complete else "the week is incomplete: some of its usual traffic is missing"

    def generator(self, purpose: object) -> np.random.Generator:
        """Return random draws that are the same each time for this week, criterion and purpose."""
        return generator(self.evidence.settings.seed, self.week, self.criterion, purpose)

    def on_scale(self, value: float | None) -> float | None:
        """Turn a value from 0 to 1 into one on the rubric's own scale."""
        lowest, highest = self.rubric.scale
        return None if value is None else lowest + (highest - lowest) * value

    def estimate_on_scale(self, mean: RateDistribution) -> Estimate:
        estimate = mean.estimate(self.evidence.settings.confidence)
        return Estimate(self.on_scale(estimate.value), self.on_scale(estimate.low), self.on_scale(estimate.high))

    def rate(self, groups: Sequence[TrafficGroup], weight: float = 1.0) -> Rate:
        """Estimate the groups' pass rate. `weight` is its share in a larger figure."""
        key = weight, *groups
        if key not in self._rates:
            self._rates[key] = self._estimate_rate(groups, weight)
        return self._rates[key]

    def _estimate_rate(self, groups: Sequence[TrafficGroup], weight: float) -> Rate:
        own, others = self.support(groups)
        carried = dict.fromkeys(carry for carry in others.values() if carry.calibration)
        unknown = {group: carry.note for group, carry in others.items() if not carry.calibration}
        if not own and not carried:
            return Rate(RateDistribution.unknown(0.5), "uncalibrated", joined(*unknown.values()), 0)
        parts = [group.part() for group in own]
        for group, carry in others.items():
            parts.append(TrafficPart(group.n_traces, group.cells, False, carry.calibration, carry.age))
        if carried:
            rng = self.generator([group.key.seed for group in groups])
            distribution = corrected_mean(parts, weight, rng=rng, allowance=self.allowance)
        else:
            distribution = corrected_mean(parts, weight)
        distribution = with_shared_questions(distribution, own)
        reason = joined(*(carry.note for carry in carried), _unknown_part(unknown, groups), pool_note(groups))
        n_labels = total(own, "n_labels") + sum(carry.n_labels for carry in carried)
        return Rate(distribution, "carried" if carried else "audited", reason, n_labels)

    def support(self, groups: Sequence[TrafficGroup]) -> tuple[list[TrafficGroup], dict[TrafficGroup, Carry]]:
        """Return the groups that rest on their own labels in a figure for all, and what each other one rests on."""
        own = self.own_support(groups)
        if self.rests_on_labels(groups):
            return own, {group: Carry(None, "no labels") for group in groups if group not in own}
        # A model's first few labels say less than a carried calibration.
        own = [group for group in own if self.audit_is_back(group) or not self._fit(group).calibration]
        return own, {group: self._fit(group) for group in groups if group not in own}

    def own_support(self, groups: Sequence[TrafficGroup]) -> list[TrafficGroup]:
        """Return the groups whose labels count in a figure for all, where nothing is carried."""
        if self.rests_on_labels(groups) or is_audited(groups):
            return [group for group in groups if group.has_labels]
        return self.with_labels(groups)

    def rests_on_labels(self, groups: Sequence[TrafficGroup]) -> bool:
        """Whether nearly all of the groups' traffic has its own labels."""
        return is_nearly_all(self.with_labels(groups), groups)

    def counts_as_audited(self, groups: Sequence[TrafficGroup]) -> bool:
        """Whether a figure over several weeks takes in these groups."""
        return is_enough_to_count(self.with_labels(groups), groups)

    def with_labels(self, groups: Sequence[TrafficGroup]) -> list[TrafficGroup]:
        return [group for group in groups if group.has_labels and self.audit_is_back(group)]

    def audit_is_back(self, group: TrafficGroup) -> bool:
        """An audit is drawn for each model in each batch."""
        return (group.key.model, group.key.batch) in self._audits_back

    @cached_property
    def _audits_back(self) -> set[tuple[str, int]]:
        audits = defaultdict(list)
        for group in self.groups:
            audits[group.key.model, group.key.batch].append(group)
        return {key for key, groups in audits.items() if is_audited(groups)}

    def carry(self, model: str) -> Carry:
        """Never from another model, rubric or judge version. A pool's comes from itself or its members."""
        if model not in self._carries:
            self._carries[model] = self._earlier_audits(model) or self._test_set(model) or self._nothing(model)
        return self._carries[model]

    @cached_property
    def allowance(self) -> Allowance:
        audits = list(islice(self._audited_before(None), WEEKS_OF_HISTORY))
        if len(audits) < 3:
            return Allowance()
        rng = self.generator("allowance")
        weeks = [accuracy(audit_of(groups), rng) for groups in audits]
        return allowance_from([week.tpr for week in weeks], [week.tnr for week in weeks])

    def _fit(self, group: TrafficGroup) -> Carry:
        if group not in self._fits:
            self._fits[group] = self._try_to_carry(group)
        return self._fits[group]

    def _try_to_carry(self, group: TrafficGroup) -> Carry:
        if not group.is_judged:
            return Carry(None, "not judged yet")
        carry = self.carry(group.key.model)
        if carry.calibration is None:
            return carry
        sizes = class_sizes(group.cells)
        rng = self.generator(group.key.seed)
        why_not = refusal(sizes["pass"], sizes["fail"], carry.calibration, self.allowance.after(carry.age), rng)
        return Carry(None, f"cannot be carried: {why_not}") if why_not else carry

    def _with_members(self, model: str) -> set[str]:
        return {model, *(key.model for group in self.groups if group.key.model == model for key in group.keys)}

    def _audited_before(self, model: str | None) -> Iterator[list[TrafficGroup]]:
        models = self._with_members(model) if model else None
        for week in reversed(self.evidence.weeks_to(self.week, self.criterion)[:-1]):
            if (self.changed_in and week < self.changed_in) or self._age(week) > OLDEST_CARRIED_WEEKS:
                return
            groups = self.evidence.groups(week, self.criterion, self.versions.judge_version)
            chosen = [group for group in groups if models is None or group.key.model in models]
            if is_audited(chosen):
                yield chosen

    def _age(self, week: date) -> int:
        return abs(self.week - week) // WEEK

    def _earlier_audits(self, model: str) -> Carry | None:
        audits = list(islice(self._audited_before(model), WEEKS_CARRIED))
        if not audits:
            return None
        groups = [group for audit in audits for group in audit]
        # An unbroken run of weeks is as old as its latest one, and gaps in it add to that.
        age = mean(self._age(audit[0].week) - place for place, audit in enumerate(audits))
        note = f"TPR and TNR from audits up to {groups[0].week}"
        return Carry(audit_of(groups), note, total(groups, "n_labels"), age)

    def _test_set_rows(self, model: str) -> list[TestSetCounts]:
        keys = {(self.criterion, self.versions.judge_version, name) for name in self._with_members(model)}
        return [row for row in self.evidence.test_sets if (row.criterion, row.judge_version, row.model) in keys]

    def _test_set(self, model: str) -> Carry | None:
        rows = [row for row in self._test_set_rows(model) if self._age(row.week) <= OLDEST_CARRIED_WEEKS]
        n_labels = sum(row.n_labels for row in rows)
        if not n_labels or self.changed_in:
            return None
        passed = [row for row in rows if row.verdict == "pass"]
        failed = [row for row in rows if row.verdict == "fail"]
        test_set = LabelledSet(
            true_passes=sum(row.n_passed for row in passed),
            false_fails=sum(row.n_passed for row in failed),
            true_fails=sum(row.n_labels - row.n_passed for row in failed),
            false_passes=sum(row.n_labels - row.n_passed for row in passed),
        )
        age = sum(row.n_labels * max(self._age(row.week), 1) for row in rows) / n_labels
        return Carry(test_set, "TPR and TNR from an imported test set", sum(test_set.counts), age)

    @cached_property
    def _pooled_by_model(self) -> dict[str, list[TrafficGroup]]:
        by_model = defaultdict(list)
        for pool in (group for group in self.groups if group.members):
            for member in pool.apart:
                by_model[member.key.model].append(member)
        return by_model

    def _nothing(self, model: str) -> Carry:
        if note := pool_note(self._pooled_by_model.get(model, ())):
            return Carry(None, note)
        if self.changed_in:
            return Carry(None, f"the judge changed in the week of {self.changed_in}, and no audit since then is back")
        if total([group for group in self.groups if group.key.model == model], "n_labels"):
            return Carry(None, "fewer than 20 audit labels are back")
        if self._test_set_rows(model):
            return Carry(None, f"the imported test set is too old: over {OLDEST_CARRIED_WEEKS} weeks from this one")
        if self._age(self.evidence.weeks_to(self.week, self.criterion)[0]) > OLDEST_CARRIED_WEEKS:
            return Carry(None, f"no audit labels in the last {OLDEST_CARRIED_WEEKS} weeks, and older ones are too old")
        return Carry(None, "no audit labels for this week or an earlier one under this rubric")


def _unknown_part(unknown: dict[TrafficGroup, str], groups: Sequence[TrafficGroup]) -> str | None:
    if not unknown:
        return None
    share = traffic_of(unknown) / traffic_of(groups)
    names = dict.fromkeys(_name_of(group) for group in sorted(unknown, key=lambda group: -group.n_traces))
    return f"{share:.1%} of the traffic is uncalibrated and widens the interval: {listed(list(names))}"


def _name_of(group: TrafficGroup) -> str:
    name = group.key.model if group.key.policy == "default" else f"{group.key.model} under {group.key.policy}"
    return name if group.key.batch == 1 else f"late traces of {name}"


class Calibrations:
    """The weeks of one evidence, each worked out once.

    The steps of a run share one. It reads a table when that is first needed, which is after the table's writer has run.
    """

    def __init__(self, store: Store, settings: Settings, evidence: Evidence | None = None) -> None:
        self.evidence = evidence or Evidence(store, settings)
        self.store, self.settings = store, settings
        self.week = cache(partial(CalibratedWeek, self.evidence))
        self._digests: dict[Writer, Digests] = {}

    def build(
        self,
        writer: Writer,
        table: Table,
        rows_of: Callable[[CalibratedWeek], Iterable[Row]],
        only: Callable[[CalibratedWeek], bool] = lambda week: week.has_pass_rate,
    ) -> None:
        """Refresh one of the writer's tables, which has rows for each week and criterion that `only` lets through."""

        def rows(week: date) -> Iterator[Row]:
            for criterion in self.evidence.versions.get(week, ()):
                calibrated = self.week(week, criterion)
                if only(calibrated):
                    for row in rows_of(calibrated):
                        if calibrated.is_exact and "reason" in row:
                            row["reason"] = joined(EXACT_NOTE, row["reason"])
                        yield {"criterion": criterion, **row}

        if writer not in self._digests:
            # A test set serves the weeks before its own too.
            self._digests[writer] = week_digests(self.store, self.settings, writer, self.evidence.test_sets)
        refresh(self.store, table, self._digests[writer], rows)

    def up_to(self, week: CalibratedWeek) -> Iterator[CalibratedWeek]:
        """This week and those before it that have its rubric, latest first."""
        return (self.week(each, week.criterion) for each in reversed(self.evidence.weeks_to(week.week, week.criterion)))
