"""Bounds that stay valid when people look at an experiment every week."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from scipy.special import ndtr

from judge_pipeline.stats.estimate import Estimate
from judge_pipeline.stats.rate_distribution import RateDistribution

Decision = Literal["non_inferior", "inferior", "inconclusive"]
# Half of the error is spent by this look, and the rest never runs out.
HALF_SPENT = 3
GRID = 240


def confidence_at_look(variances: Sequence[float], confidence: float = 0.95) -> float:
    """The level for the interval of a running sum, after the last of the independent terms with these variances.

    With it, the chance that the lower bound is ever above the truth, at any look however many follow, is at most
    1 − confidence; and likewise the upper. By look t the share t / (t + 3) of that error is spent (Lan and DeMets,
    1983). The boundary comes from carrying forward the density of the paths that have not crossed it (Armitage,
    McPherson and Rowe, 1969).
    """
    positions = np.zeros(1)
    masses = np.ones(1)
    total = 0.0
    z = 0.0
    candidates = np.linspace(6, -1, 141)
    for look, variance in enumerate(variances, start=1):
        # A step finer than the grid cannot be integrated. A larger one only widens the bounds.
        step = max(variance, total / 200, 1e-300)
        total += step
        spend = (1 - confidence) * (look / (look + HALF_SPENT) - (look - 1) / (look - 1 + HALF_SPENT))
        crossing = ndtr((positions - candidates[:, None] * total**0.5) / step**0.5) @ masses
        z = float(np.interp(np.log(spend), np.log(np.maximum(crossing, 1e-300)), candidates))
        edges = np.linspace(-5, z, GRID + 1) * total**0.5
        masses = np.diff(ndtr((edges[:, None] - positions) / step**0.5) @ masses)
        positions = (edges[1:] + edges[:-1]) / 2
    return max(confidence, float(2 * ndtr(z) - 1))


def accumulate(
    steps: Sequence[RateDistribution], confidence: float = 0.95, whole: RateDistribution | None = None
) -> Estimate:
    """A difference that is the sum of its weeks' weighted differences, with bounds for the latest look.

    Where the difference is known otherwise than as that sum, it is given as `whole`.
    """
    level = confidence_at_look([step.variance for step in steps], confidence)
    return (whole or sum(steps, RateDistribution())).estimate(level, (-1, 1))


def decide(delta: Estimate, margin: float) -> Decision:
    if delta.low is not None and delta.low > -margin:
        return "non_inferior"
    return "inferior" if delta.high is not None and delta.high < -margin else "inconclusive"
