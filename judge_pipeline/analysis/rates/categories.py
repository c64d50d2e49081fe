"""The pass rate of each category. A judge errs otherwise on each model, so no model's labels speak for another's."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from judge_pipeline.analysis.calibration import OLDEST_CARRIED_WEEKS, WEEKS_CARRIED, CalibratedWeek, Calibrations
from judge_pipeline.analysis.groups import TrafficGroup
from judge_pipeline.analysis.refresh import interval, joined
from judge_pipeline.stats.audited import audited, share_noise
from judge_pipeline.stats.cells import class_sizes
from judge_pipeline.stats.domains import WeightedCell, effective_labels, pool
from judge_pipeline.stats.estimate import Estimate
from judge_pipeline.stats.rate_distribution import RateDistribution
from judge_pipeline.warehouse.store import Row
from judge_pipeline.weeks import WEEK

# With fewer labels in effect, or more traffic that no label speaks for, an interval says next to nothing.
FEWEST_LABELS = 8
MOST_UNLABELLED = 0.1


class CategoryRate(NamedTuple):
    distribution: RateDistribution
    n_labels: int
    is_thin: bool


def category_traffic(groups: Sequence[TrafficGroup]) -> dict[str, float]:
    """As the sample shows it."""
    traffic: dict[str, float] = defaultdict(float)
    for group in groups:
        for row in (row for row in group.counts if row["n_sampled"]):
            traffic[row["category"]] += row["n_sampled"] * group.trace_weight
    return dict(sorted(traffic.items()))


def category_shares(groups: Sequence[TrafficGroup]) -> dict[str, float]:
    traffic = category_traffic(groups)
    whole = sum(traffic.values())
    return {category: amount / whole for category, amount in traffic.items()}


def category_rate(weeks: Sequence[CalibratedWeek], category: str, weight: float = 1) -> CategoryRate | None:
    """Over the served traffic of these weeks, or None without a label. What is not audited widens it by its share."""
    by_model: dict[str, list[WeightedCell]] = defaultdict(list)
    traffic: Counter[str] = Counter()
    whole = 0.0
    for week in weeks:
        for group in week.served:
            weighted_cells = group.weighted_cells(category)
            amount = sum(each.cell.size * each.weight for each in weighted_cells)
            # Traffic that is not judged yet could all be of this category.
            whole += amount if group.cells else group.n_traces
            if amount and week.rests_on_labels([group]):
                by_model[group.key.model] += weighted_cells
                traffic.update({group.key.model: amount})
    parts = [(traffic[model] / whole, pool(weighted_cells)) for model, weighted_cells in by_model.items()]
    n_effective = effective_labels(parts)
    if not n_effective:
        return None
    rates = [audited(cells, share * weight) for share, cells in parts]
    shares = np.array([share for share, _ in parts])
    distribution = sum((rate * share for rate, share in zip(rates, shares, strict=True)), RateDistribution())
    distribution += RateDistribution.unknown(distribution.value / shares.sum()) * (1 - shares.sum())
    # The models' shares of a category come from the sample too.
    n_sampled = 1 / sum(share**2 / sum(cell.size for cell in cells) for share, cells in parts)
    noise = share_noise(shares * n_sampled, np.array([rate.value for rate in rates]))
    labelled = sum(share * cell.size / sum(c.size for c in cells) for share, cells in parts for cell in cells if cell.n)
    n_labels = round(sum(each.cell.n for weighted_cells in by_model.values() for each in weighted_cells))
    is_thin = n_effective < FEWEST_LABELS or 1 - labelled > MOST_UNLABELLED
    return CategoryRate(distribution + RateDistribution(0, noise, noise), n_labels, is_thin)


def category_rows(calibrations: Calibrations, week: CalibratedWeek) -> Iterator[Row]:
    recent = (each for each in calibrations.up_to(week) if week.week - each.week <= OLDEST_CARRIED_WEEKS * WEEK)
    audited_before = (each for each in recent if each is not week and each.rests_on_labels(each.served))
    # A week without labels of its own gets no figure from earlier ones.
    has_audit = any(week.rests_on_labels([group]) for group in week.served)
    pooled = [week, *islice(audited_before, WEEKS_CARRIED - 1)] if has_audit else [week]
    for category, share in category_shares(week.served).items():
        weeks = [week]
        rate = category_rate(weeks, category)
        if (rate is None or rate.is_thin) and len(pooled) > 1:
            weeks = pooled
            rate = category_rate(weeks, category)
        if rate is None:
            theta = Estimate.undefined("no audited labels of this category")
        elif rate.is_thin:
            theta = Estimate.undefined("too few labels on the models that answer this category")
        else:
            theta = rate.distribution.estimate(calibrations.settings.confidence)
        is_known = theta.value is not None
        pooling = f"this week has too few labels of this category, so θ̂ is that of {len(weeks)} weeks together"
        yield {
            "category": category,
            "share": share,
            "n_labels": rate.n_labels if rate else 0,
            "raw_rate": _raw_rate(week, category),
            **interval(theta, "theta"),
            "basis": "audited" if is_known else "uncalibrated",
            "reason": joined(theta.reason, pooling if is_known and len(weeks) > 1 else None),
            "first_week": weeks[-1].week if is_known else None,
        }


def _raw_rate(week: CalibratedWeek, category: str) -> float | None:
    sizes = class_sizes(pool(each for group in week.served for each in group.weighted_cells(category)))
    scored = sizes["pass"] + sizes["fail"]
    return sizes["pass"] / scored if scored else None
