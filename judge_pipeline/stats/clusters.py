"""The noise that comes from assigning whole units, such as customers, to a policy."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, stdtrit

from judge_pipeline.stats.estimate import Floats, tails

# No rate has a larger variance.
LARGEST_VARIANCE = 0.25


class Influences(NamedTuple):
    """For each sampled trace behind a rate: its unit, its share of the traffic, and how far it moves the rate.

    It does so through its verdict and, where it has one, through its label.
    """

    units: NDArray[np.uint64]
    shares: Floats
    by_verdict: Floats
    by_label: Floats

    def weighted(self, weight: float) -> "Influences":
        return Influences(self.units, self.shares * weight, self.by_verdict * weight, self.by_label * weight)


def variance_between_units(weeks: Sequence[Influences], confidence: float = 0.95) -> float:
    """What the units add to the variance of a rate that took its traces as independent.

    It is the cluster-robust variance (Bell and McCaffrey, 2002) less the independent one. A unit that stays for many
    weeks is one unit, so more weeks do not shrink it. With few units the variance is itself unsure, and is raised
    as Student's t is above the normal.
    """
    units = np.concatenate([week.units for week in weeks])
    shares = np.concatenate([week.shares for week in weeks])
    by_verdict = np.concatenate([week.by_verdict for week in weeks])
    by_label = np.concatenate([week.by_label for week in weeks])
    unit_of = np.unique(units, return_inverse=True)[1]
    unit_shares = np.bincount(unit_of, shares) / shares.sum()
    freedom = 1 / (unit_shares**2).sum() - 1
    if freedom < 0.5:
        return LARGEST_VARIANCE

    def clustered(influence: Floats) -> float:
        return float((np.bincount(unit_of, influence) ** 2 / (1 - unit_shares)).sum())

    influence = by_verdict + by_label
    # The few labels can hide by chance what the many verdicts show.
    between = max(clustered(influence) - influence @ influence, clustered(by_verdict) - by_verdict @ by_verdict, 0)
    upper = tails(confidence)[1]
    caution = (stdtrit(freedom, upper) / ndtri(upper)) ** 2 - 1
    return float(min(between + caution * (between + influence @ influence), LARGEST_VARIANCE))
