"""Find the week from which a difference between two policies is clearly lower than it was before."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from judge_pipeline.stats.estimate import Floats

Flags = NDArray[np.bool_]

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
    if len(weeks) < 2:
        return None
    drops, zs = _falls(np.array(weeks), least_variances=np.zeros(len(weeks) - 1))
    alarms = np.full(len(zs), ALARM_FOR_OTHERS)
    alarms[-1] = ALARM_FOR_THE_LATEST_WEEK
    return _clearest(drops, zs, zs > -ndtri(alarms))


def fall_in_verdicts(weeks: Sequence[WeeklyDifference], least_drop: float) -> Fall | None:
    """The same in the judge's raw differences, which rest on far more traces and so show a fall sooner.

    They are so precise that ordinary movement from week to week would stand out. So no week counts as surer than the
    weeks are alike, and a drop below `least_drop` does not count.
    """
    if len(weeks) < 2:
        return None
    table = np.array(weeks)
    drops, zs = _falls(table, _scatters(table[:, 0]))
    return _clearest(drops, zs, (zs > -ndtri(ALARM_FOR_OTHERS)) & (drops >= least_drop))


def _sides(n_weeks: int) -> tuple[Flags, Flags]:
    """Return which weeks lie before a fall, and which in it. There is a row for each start from the second week on."""
    is_before = np.tri(n_weeks - 1, n_weeks, dtype=np.bool_)
    return is_before, ~is_before


def _scatters(values: Floats) -> Floats:
    """For each start, the variance of the values around the mean of their own side of it."""
    squares = np.zeros(len(values) - 1)
    for side in _sides(len(values)):
        means = side @ values / side.sum(axis=1)
        squares += (side * (values - means[:, None]) ** 2).sum(axis=1)
    return squares / max(len(values) - 2, 1)


def _falls(weeks: Floats, least_variances: Floats) -> tuple[Floats, Floats]:
    """For each start, the drop in the weighted mean, and that drop in standard errors."""
    values, variances, weights = weeks.T
    before, after = (side * weights / (side @ weights)[:, None] for side in _sides(len(weeks)))
    drops = (before - after) @ values
    noise = ((before + after) ** 2 * np.maximum(variances, least_variances[:, None])).sum(axis=1)
    return drops, drops / np.maximum(noise, 1e-12) ** 0.5


def _clearest(drops: Floats, zs: Floats, is_clear: Flags) -> Fall | None:
    if not is_clear.any():
        return None
    place = int(np.argmax(np.where(is_clear, zs, -np.inf)))
    return Fall(place + 1, float(drops[place]), float(zs[place]))
