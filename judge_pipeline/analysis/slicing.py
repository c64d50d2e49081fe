"""The slices of the served traffic that get a figure each."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from typing import NamedTuple

from judge_pipeline.analysis.calibration import WEEKS_CARRIED, CalibratedWeek, Calibrations
from judge_pipeline.analysis.groups import TrafficGroup, traffic_of


class Selection(NamedTuple):
    """Some of one week's groups."""

    week: CalibratedWeek
    groups: Sequence[TrafficGroup]


class Slice(NamedTuple):
    level: str
    name: str
    groups: Sequence[TrafficGroup]


def slices(groups: Sequence[TrafficGroup]) -> Iterator[Slice]:
    """Yield the served traffic as a whole, and by tier, model and policy."""
    served = [group for group in groups if group.is_served]
    if not served:
        return
    yield Slice("all", "all", served)
    levels = ["tier", "model"]
    if any(group.key.policy != "default" for group in served):
        levels.append("policy")
    for level in levels:
        for name, own in groups_by_name(served, level).items():
            yield Slice(level, name, own)


def groups_by_name(groups: Sequence[TrafficGroup], level: str) -> dict[str, list[TrafficGroup]]:
    """Return the groups of each tier, model or policy, in the order of their names."""
    named = defaultdict(list)
    for group in groups:
        if level == "policy":
            named[group.key.policy].append(group)
        elif level == "tier" and not group.spans_tiers:
            # A pool stays whole where all its members are of one tier.
            named[group.tier].append(group)
        else:
            for each in group.apart:
                named[each.tier if level == "tier" else each.key.model].append(each)
    return dict(sorted(named.items()))


class Slicing:
    """One way to slice each week, so that a slice can be followed back through the weeks."""

    def __init__(self, calibrations: Calibrations, slices_of: Callable[[CalibratedWeek], Iterable[Slice]]) -> None:
        self._calibrations = calibrations
        self.of = cache(lambda week: list(slices_of(week)))

    def history(self, week: CalibratedWeek, wanted: Slice) -> Iterator[Selection]:
        """Yield the slice in this week and in those before it that have it, latest first."""
        for earlier in self._calibrations.up_to(week):
            for level, name, groups in self.of(earlier):
                if (level, name) == (wanted.level, wanted.name):
                    yield Selection(earlier, groups)

    def four_weeks(self, week: CalibratedWeek, wanted: Slice) -> list[tuple[Selection, float]]:
        """Return the slice in its last four audited weeks, each with its share of their traffic."""
        audited = (each for each in self.history(week, wanted) if each.week.counts_as_audited(each.groups))
        selections = list(islice(audited, WEEKS_CARRIED))
        whole = sum(traffic_of(each.groups) for each in selections)
        return [(each, traffic_of(each.groups) / whole) for each in selections]
