"""The audited estimator: a mean of human labels, post-stratified by the judge's verdict."""

import numpy as np

from judge_pipeline.stats.cells import Cell, Cells, beta_shapes, borrow, class_sizes, label_means
from judge_pipeline.stats.estimate import Floats
from judge_pipeline.stats.rate_distribution import RateDistribution, terms

JUDGES_WORD = {"pass": 1.0, "fail": 0.0}


def audited(cells: Cells, weight: float = 1.0, sampling_noise: bool = True) -> RateDistribution:
    """θ̂ = Σ s·a over cells, where s is a cell's share of the sample and a is its mean human label.

    Shares follow Dirichlet(size + weight/2) and each a follows `beta_shapes`. It assumes only that a cell's labels
    are a random sample of the cell. An undecided label, or a verdict with no labels, is taken as 0 for the lower
    bound and 1 for the upper. `weight` is the group's share in the figure being published. Without
    `sampling_noise`, the shares count as exact.
    """
    cells = borrow(cells)
    sizes = np.array([cell.size for cell in cells])
    low = _mixture(sizes + weight / 2, cell_moments(cells, weight, unknown_as=0))
    decided = all(cell.n and not cell.unsure for cell in cells)
    high = low if decided else _mixture(sizes + weight / 2, cell_moments(cells, weight, unknown_as=1))
    value = float(sizes @ point_means(cells) / sizes.sum())
    if not sampling_noise:
        # The last term is the noise in the shares.
        return RateDistribution(value, low[:-1], high[:-1])
    return RateDistribution(value, low, high)


def label_shares(cells: Cells) -> list[float]:
    """Return, for each cell, the share of the sample that one of its decided labels stands for in `audited`.

    A verdict's cells without a decided label hand their traces to those with one. A verdict without any is left over.
    """
    whole = class_sizes(cells)
    decided = class_sizes([cell for cell in cells if cell.n])
    n_sampled = sum(whole.values())
    shares = []
    for cell in cells:
        if cell.n and cell.size:
            size = cell.size * whole[cell.verdict] / decided[cell.verdict]
            shares.append(size / n_sampled / cell.n)
        else:
            shares.append(0.0)
    return shares


def point_means(cells: Cells) -> list[float]:
    """Where no label speaks for a cell, take the judge's word, or else the rate of the other cells."""
    means = list(zip(cells, label_means(cells), strict=True))
    known = [(cell, mean) for cell, mean in means if mean is not None]
    n = sum(cell.n for cell, _ in known)
    size = sum(cell.size for cell, _ in known)
    guess = cautious_guess(sum(cell.size * mean for cell, mean in known) / size, n) if size else 0.5
    return [JUDGES_WORD.get(cell.verdict, guess) if mean is None else mean for cell, mean in means]


def cautious_guess(rate: float, n: float) -> float:
    """A rate seen on n items, as a guess for others: never exactly 0 or 1."""
    return (rate * n + 0.5) / (n + 1)


def cell_moments(cells: Cells, weight: float, unknown_as: float) -> Floats:
    classes = class_sizes(cells)
    return terms(*(_moments(cell, cell.size / classes[cell.verdict], weight, unknown_as) for cell in cells))


def _moments(cell: Cell, share_of_class: float, weight: float, unknown_as: float) -> tuple[float, float, float]:
    if not cell.asked:
        return unknown_as, 0, 0
    above, below = beta_shapes(cell, share_of_class, weight, unknown_as)
    mean = above / (above + below)
    variance = mean * (1 - mean) / (above + below + 1)
    return mean, variance, 2 * variance * (1 - 2 * mean) / (above + below + 2)


def _mixture(sizes: Floats, moments: Floats) -> Floats:
    """Σ s·a as a term for each cell's a at its expected share, and one for the noise in the shares."""
    shares = sizes / sizes.sum()
    noise = share_noise(sizes, moments[:, 0], float((shares * (1 - shares)) @ moments[:, 1]))
    return np.concatenate([moments * shares[:, None] ** (1, 2, 3), noise])


def share_noise(sizes: Floats, means: Floats, variance_within: float = 0) -> Floats:
    """The term that Dirichlet(sizes) shares add to a mean of `means`."""
    mass = sizes.sum()
    gaps = means - sizes @ means / mass
    variance = (sizes @ gaps**2 / mass + variance_within) / (mass + 1)
    return terms((0, variance, 2 * (sizes @ gaps**3) / mass / ((mass + 1) * (mass + 2))))
