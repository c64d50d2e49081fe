"""Weight two policies to one mix of categories, so that neither gains from being sent easier requests."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from judge_pipeline.analysis.calibration import CalibratedWeek, Carry
from judge_pipeline.analysis.groups import TrafficGroup, total, traffic_of
from judge_pipeline.analysis.rates.categories import category_traffic
from judge_pipeline.stats.carried import Allowance
from judge_pipeline.stats.corrected_mean import TrafficPart, corrected_mean
from judge_pipeline.stats.domains import WeightedCell, pool_reweighted
from judge_pipeline.stats.rate_distribution import RateDistribution

# A category that would have fewer sampled traces on a side is often missing there by chance. Those count as one.
FEWEST_EXPECTED = 5
RARE = ""


class Side(NamedTuple):
    """One policy's groups in one week. `factors` turn its own mix of categories into the common one."""

    week: CalibratedWeek
    groups: Sequence[TrafficGroup]
    factors: Mapping[str, float]

    def weighted_cells(self, group: TrafficGroup, weight: float = 1) -> list[WeightedCell]:
        """Weighted as shares of the side, times `weight`."""
        scale = weight / traffic_of(self.groups)
        weighted_cells = []
        for category in group.counts_by_category:
            factor = scale * self.factors.get(category, 1)
            for cell, trace_weight, label_weight in group.weighted_cells(category):
                weighted_cells.append(WeightedCell(cell, trace_weight * factor, label_weight * factor))
        return weighted_cells


def with_common_mix(week: CalibratedWeek, sides: Sequence[Sequence[TrafficGroup]]) -> list[Side]:
    """The common mix is that of both sides' traffic together. With one category there are no factors."""
    both = category_traffic([group for side in sides for group in side])
    whole = sum(both.values())
    smaller = min(total(side, "n_sampled") for side in sides)
    kinds = {name: name if amount / whole * smaller >= FEWEST_EXPECTED else RARE for name, amount in both.items()}
    if len(set(kinds.values())) < 2:
        return [Side(week, side, {}) for side in sides]
    common = _shares_by_kind(both, kinds)
    adjusted = []
    for side in sides:
        own = _shares_by_kind(category_traffic(side), kinds)
        factors = {name: common[kind] / own[kind] for name, kind in kinds.items() if kind in own}
        adjusted.append(Side(week, side, factors))
    return adjusted


def _shares_by_kind(traffic: Mapping[str, float], kinds: Mapping[str, str]) -> dict[str, float]:
    shares: dict[str, float] = defaultdict(float)
    whole = sum(traffic.values())
    for name, amount in traffic.items():
        shares[kinds[name]] += amount / whole
    return dict(shares)


def adjusted_rate(sides: Sequence[Side], weights: Sequence[float]) -> RateDistribution:
    """One policy's rate over several weeks. A category that it was never sent widens the interval by its share.

    The weeks are pooled before the labels are averaged. One week alone has too few labels on a category that is rare
    on its side, and would lean towards the common ones.
    """
    piles: dict[tuple[str, Carry | None], list[WeightedCell]] = defaultdict(list)
    for side, weight in zip(sides, weights, strict=True):
        own, others = side.week.support(side.groups)
        for group in [*own, *(group for group, carry in others.items() if carry.calibration)]:
            piles[group.key.model, others.get(group)] += side.weighted_cells(group, weight)
    parts = []
    for (_, carry), weighted_cells in piles.items():
        share = sum(each.cell.size * each.weight for each in weighted_cells)
        cells = pool_reweighted(weighted_cells)
        if carry:
            parts.append(TrafficPart(share, cells, False, carry.calibration, carry.age))
        else:
            parts.append(TrafficPart(share, cells))
    parts.append(TrafficPart.unknown(max(1 - sum(part.traffic for part in parts), 0)))
    week = sides[-1].week
    rng = week.generator([group.key.seed for group in sides[-1].groups])
    is_carried = any(carry for _, carry in piles)
    return corrected_mean(parts, rng=rng, allowance=week.allowance if is_carried else Allowance())
