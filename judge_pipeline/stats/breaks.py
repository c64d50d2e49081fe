"""Find the week from which a difference between two policies is clearly lower than it was before."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from judge_pipeline.stats.estimate import Floats

# The chance of a false alarm in one test. Each week tests every earlier week as the start of a fall, so they are small.
ALARM_FOR_THE_LATEST_WEEK = 0.002
ALARM_FOR_OTHERS = 0.0005


class WeeklyDifference(NamedTuple):
    """One week's difference, its variance, and the week's traffic."""

    value: float
    variance: float
    weight: float


class Fall(NamedTuple):
    """`start` is the index of the first low week. `z` is the drop in standard errors."""

    start: int
    drop: float
    z: float


def fall_in_labels(weeks: Sequence[WeeklyDifference]) -> Fall | None:
    """The clearest fall in the corrected differences, if there is a clear one."""
    table = np.array(weeks)
    falls = [_fall(table, start, least_variance=0) for start in range(1, len(weeks))]
    alarms = [ALARM_FOR_THE_LATEST_WEEK if fall.start == len(weeks) - 1 else ALARM_FOR_OTHERS for fall in falls]
    clear = [fall for fall, alarm in zip(falls, alarms, strict=True) if fall.z > -ndtri(alarm)]
    return max(clear, key=lambda fall: fall.z, default=None)


def fall_in_verdicts(weeks: Sequence[WeeklyDifference], least_drop: float) -> Fall | None:
    """The same in the judge's raw differences, which rest on far more traces and so show a fall sooner.

    They are so precise that ordinary movement from week to week would stand out. So no week counts as surer than the
    weeks are alike, and a drop below `least_drop` does not count.
    """
    table = np.array(weeks)
    falls = [_fall(table, start, _scatter(table[:, 0], start)) for start in range(1, len(weeks))]
    clear = [fall for fall in falls if fall.z > -ndtri(ALARM_FOR_OTHERS) and fall.drop >= least_drop]
    return max(clear, key=lambda fall: fall.z, default=None)


def _scatter(values: Floats, start: int) -> float:
    """The variance of the values around the mean of their own side of `start`."""
    squares = sum(len(part) * part.var() for part in (values[:start], values[start:]))
    return float(squares / max(len(values) - 2, 1))


def _fall(weeks: Floats, start: int, least_variance: float) -> Fall:
    before, before_variance = _mean(weeks[:start], least_variance)
    after, after_variance = _mean(weeks[start:], least_variance)
    error = max(before_variance + after_variance, 1e-12) ** 0.5
    return Fall(start, before - after, (before - after) / error)


def _mean(weeks: Floats, least_variance: float) -> tuple[float, float]:
    values, variances, weights = weeks.T
    shares = weights / weights.sum()
    return float(shares @ values), float(shares**2 @ np.maximum(variances, least_variance))
