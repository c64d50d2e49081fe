"""The carried estimator: this week's verdicts, corrected with a TPR and TNR that were measured elsewhere."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from judge_pipeline.stats.accuracy import Calibration, missing_class
from judge_pipeline.stats.estimate import DRAWS, Estimate
from judge_pipeline.stats.rate_distribution import RateDistribution

# TPR + TNR − 1 is 0 for a coin and 1 for a perfect judge. The correction divides by it.
LEAST_INFORMEDNESS = 0.05


class Allowance(NamedTuple):
    """How far TPR and TNR may have moved in a week, as standard deviations."""

    tpr: float = 0.02
    tnr: float = 0.06

    def after(self, weeks: float) -> "Allowance":
        """A week's moves add up as in a random walk."""
        return Allowance(self.tpr * weeks**0.5, self.tnr * weeks**0.5)


NO_DRIFT = Allowance(0, 0)


class Verdicts(NamedTuple):
    """A group's scored verdicts, its share in the figure, and the calibration of its model with its age in weeks."""

    share: float
    passes: float
    fails: float
    calibration: Calibration
    age: float = 1


def rogan_gladen(raw_rate: float, tpr: float, tnr: float) -> float:
    """θ̂ = (raw + TNR − 1) / (TPR + TNR − 1), unclipped (Rogan and Gladen, 1978)."""
    return (raw_rate + tnr - 1) / (tpr + tnr - 1)


def carried(groups: Sequence[Verdicts], allowance: Allowance, rng: np.random.Generator) -> RateDistribution:
    """Σ share × Rogan–Gladen, from Jeffreys draws of the raw rate, TPR and TNR.

    It assumes that TPR and TNR still hold, give or take the allowance. One judge shifts for all models at once, so
    all groups share one draw of that shift. Every calibration must have passed `refusal`.
    """
    by_calibration: dict[Calibration, list[Verdicts]] = defaultdict(list)
    for group in groups:
        by_calibration[group.calibration].append(group)
    tpr_shift = rng.normal(0, allowance.tpr, DRAWS) if allowance.tpr else 0
    tnr_shift = rng.normal(0, allowance.tnr, DRAWS) if allowance.tnr else 0
    value = 0.0
    draws = np.zeros(DRAWS)
    for calibration, members in by_calibration.items():
        tpr, tnr = calibration.rates
        assert tpr is not None and tnr is not None
        tprs, tnrs = calibration.draw(rng, sum(member.share for member in members))
        growth = members[0].age ** 0.5
        tprs = np.clip(tprs + growth * tpr_shift, 0, 1)
        tnrs = np.clip(tnrs + growth * tnr_shift, 0, 1)
        for share, passes, fails, *_ in members:
            raws = rng.beta(passes + share / 2, fails + share / 2, DRAWS)
            value += share * rogan_gladen(passes / (passes + fails), tpr, tnr)
            # Clipping each group to [0, 1] would bias a roll-up near 1. The loose bounds only tame the ratio's tails.
            draws += share * np.clip((raws + tnrs - 1) / np.maximum(tprs + tnrs - 1, 1e-3), -1, 2)
    return RateDistribution(value, draws=draws)


def refusal(
    passes: float, fails: float, calibration: Calibration, allowance: Allowance, rng: np.random.Generator
) -> str | None:
    """Why these verdicts cannot be corrected with this calibration, if they cannot."""
    return carried_rate(passes, fails, calibration, allowance, rng).reason


def carried_rate(
    passes: float,
    fails: float,
    calibration: Calibration,
    allowance: Allowance,
    rng: np.random.Generator,
    confidence: float = 0.95,
) -> Estimate:
    tpr, tnr = calibration.rates
    if not passes + fails:
        return Estimate.undefined("no scored verdicts")
    if tpr is None or tnr is None:
        return Estimate.undefined(str(missing_class(calibration)))
    if tpr + tnr - 1 < LEAST_INFORMEDNESS:
        return Estimate.undefined(f"the judge is no better than chance (TPR {tpr:.2f}, TNR {tnr:.2f})")
    distribution = carried([Verdicts(1, passes, fails, calibration)], allowance, rng)
    low, high = distribution.limits(confidence)
    if low >= 1 or high <= 0:
        return Estimate.undefined(
            f"a raw rate of {passes / (passes + fails):.2f} does not fit TPR {tpr:.2f} and TNR {tnr:.2f}"
        )
    return Estimate.holding(distribution.value, low, high)


def allowance_from(tprs: Sequence[Estimate], tnrs: Sequence[Estimate]) -> Allowance:
    """The default allowance, or more where weekly estimates moved more than their own noise explains."""
    least = Allowance()
    return Allowance(max(least.tpr, _excess(tprs)), max(least.tnr, _excess(tnrs)))


def _excess(weeks: Sequence[Estimate]) -> float:
    known = np.array([(week.value, week.width) for week in weeks if week.value is not None])
    if len(known) < 3:
        return 0.0
    noise = np.mean((known[:, 1] / 4) ** 2)
    return float(np.sqrt(max(known[:, 0].var(ddof=1) - noise, 0)))
