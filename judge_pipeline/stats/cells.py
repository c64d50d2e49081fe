"""Cells: the judged sample, split so that the human labels in each are a random sample of it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple


class Cell(NamedTuple):
    """`size` sampled traces with one verdict, of which `n` have a decided label and `unsure` an undecided one.

    A label is a number from 0 to 1: Fail is 0 and Pass is 1. `total` is their sum. `spread` is the sum of
    y·(1 − y), which is 0 unless labels lie between, as scores and ties do. Where labelled answers may share a
    request, they say as much as 1 / `design_effect` as many independent ones.

    A label that is corrected for people's errors can lie outside 0 to 1, which makes `spread` negative. `shift` is
    the sum of how far each may move with the error rates, as a standard deviation.
    """

    verdict: str
    size: float
    n: float = 0
    total: float = 0
    unsure: float = 0
    spread: float = 0
    design_effect: float = 1
    shift: float = 0
    stratum: str = ""

    @property
    def asked(self) -> float:
        return self.n + self.unsure


Cells = Sequence[Cell]


def class_sizes(cells: Cells) -> dict[str, float]:
    sizes: dict[str, float] = defaultdict(float)
    for cell in cells:
        sizes[cell.verdict] += cell.size
    return sizes


def pooled_labels(verdict: str, size: float, weighted: Sequence[tuple[Cell, float]]) -> Cell:
    """Return one cell with the labels of several, each given with the weight of one of its labels.

    The labels keep their weights, and count as their effective number (Σw)² / Σw² (Kish, 1965).
    """
    n = total = unsure = spread = shift = squares = 0.0
    for cell, weight in weighted:
        n += weight * cell.n
        total += weight * cell.total
        unsure += weight * cell.unsure
        spread += weight * cell.spread
        shift += weight * cell.shift
        squares += weight * weight * cell.asked * cell.design_effect
    scale = (n + unsure) / squares if squares else 0
    return Cell(verdict, size, n * scale, total * scale, unsure * scale, spread * scale, shift=shift * scale)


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


def mean_moments(cell: Cell, prior: float, unknown_as: float) -> tuple[float, float, float]:
    """Return the mean, variance and third central moment of a cell's mean.

    They are those of a Bayesian bootstrap with `prior` imagined labels at 0 and as many at 1, which for Pass and Fail
    is a Beta distribution. The labels count as n − 2, because tiny cells understate their variance.
    """
    if not cell.asked:
        return unknown_as, 0, 0
    shrink = max(cell.asked - 2, 0.1) / cell.asked / cell.design_effect
    mass = shrink * cell.asked + 2 * prior
    mean = (shrink * (cell.total + unknown_as * cell.unsure) + prior) / mass
    variance = max(mean * (1 - mean) - shrink * cell.spread / mass, 0) / (mass + 1)
    concentration = mass
    if cell.spread > 0 and variance and not cell.shift:
        # Scores vary less than Pass and Fail do, and are less skewed.
        concentration = mean * (1 - mean) / variance - 1
    return mean, variance, 2 * variance * (1 - 2 * mean) / (concentration + 2)
