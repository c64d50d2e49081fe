"""Bounds that stay valid when people look at an experiment every week."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
from scipy.special import ndtr

from judge_pipeline.stats.estimate import Estimate, Floats
from judge_pipeline.stats.rate_distribution import RateDistribution

Decision = Literal["non_inferior", "inferior", "inconclusive"]
# Half of the error is spent by this look, and the rest never runs out.
HALF_SPENT = 3
GRID = 240
# The boundaries that are tried, in standard deviations.
BOUNDARIES = np.linspace(6, -1, 141)


@dataclass(frozen=True, eq=False)
class Paths:
    """Where the running sums lie that have crossed no boundary so far. `z` is the last boundary."""

    n_looks: int
    variance: float
    z: float
    positions: Floats
    masses: Floats


AT_THE_START = Paths(0, 0, 0, np.zeros(1), np.ones(1))


def confidence_at_look(variances: Sequence[float], confidence: float = 0.95) -> float:
    """The level for the interval of a running sum, after the last of the independent terms with these variances.

    With it, the chance that the lower bound is ever above the truth, at any look however many follow, is at most
    1 − confidence; and likewise the upper. By look t the share t / (t + 3) of that error is spent (Lan and DeMets,
    1983). The boundary comes from carrying forward the density of the paths that have not crossed it (Armitage,
    McPherson and Rowe, 1969).
    """
    paths = AT_THE_START
    # Only their ratios count, and two figures of those. So this week's series begins as last week's did.
    unit = next((variance for variance in variances if variance > 0), 1)
    for variance in variances:
        paths = _after_look(paths, float(f"{variance / unit:.2g}"), confidence)
    return max(confidence, float(2 * ndtr(paths.z) - 1))


# An experiment's weeks, and the forecasts for it, ask for many series that begin alike.
@lru_cache(maxsize=4096)
def _after_look(paths: Paths, variance: float, confidence: float) -> Paths:
    look = paths.n_looks + 1
    # A step finer than the grid cannot be integrated. A larger one only widens the bounds.
    step = max(variance, paths.variance / 200, 1e-300)
    total = paths.variance + step
    spend = (1 - confidence) * (look / (look + HALF_SPENT) - (look - 1) / (look - 1 + HALF_SPENT))
    crossing = ndtr((paths.positions - BOUNDARIES[:, None] * total**0.5) / step**0.5) @ paths.masses
    z = float(np.interp(np.log(spend), np.log(np.maximum(crossing, 1e-300)), BOUNDARIES))
    edges = np.linspace(-5, z, GRID + 1) * total**0.5
    masses = np.diff(ndtr((edges[:, None] - paths.positions) / step**0.5) @ paths.masses)
    return Paths(look, total, z, (edges[1:] + edges[:-1]) / 2, masses)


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
