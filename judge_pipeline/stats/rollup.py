"""One rate for several groups of traffic, each weighted by its true size."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from judge_pipeline.stats.accuracy import Calibration
from judge_pipeline.stats.audited import audited, cautious_guess
from judge_pipeline.stats.carried import Allowance, Verdicts, carried
from judge_pipeline.stats.cells import Cells, class_sizes
from judge_pipeline.stats.rate_distribution import RateDistribution

DEFAULT_ALLOWANCE = Allowance()


class TrafficPart(NamedTuple):
    """A group rests on its own labels if `is_audited`, else on `calibration`. With neither, its rate is unknown."""

    traffic: float
    cells: Cells
    is_audited: bool = True
    calibration: Calibration | None = None
    # The calibration's age in weeks.
    age: float = 1


def rollup(
    groups: Sequence[TrafficPart],
    rng: np.random.Generator,
    allowance: Allowance = DEFAULT_ALLOWANCE,
    weight: float = 1.0,
) -> RateDistribution:
    """The traffic-weighted rate. What is unknown, unscored traces of a carried group too, widens it by its share.

    `weight` is this rate's own share in a larger figure, such as a mean over weeks.
    """
    traffic = sum(group.traffic for group in groups)
    distribution, known, n, verdicts = RateDistribution(), 0.0, 0.0, []
    for group in groups:
        share, sizes = group.traffic / traffic, class_sizes(group.cells)
        if group.is_audited:
            distribution += audited(group.cells, share * weight) * share
        elif group.calibration is not None:
            share *= (sizes["pass"] + sizes["fail"]) / sum(sizes.values())
            verdicts.append(Verdicts(share, sizes["pass"], sizes["fail"], group.calibration, group.age))
        else:
            continue
        known += share
        n += sum(sizes.values())
    if verdicts:
        distribution += carried(verdicts, allowance, rng)
    if known < 1 - 1e-9:
        guess = cautious_guess(min(max(distribution.value / known, 0), 1), n) if known else 0.5
        distribution += RateDistribution.unknown(min(max(guess + _raw_gap(groups), 0), 1)) * (1 - known)
    return distribution


def _raw_gap(groups: Sequence[TrafficPart]) -> float:
    """How much more often the judge passes the unknown traffic than the known. It moves the guess, and no bound."""
    known, unknown = (
        _raw_rate([group for group in groups if (group.is_audited or group.calibration is not None) == is_known])
        for is_known in (True, False)
    )
    return 0 if known is None or unknown is None else unknown - known


def _raw_rate(groups: Sequence[TrafficPart]) -> float | None:
    passed = scored = 0.0
    for group in (group for group in groups if group.cells):
        sizes = class_sizes(group.cells)
        weight = group.traffic / sum(sizes.values())
        passed += weight * sizes["pass"]
        scored += weight * (sizes["pass"] + sizes["fail"])
    return passed / scored if scored else None
