"""The slices of the served traffic that get a figure each."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from judge_pipeline.analysis.groups import TrafficGroup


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
    # A pool stays whole where all its members are of one tier.
    by_tier = [each for group in served for each in (group.apart() if group.spans_tiers else [group])]
    yield from _slices_by("tier", by_tier, lambda group: group.tier)
    yield from _slices_by("model", [each for group in served for each in group.apart()], lambda group: group.key.model)
    if any(group.key.policy != "default" for group in served):
        yield from _slices_by("policy", served, lambda group: group.key.policy)


def _slices_by(level: str, groups: Sequence[TrafficGroup], name_of: Callable[[TrafficGroup], str]) -> Iterator[Slice]:
    by_name = defaultdict(list)
    for group in groups:
        by_name[name_of(group)].append(group)
    for name in sorted(by_name):
        yield Slice(level, name, by_name[name])
