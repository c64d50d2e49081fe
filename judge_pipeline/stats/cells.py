"""Cells: the judged sample, split so that the human labels in each are a random sample of it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple


class Cell(NamedTuple):
    """`size` sampled traces with one verdict, of which `n` have a decided label and `unsure` an undecided one.

    A label is a number from 0 to 1: Fail is 0 and Pass is 1. `total` is their sum. `spread` is the sum of
    y·(1 − y), which is 0 unless labels lie between, as scores and ties do. Where labelled answers may share a
    request, they say as much as 1 / `design_effect` as many independent ones.
    """

    verdict: str
    size: float
    n: float = 0
    total: float = 0
    unsure: float = 0
    spread: float = 0
    design_effect: float = 1

    @property
    def asked(self) -> float:
        return self.n + self.unsure


Cells = Sequence[Cell]


def class_sizes(cells: Cells) -> dict[str, float]:
    sizes: dict[str, float] = defaultdict(float)
    for cell in cells:
        sizes[cell.verdict] += cell.size
    return sizes


def borrow(cells: Cells) -> list[Cell]:
    """Hand each unlabelled cell's traces to the labelled cells of its verdict.

    A verdict with no labels at all stays, as one unlabelled cell.
    """
    labelled = [cell for cell in cells if cell.asked and cell.size]
    whole, covered = class_sizes(cells), class_sizes(labelled)
    unknown = [Cell(verdict, size) for verdict, size in whole.items() if size and verdict not in covered]
    return [cell._replace(size=cell.size * whole[cell.verdict] / covered[cell.verdict]) for cell in labelled] + unknown


def label_means(cells: Cells) -> list[float | None]:
    """Each cell's mean decided label, else that of its verdict's other cells, else None."""
    means: list[float | None] = []
    for cell in cells:
        peers = [cell] if cell.n else [peer for peer in cells if peer.verdict == cell.verdict and peer.n]
        size = sum(peer.size for peer in peers)
        means.append(sum(peer.size * peer.total / peer.n for peer in peers) / size if size else None)
    return means


def beta_shapes(cell: Cell, share_of_class: float, weight: float, unsure_as: float) -> tuple[float, float]:
    """The Beta distribution of a labelled cell's mean.

    The labels count as n − 2, because tiny cells understate their variance. The Jeffreys prior of ½ is shared among
    a verdict's cells, and scaled by the group's `weight` in the figure, so that priors do not pile up in a roll-up.
    """
    shrink = max(cell.asked - 2, 0.1) / cell.asked / cell.design_effect
    prior = share_of_class * weight / 2
    total = cell.total + unsure_as * cell.unsure
    above = shrink * total + prior
    below = shrink * (cell.asked - total) + prior
    if not cell.spread:
        return above, below
    # Labels between 0 and 1 vary less than Pass and Fail do. Match the variance of their Bayesian bootstrap.
    mass = above + below
    mean = above / mass
    variance = (mean * (1 - mean) - shrink * cell.spread / mass) / (mass + 1)
    concentration = mean * (1 - mean) / variance - 1
    return mean * concentration, (1 - mean) * concentration
