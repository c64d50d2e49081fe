"""The estimators that ours is shown beside. They decide nothing."""

from collections.abc import Mapping, Sequence
from math import comb

import numpy as np
from scipy.special import ndtri

from judge_pipeline.stats.estimate import Estimate, Floats, tails

DRAWS = 1000
# A model's labelled items, as (human passed, judge passed, weight, count).
Confusion = Sequence[tuple[bool, bool, float, int]]
# TPR and TNR as observed, and then in each resample.
Resampled = tuple[Floats, Floats]


def wilson(rate: float, n: float, confidence: float = 0.95) -> Estimate:
    """The score interval for a share (Wilson, 1927)."""
    z = float(ndtri(tails(confidence)[1]))
    centre = (rate + z**2 / (2 * n)) / (1 + z**2 / n)
    half = z * (rate * (1 - rate) / n + z**2 / (4 * n**2)) ** 0.5
    return Estimate.holding(rate, centre - half / (1 + z**2 / n), centre + half / (1 + z**2 / n))


def textbook_bootstrap(
    terms: Sequence[tuple[float, float, str]], rates: Mapping[str, Resampled | None], confidence: float = 0.95
) -> Estimate:
    """Σ coefficient × Rogan–Gladen(raw rate) over (coefficient, raw rate, model) terms, with a percentile bootstrap.

    Each model has one TPR and TNR. Only the labelled items are resampled, once for all terms, so a difference is
    paired. Resamples in which a class is missing or the judge is no better than chance are dropped.
    """
    total = np.zeros(DRAWS + 1)
    for coefficient, raw, model in terms:
        if (own := rates.get(model)) is None:
            return Estimate.undefined("a model has no labels")
        tpr, tnr = own
        total += coefficient * np.clip((raw + tnr - 1) / np.where(tpr + tnr > 1, tpr + tnr - 1, np.nan), 0, 1)
    if np.isnan(total[0]) or np.isnan(total[1:]).all():
        return Estimate.undefined("a model lacks a class of labels, or its judge is no better than chance")
    return Estimate.from_draws(total[0], total[1:], confidence, (-1, 1))


def resampled_rates(confusion: Confusion, rng: np.random.Generator) -> Resampled | None:
    if not confusion:
        return None
    human, judge, weights, counts = np.array(confusion, dtype=float).T
    masses = np.vstack([counts, rng.multinomial(int(counts.sum()), counts / counts.sum(), DRAWS)]) * weights
    passes = masses @ human
    fails = masses @ (1 - human)
    passes[passes == 0] = np.nan
    fails[fails == 0] = np.nan
    return masses @ (human * judge) / passes, masses @ ((1 - human) * (1 - judge)) / fails


def pass_at_k(n: int, correct: int, k: int) -> float:
    """The chance that k of a request's n samples hold a correct one (Chen and others, 2021)."""
    return 1 - comb(n - correct, k) / comb(n, k)


def newcombe(first: Estimate, second: Estimate) -> Estimate:
    """The difference of two independent shares, from their Wilson intervals (Newcombe, 1998)."""
    figures = np.array([(each.value, each.low, each.high) for each in (first, second)], dtype=float)
    if np.isnan(figures).any():
        return Estimate.undefined(str(first.reason or second.reason))
    (one, one_low, one_high), (other, other_low, other_high) = figures
    down = np.hypot(one - one_low, other_high - other)
    up = np.hypot(one_high - one, other - other_low)
    return Estimate.holding(one - other, one - other - down, one - other + up, (-1, 1))
