"""The one estimator behind every corrected figure: a mean over parts of the traffic, each weighted by its size."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from judge_pipeline.stats.accuracy import Calibration
from judge_pipeline.stats.audited import audited_sum, cautious_guess
from judge_pipeline.stats.carried import Allowance, Verdicts, carried
from judge_pipeline.stats.cells import Cells, class_sizes
from judge_pipeline.stats.rate_distribution import RateDistribution

DEFAULT_ALLOWANCE = Allowance()


class RawTotals(NamedTuple):
    """Some traffic that the judge scored, and the sum of its values from 0 to 1 over that traffic."""

    total: float
    scored: float


class TrafficPart(NamedTuple):
    """A part rests on its own labels if `is_audited`, else on `calibration`. With neither, its mean is unknown."""

    traffic: float
    cells: Cells
    is_audited: bool = True
    calibration: Calibration | None = None
    # The calibration's age in weeks.
    age: float = 1
    # For scores and pairs, whose cells do not show the judge's values.
    raw: RawTotals | None = None

    @classmethod
    def unknown(cls, traffic: float) -> "TrafficPart":
        """Return a part of which not even verdicts are known."""
        return cls(traffic, [], is_audited=False)

    @property
    def is_known(self) -> bool:
        return self.is_audited or self.calibration is not None

    def raw_totals(self) -> RawTotals:
        if self.raw is not None:
            return self.raw
        if not self.cells:
            return RawTotals(0, 0)
        sizes = class_sizes(self.cells)
        weight = self.traffic / sum(sizes.values())
        return RawTotals(weight * sizes["pass"], weight * (sizes["pass"] + sizes["fail"]))


def corrected_mean(
    parts: Sequence[TrafficPart],
    weight: float = 1.0,
    *,
    rng: np.random.Generator | None = None,
    allowance: Allowance = DEFAULT_ALLOWANCE,
    sampling_noise: bool = True,
) -> RateDistribution:
    """Estimate the mean value, from 0 to 1, that people would give all the traffic of these parts.

    It is Σ share × mean over the parts. An audited part's mean is `audited_sum`, and a calibrated one's is `carried`,
    which needs `rng` and `allowance`. The rest, with the unscored traces of a carried part, is unknown: it counts as
    0 for the lower bound and 1 for the upper. The point value takes it to differ from the known traffic as much as
    the judge says it does, or to be ½ where nothing is known.

    `weight` is this mean's own share in a larger figure, such as a mean over weeks. Without `sampling_noise` the
    cells' sizes count as exact, for a caller that adds the noise of sampling whole requests itself.
    """
    traffic = sum(part.traffic for part in parts)
    known_share = 0.0
    n_sampled = 0.0
    with_labels = []
    to_carry = []
    for part in parts:
        share = part.traffic / traffic
        sizes = class_sizes(part.cells)
        if part.is_audited:
            with_labels.append((share, part.cells))
        elif part.calibration is not None:
            share *= (sizes["pass"] + sizes["fail"]) / sum(sizes.values())
            to_carry.append(Verdicts(share, sizes["pass"], sizes["fail"], part.calibration, part.age))
        else:
            continue
        known_share += share
        n_sampled += sum(sizes.values())
    mean = audited_sum(with_labels, weight, sampling_noise)
    if to_carry:
        if rng is None:
            raise ValueError("a part with a calibration needs rng")
        mean += carried(to_carry, allowance, rng)
    if known_share < 1 - 1e-9:
        guess = cautious_guess(mean.value / known_share, n_sampled) if known_share else 0.5
        mean += RateDistribution.unknown(_clipped(guess + _raw_gap(parts))) * (1 - known_share)
    return mean


def raw_mean(parts: Sequence[TrafficPart]) -> float | None:
    """Return the judge's mean value over the traffic that it scored, if there is any."""
    totals = [part.raw_totals() for part in parts]
    scored = sum(each.scored for each in totals)
    return sum(each.total for each in totals) / scored if scored else None


def _raw_gap(parts: Sequence[TrafficPart]) -> float:
    """Return how much higher the judge puts the unknown traffic than the known. It moves the guess, and no bound."""
    known = raw_mean([part for part in parts if part.is_known])
    unknown = raw_mean([part for part in parts if not part.is_known])
    return 0 if known is None or unknown is None else unknown - known


def _clipped(value: float) -> float:
    return min(max(value, 0), 1)
