"""Rates in a part of the traffic that the audit was not stratified by, such as a category or a policy's picks."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from judge_pipeline.stats.audited import point_means, share_noise
from judge_pipeline.stats.cells import Cell, pooled_labels
from judge_pipeline.stats.rate_distribution import RateDistribution


class WeightedCell(NamedTuple):
    """Traces with one verdict that each stand for `weight` traffic, and whose labels each stand for `label_weight`."""

    cell: Cell
    weight: float
    label_weight: float


def pool(weighted_cells: Iterable[WeightedCell]) -> list[Cell]:
    """One cell a verdict. Splitting every stratum by the domain would leave most cells without a label.

    Traces and labels count as their effective number.
    """
    traffic: dict[str, float] = defaultdict(float)
    squares = 0.0
    labelled: dict[str, list[tuple[Cell, float]]] = defaultdict(list)
    for cell, weight, label_weight in weighted_cells:
        traffic[cell.verdict] += cell.size * weight
        squares += cell.size * weight * weight
        if label_weight and cell.asked:
            labelled[cell.verdict].append((cell, label_weight))
    whole = sum(traffic.values())
    return [
        pooled_labels(verdict, own * whole / squares, labelled[verdict])
        for verdict, own in sorted(traffic.items())
        if own
    ]


def means_by_verdict(cells: Sequence[Cell]) -> dict[str, float]:
    return dict(zip((cell.verdict for cell in cells), point_means(cells), strict=True))


def sampling_noise(values: Sequence[float], weights: Sequence[float]) -> RateDistribution:
    """The noise in a weighted mean of requests' values that comes from which requests were sampled."""
    sizes = np.array(weights) * sum(weights) / np.square(weights).sum()
    noise = share_noise(sizes, np.array(values))
    return RateDistribution(0, noise, noise)


def pool_reweighted(weighted_cells: Sequence[WeightedCell]) -> list[Cell]:
    """As `pool`, where a few traces stand for much of the traffic.

    The labels may have missed those by chance, and would then look more even than they are. So they count as no more
    than the effective number that the draw gives on average.
    """
    cells = []
    for cell in pool(weighted_cells):
        drawn_from = [each for each in weighted_cells if each.cell.verdict == cell.verdict and each.label_weight]
        traffic = sum(each.cell.size * each.weight for each in drawn_from)
        squares = sum(each.cell.size * each.weight * each.label_weight for each in drawn_from)
        excess = cell.asked * squares / traffic**2 if traffic else 1
        cells.append(cell._replace(design_effect=max(excess, 1)))
    return cells


def effective_labels(parts: Iterable[tuple[float, Sequence[Cell]]]) -> float:
    """How many labels drawn at random would say as much as those of these cells, each set with its share."""
    shares = [
        (share * cell.size / sum(each.size for each in cells), cell.n)
        for share, cells in parts
        for cell in cells
        if cell.n
    ]
    return sum(share for share, _ in shares) ** 2 / sum(share**2 / n for share, n in shares) if shares else 0
