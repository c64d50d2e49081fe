"""Ranks and preferences: rank correlation, length control and Bradley–Terry strengths."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.sparse.csgraph import connected_components

from judge_pipeline.stats.estimate import Estimate, Floats
from judge_pipeline.stats.rate_distribution import RateDistribution

RESAMPLES = 1000
# A model that never lost would have no finite strength.
SUREST_WIN = 0.995


def spearman(
    first: Sequence[float], second: Sequence[float], rng: np.random.Generator, confidence: float = 0.95
) -> Estimate:
    """The correlation of mid-ranks, with a Bayesian bootstrap. Undefined when either side has one value only."""
    pairs, counts = np.unique(np.column_stack([first, second]), axis=0, return_counts=True)
    if len(first) < 3 or min(len(set(first)), len(set(second))) < 2:
        return Estimate.undefined("there are too few items, or one side gave them all one answer")
    weights = np.vstack([counts / counts.sum(), rng.dirichlet(counts, RESAMPLES)])
    ranks = []
    for side in pairs.T:
        values, places = np.unique(side, return_inverse=True)
        shares = weights @ (places[:, None] == np.arange(len(values)))
        ranks.append((shares.cumsum(axis=1) - shares / 2)[:, places] - 0.5)
    covariance = (weights * (ranks[0] * ranks[1])).sum(axis=1)
    first_variance = (weights * ranks[0] ** 2).sum(axis=1)
    second_variance = (weights * ranks[1] ** 2).sum(axis=1)
    correlations = covariance / np.sqrt(first_variance * second_variance)
    return Estimate.from_draws(correlations[0], correlations[1:], confidence, (-1, 1))


def length_slope(gaps: Floats, outcomes: Floats, groups: Sequence[str]) -> RateDistribution | None:
    """How people's preference for A moves with its lead in length, within pairs of models.

    Least squares with a robust variance (White, 1980). None where the lengths do not vary enough to tell.
    """
    names, places = np.unique(groups, return_inverse=True)

    def centred(values: Floats) -> Floats:
        means = np.bincount(places, values) / np.bincount(places)
        return np.asarray(values - means[places])

    x = centred(gaps)
    y = centred(outcomes)
    freedom = len(x) - len(names) - 1
    if freedom < 10 or x @ x < 1e-9:
        return None
    slope = float(x @ y / (x @ x))
    variance = float(x**2 @ (y - slope * x) ** 2 / (x @ x) ** 2) * len(x) / freedom
    return RateDistribution.noise(variance, slope)


def bradley_terry(
    win_rates: Mapping[tuple[str, str], tuple[float, RateDistribution]],
    rng: np.random.Generator,
    confidence: float = 0.95,
) -> dict[str, tuple[Estimate, Estimate]] | None:
    """Each model's strength in log-odds around 0, and its rank, from each pair's number of games and win rate.

    Fitted by minorization (Hunter, 2004) to draws of the corrected win rates. None if the models are not all linked.
    """
    models = sorted({model for pair in win_rates for model in pair})
    games = np.zeros((len(models), len(models)))
    wins = np.zeros((RESAMPLES + 1, len(models)))
    for pair, (n, distribution) in win_rates.items():
        one, other = map(models.index, pair)
        rates = np.clip([distribution.value, *distribution.sample(RESAMPLES, rng)], 1 - SUREST_WIN, SUREST_WIN)
        games[[one, other], [other, one]] += n
        wins[:, one] += n * rates
        wins[:, other] += n * (1 - rates)
    if connected_components(games)[0] > 1:
        return None
    strengths = np.zeros_like(wins)
    for _ in range(1000):
        power = np.exp(strengths)
        fitted = np.log(wins / (games / (power[:, :, None] + power[:, None, :])).sum(axis=2))
        before = strengths
        strengths = fitted - fitted.mean(axis=1, keepdims=True)
        if abs(strengths - before).max() < 1e-6:
            break
    ranks = 1.0 + (strengths[:, None, :] > strengths[:, :, None]).sum(axis=2)
    wide = (-np.inf, np.inf)
    return {
        model: (
            Estimate.from_draws(strengths[0, place], strengths[1:, place], confidence, wide),
            Estimate.from_draws(ranks[0, place], ranks[1:, place], confidence, wide),
        )
        for place, model in enumerate(models)
    }
