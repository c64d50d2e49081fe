"""The audited estimator: a mean of human labels, post-stratified by the judge's verdict."""

from collections.abc import Sequence

import numpy as np

from judge_pipeline.stats.cells import Cells, borrow, class_sizes, label_means, mean_moments
from judge_pipeline.stats.estimate import Floats
from judge_pipeline.stats.rate_distribution import RateDistribution, terms
from judge_pipeline.stats.thin_cells import Piece, with_thin_pooled

JUDGES_WORD = {"pass": 1.0, "fail": 0.0}


def audited(cells: Cells, weight: float = 1.0) -> RateDistribution:
    """Estimate the mean of one group."""
    return audited_sum([(1.0, cells)], weight)


def audited_sum(
    groups: Sequence[tuple[float, Cells]], weight: float = 1.0, sampling_noise: bool = True
) -> RateDistribution:
    """Σ share × θ̂ over groups, with θ̂ = Σ s·a: s is a cell's share of its group's sample and a its mean label.

    Shares follow a Dirichlet distribution and each a has `mean_moments`. It assumes only that a cell's labels are a
    random sample of the cell. An undecided label, or a verdict with no labels, is taken as 0 for the lower bound and 1
    for the upper. `weight` is the sum's share in the figure being published. Without `sampling_noise`, the cells'
    shares count as exact.
    """
    value = shift = 0.0
    pieces: list[Piece] = []
    low_noise, high_noise = [], []
    for share, given in groups:
        cells = borrow(given)
        sizes = np.array([cell.size for cell in cells])
        value += share * float(sizes @ point_means(cells) / sizes.sum())
        shift += share * sum(cell.size * cell.shift / cell.n for cell in cells if cell.n) / sizes.sum()
        masses = sizes + share * weight / 2
        own = _pieces(cells, share * masses / masses.sum(), share * weight)
        pieces += own
        if sampling_noise:
            powers = share ** np.arange(1, 4)
            low_noise.append(_noise_in_shares(own, masses, 0) * powers)
            high_noise.append(low_noise[-1] if _are_decided(own) else _noise_in_shares(own, masses, 1) * powers)
    pooled = with_thin_pooled(pieces)
    low = np.concatenate([_weighted_moments(pooled, 0), *low_noise])
    high = low if _are_decided(pieces) else np.concatenate([_weighted_moments(pooled, 1), *high_noise])
    return RateDistribution(value, low, high, shift=float(shift))


def _pieces(cells: Cells, shares: Floats, weight: float) -> list[Piece]:
    """A verdict's cells share Jeffreys' prior of ½, scaled by the group's weight so that priors do not pile up."""
    classes = class_sizes(cells)
    priors = [cell.size / classes[cell.verdict] * weight / 2 for cell in cells]
    return [Piece(*each) for each in zip(cells, shares.tolist(), priors, strict=True)]


def _are_decided(pieces: Sequence[Piece]) -> bool:
    return all(piece.cell.n and not piece.cell.unsure for piece in pieces)


def _moments(pieces: Sequence[Piece], unknown_as: float) -> Floats:
    return terms(*(mean_moments(piece.cell, piece.prior, unknown_as) for piece in pieces))


def _weighted_moments(pieces: Sequence[Piece], unknown_as: float) -> Floats:
    shares = np.array([piece.share for piece in pieces])
    return np.asarray(_moments(pieces, unknown_as) * shares[:, None] ** (1, 2, 3))


def _noise_in_shares(pieces: Sequence[Piece], masses: Floats, unknown_as: float) -> Floats:
    moments = _moments(pieces, unknown_as)
    shares = masses / masses.sum()
    return share_noise(masses, moments[:, 0], float((shares * (1 - shares)) @ moments[:, 1]))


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
    return (min(max(rate, 0), 1) * n + 0.5) / (n + 1)


def share_noise(sizes: Floats, means: Floats, variance_within: float = 0) -> Floats:
    """The term that Dirichlet(sizes) shares add to a mean of `means`."""
    mass = sizes.sum()
    gaps = means - sizes @ means / mass
    variance = (sizes @ gaps**2 / mass + variance_within) / (mass + 1)
    return terms((0, variance, 2 * (sizes @ gaps**3) / mass / ((mass + 1) * (mass + 2))))
