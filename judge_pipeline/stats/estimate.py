"""A number with its interval, or the reason why there is none."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv

Floats = NDArray[np.float64]
DRAWS = 3000


@dataclass(frozen=True)
class Estimate:
    value: float | None
    low: float | None
    high: float | None
    reason: str | None = None

    @classmethod
    def undefined(cls, reason: str) -> "Estimate":
        return cls(None, None, None, reason)

    @classmethod
    def holding(cls, value: float, low: float, high: float, bounds: tuple[float, float] = (0, 1)) -> "Estimate":
        """Stretch the interval to hold the value, and keep all three within what is possible."""

        def clipped(number: float) -> float:
            return float(min(max(number, bounds[0]), bounds[1]))

        return cls(clipped(value), clipped(min(low, value)), clipped(max(high, value)))

    @classmethod
    def from_draws(
        cls, value: float, draws: Floats, confidence: float, bounds: tuple[float, float] = (0, 1)
    ) -> "Estimate":
        low, high = np.quantile(draws[np.isfinite(draws)], tails(confidence))
        return cls.holding(value, low, high, bounds)

    def holds(self, truth: float) -> bool:
        return self.low is not None and self.high is not None and self.low <= truth <= self.high

    @property
    def width(self) -> float | None:
        return None if self.low is None or self.high is None else self.high - self.low


def tails(confidence: float) -> tuple[float, float]:
    return (1 - confidence) / 2, (1 + confidence) / 2


def proportion(successes: float, n: float, confidence: float = 0.95) -> Estimate:
    """A share with its Jeffreys interval (Brown, Cai and DasGupta, 2001). Undefined for n = 0."""
    if not n:
        return Estimate.undefined("no items")
    low, high = betaincinv(successes + 0.5, n - successes + 0.5, tails(confidence))
    return Estimate.holding(successes / n, low, high)
