"""Shares and differences on items that stand for unequal amounts of traffic."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from judge_pipeline.stats.estimate import DRAWS, Estimate, Floats

Weighted = Sequence[tuple[float, float]]


def typical_weight(weights: Sequence[float]) -> float:
    """That of the item which stands for a random unit of traffic."""
    return float(np.average(weights, weights=weights))


def mean_draws(
    items: Weighted, possible: Sequence[float], rng: np.random.Generator, unseen_weight: float = 0
) -> tuple[float, Floats]:
    """The mean of (value, weight) items, and draws from its Bayesian bootstrap (Rubin, 1981).

    Each `possible` value gets half an imagined item, so that an outcome that was not seen is not ruled out. It has
    the items' typical weight, as the unseen cases lie mostly where labels are sparse. That for the last value has
    `unseen_weight`, if that is more.
    """
    counts = Counter(items)
    (values, weights), n = np.array(list(counts)).T, np.array(list(counts.values()))
    imagined = [typical_weight([weight for _, weight in items])] * len(possible)
    imagined[-1] = max(imagined[-1], unseen_weight)
    masses = rng.gamma([*n, *[0.5] * len(possible)], size=(DRAWS, len(n) + len(possible)))
    masses *= [*weights, *imagined]
    return float(np.average(values, weights=n * weights)), masses @ [*values, *possible] / masses.sum(axis=1)


def weighted_mean(
    items: Weighted, possible: Sequence[float], rng: np.random.Generator, confidence: float = 0.95
) -> Estimate:
    if not items:
        return Estimate.undefined("no items")
    return Estimate.from_draws(*mean_draws(items, possible, rng), confidence, (min(possible), max(possible)))


def share_gap(
    some: Weighted, others: Weighted, rng: np.random.Generator, confidence: float = 0.95, weight_of_a_one: float = 0
) -> Estimate:
    """The share of 1s among `some`, minus that among `others`.

    Where 1s are rare and heavy, a side may have none by chance. `weight_of_a_one` says what one would have weighed.
    """
    if not some or not others:
        return Estimate.undefined("one side has no items")
    first, first_draws = mean_draws(some, (0, 1), rng, weight_of_a_one)
    second, second_draws = mean_draws(others, (0, 1), rng, weight_of_a_one)
    return Estimate.from_draws(first - second, first_draws - second_draws, confidence, (-1, 1))
