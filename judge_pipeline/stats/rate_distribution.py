"""What is known about a rate, in a form that can be weighted, added and subtracted."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from judge_pipeline.stats.estimate import Estimate, Floats, tails

# The grid on which a sum's distribution is found, in standard deviations.
POINTS, REACH = 1024, 12
STEP = 2 * REACH / POINTS
EDGES = (np.arange(POINTS) + 0.5) * STEP - REACH
FREQUENCIES = 2 * np.pi * np.fft.rfftfreq(POINTS, STEP)
# A term with less than this share of a sum's variance is small. From so many of them on, they are taken as one.
SMALL_SHARE, MANY_TERMS = 0.005, 100


def terms(*moments: tuple[float, float, float]) -> Floats:
    """Independent terms of a sum, each as its mean, variance and third central moment."""
    return np.array(moments, dtype=float).reshape(-1, 3)


def quantiles(parts: Floats, shares: Floats | float) -> Floats:
    """Quantiles of a sum of independent terms, each taken as the shifted gamma with its three moments.

    The skew matters: near a rate of 1, a symmetric interval misses on the low side. Multiplying the terms'
    characteristic functions gives the sum's distribution without the noise or the time of random draws.
    """
    mean, variance, _ = parts.sum(axis=0)
    if variance < 1e-18:
        return np.full(np.shape(shares), mean)
    _, variances, thirds = _with_small_joined(parts[parts[:, 1] > variance * 1e-9], variance).T
    scales = thirds / (2 * variances * variance**0.5)
    scales = np.copysign(np.maximum(abs(scales), 1e-4), scales)
    shapes = variances / variance / scales**2
    turns = scales[:, None] * FREQUENCIES
    # A blur of one step keeps a sharp peak from ringing.
    size = -shapes @ np.log1p(turns**2) / 2 - (FREQUENCIES * STEP) ** 2 / 2
    phase = shapes @ (np.arctan(turns) - turns) + FREQUENCIES * REACH
    below = np.maximum.accumulate(np.fft.irfft(np.exp(size - 1j * phase), POINTS).cumsum())
    return np.asarray(mean + variance**0.5 * np.interp(shares, below, EDGES))


def _with_small_joined(parts: Floats, variance: float) -> Floats:
    """Years of weeks make thousands of terms. The sum of the small ones is close to normal, and its moments add up."""
    is_small = parts[:, 1] < SMALL_SHARE * variance
    if is_small.sum() < MANY_TERMS:
        return parts
    return np.vstack([parts[~is_small], parts[is_small].sum(axis=0)])


@dataclass(frozen=True)
class RateDistribution:
    """A point value, and the sums of terms whose distributions give the lower and the upper bound.

    The two differ where an outcome is unknown: `low` takes it at its worst and `high` at its best. A part that
    moments describe badly, such as a ratio, is kept as `draws` and added to both. `shift` is the standard
    deviation of an error that all rates have in common, so it adds up over weeks and cancels in a difference.
    """

    value: float = 0.0
    low: Floats = field(default_factory=terms)
    high: Floats = field(default_factory=terms)
    draws: Floats | None = None
    shift: float = 0.0

    @classmethod
    def unknown(cls, guess: float) -> "RateDistribution":
        return cls(guess, terms((0, 0, 0)), terms((1, 0, 0)))

    def __add__(self, other: "RateDistribution") -> "RateDistribution":
        drawn = [each for each in (self.draws, other.draws) if each is not None]
        low, high = np.concatenate([self.low, other.low]), np.concatenate([self.high, other.high])
        draws = np.sum(drawn, axis=0) if drawn else None
        return RateDistribution(self.value + other.value, low, high, draws, self.shift + other.shift)

    def __mul__(self, factor: float) -> "RateDistribution":
        low, high = (self.low, self.high) if factor >= 0 else (self.high, self.low)
        powers = np.array([factor, factor**2, factor**3])
        draws = None if self.draws is None else self.draws * factor
        return RateDistribution(self.value * factor, low * powers, high * powers, draws, self.shift * factor)

    def __sub__(self, other: "RateDistribution") -> "RateDistribution":
        return self + other * -1

    @cached_property
    def variance(self) -> float:
        drawn = 0 if self.draws is None else self.draws.var()
        return float((self.low[:, 1].sum() + self.high[:, 1].sum()) / 2 + drawn + self.shift**2)

    @classmethod
    def noise(cls, variance: float, value: float = 0.0) -> "RateDistribution":
        """A value with normal noise around it."""
        return cls(value, terms((value, variance, 0)), terms((value, variance, 0)))

    @property
    def floor(self) -> float:
        """The width that unknown outcomes leave when all noise is gone."""
        return float(self.high[:, 0].sum() - self.low[:, 0].sum())

    def limits(self, confidence: float) -> tuple[float, float]:
        """The bounds before they are clipped."""
        below, above = tails(confidence)
        return self._quantile(self.with_shift(self.low), below), self._quantile(self.with_shift(self.high), above)

    def with_shift(self, parts: Floats) -> Floats:
        """Return the terms of one bound, with the common error as one more."""
        return np.concatenate([parts, terms((0, self.shift**2, 0))])

    def _quantile(self, parts: Floats, share: float) -> float:
        if self.draws is None:
            return float(quantiles(parts, share))
        # The draws come in random order, so evenly spaced quantiles of the rest pair with them independently.
        evenly = (np.arange(len(self.draws)) + 0.5) / len(self.draws)
        return float(np.quantile(self.draws + quantiles(parts, evenly), share))

    def sample(self, n: int, rng: np.random.Generator) -> Floats:
        """Draws, in each of which what is unknown falls all one way."""
        low = quantiles(self.with_shift(self.low), rng.random(n))
        high = quantiles(self.with_shift(self.high), rng.random(n))
        return np.where(rng.random(n) < 0.5, low, high) + (0 if self.draws is None else rng.choice(self.draws, n))

    def estimate(self, confidence: float = 0.95, bounds: tuple[float, float] = (0, 1)) -> Estimate:
        return Estimate.holding(self.value, *self.limits(confidence), bounds)
