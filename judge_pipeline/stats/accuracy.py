"""The judge's TPR and TNR, from an audit or from a test set that was chosen by human label."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from judge_pipeline.stats.audited import audited_sum
from judge_pipeline.stats.cells import Cell, Cells, borrow, class_sizes, label_means
from judge_pipeline.stats.estimate import DRAWS, Estimate, Floats, tails
from judge_pipeline.stats.rate_distribution import RateDistribution

VERDICTS = ("fail", "pass")
Rates = tuple[float | None, float | None]


@dataclass(frozen=True, eq=False)
class Audit:
    """Audited groups, each with its traffic. TPR and TNR come from their weighted confusion matrix."""

    groups: Sequence[tuple[float, Cells]]

    @cached_property
    def _usable(self) -> list[tuple[float, list[Cell]]]:
        """Leaving a verdict out of the matrix would flatter the judge, so it borrows the labels of other groups."""
        groups = [(traffic, borrow(cells)) for traffic, cells in self.groups]
        seen = [cell for _, cells in groups for cell in cells if cell.n]
        for _, cells in groups:
            for index, (cell, mean) in enumerate(zip(cells, label_means(cells), strict=True)):
                if mean is None and cell.verdict in VERDICTS:
                    peers = [peer for peer in seen if peer.verdict == cell.verdict]
                    if not peers:
                        return []
                    # As one label, so that the same evidence is not counted twice.
                    pooled_mean = sum(peer.total for peer in peers) / sum(peer.n for peer in peers)
                    cells[index] = cell._replace(n=1, total=pooled_mean)
        traffic = sum(traffic for traffic, _ in groups)
        return [(share / traffic, cells) for share, cells in groups]

    @cached_property
    def rates(self) -> Rates:
        matrix = np.zeros((2, 2))
        for share, cells in self._usable:
            size = sum(cell.size for cell in cells)
            for cell, mean in zip(cells, label_means(cells), strict=True):
                if cell.verdict in VERDICTS and mean is not None:
                    matrix[VERDICTS.index(cell.verdict)] += share * cell.size / size * np.array([1 - mean, mean])
        # Rounding can leave a trace of a class that corrected labels have emptied.
        matrix[matrix < 1e-9] = 0
        fails, passes = matrix.sum(axis=0)
        return _share(matrix[1, 1], passes), _share(matrix[0, 0], fails)

    def draw(self, rng: np.random.Generator, weight: float = 1.0) -> tuple[Floats, Floats]:
        """Draw the share of each verdict and its mean label, each from the Beta with the moments of all its cells."""
        failed = self._pooled("fail", weight)
        passed = self._pooled("pass", weight)
        scored = failed.share + passed.share
        noise = failed.noise + passed.noise
        n = scored / noise if noise else 0
        raw = rng.beta(passed.share * n + weight / 2, failed.share * n + weight / 2, DRAWS)
        true_passes = raw * _draw_mean(passed.mean, rng)
        false_fails = (1 - raw) * _draw_mean(failed.mean, rng)
        true_fails = 1 - raw - false_fails
        false_passes = raw - true_passes
        tiny = np.finfo(float).tiny
        return true_passes / (true_passes + false_fails + tiny), true_fails / (true_fails + false_passes + tiny)

    def _pooled(self, verdict: str, weight: float) -> "_Pooled":
        share = 0.0
        noise = 0.0
        groups = []
        for group_share, cells in self._usable:
            sizes = class_sizes(cells)
            size = sizes.get(verdict)
            if size:
                part = group_share * size / sum(sizes.values())
                share += part
                noise += part**2 / size
                groups.append((part, [cell for cell in cells if cell.verdict == verdict]))
        if not share:
            return _Pooled(0, 0, None)
        return _Pooled(share, noise, audited_sum([(part / share, cells) for part, cells in groups], weight))

    @property
    def counts(self) -> tuple[int, int]:
        """Human Pass and Fail labels on scored traces, as they count once people's errors are allowed for."""
        cells = [cell for _, cells in self.groups for cell in cells if cell.verdict in VERDICTS]
        n_labels = round(sum(cell.n for cell in cells))
        passes = min(max(round(sum(cell.total for cell in cells)), 0), n_labels)
        return passes, n_labels - passes


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


class _Pooled(NamedTuple):
    """One verdict over all groups: its share of the traffic, that share's variance, and its mean label."""

    share: float
    noise: float
    mean: RateDistribution | None


def _draw_mean(mean: RateDistribution | None, rng: np.random.Generator) -> Floats:
    if mean is None:
        return rng.random(DRAWS)
    # Undecided labels all fall one way in a draw, so that the draws span both outcomes.
    low = rng.beta(*_beta_like(mean.with_shift(mean.low)), DRAWS)
    high = rng.beta(*_beta_like(mean.with_shift(mean.high)), DRAWS)
    return np.where(rng.random(DRAWS) < 0.5, low, high)


def _beta_like(terms: Floats) -> tuple[float, float]:
    """Return the shapes of the Beta with the mean and variance of a sum of terms."""
    mean, variance = terms[:, :2].sum(axis=0)
    # A mean of corrected labels can reach 0 or 1, or lie beyond.
    margin = min(0.2 * variance**0.5, 0.1)
    mean = min(max(mean, margin), 1 - margin)
    concentration = max(mean * (1 - mean) / variance - 1, 0.1)
    return mean * concentration, (1 - mean) * concentration


@dataclass(frozen=True, eq=False)
class LabelledSet:
    """A test set whose share of Pass was chosen, so that only TPR and TNR can be read from it."""

    true_passes: int
    false_fails: int
    true_fails: int
    false_passes: int

    @classmethod
    def merged(cls, sets: Sequence["LabelledSet"]) -> "LabelledSet":
        return cls(
            true_passes=sum(each.true_passes for each in sets),
            false_fails=sum(each.false_fails for each in sets),
            true_fails=sum(each.true_fails for each in sets),
            false_passes=sum(each.false_passes for each in sets),
        )

    @property
    def counts(self) -> tuple[int, int]:
        return self.true_passes + self.false_fails, self.true_fails + self.false_passes

    @property
    def rates(self) -> Rates:
        passes, fails = self.counts
        return _share(self.true_passes, passes), _share(self.true_fails, fails)

    def draw(self, rng: np.random.Generator, weight: float = 1.0) -> tuple[Floats, Floats]:
        return (
            rng.beta(self.true_passes + weight / 2, self.false_fails + weight / 2, DRAWS),
            rng.beta(self.true_fails + weight / 2, self.false_passes + weight / 2, DRAWS),
        )


Calibration = Audit | LabelledSet


def missing_class(calibration: Calibration) -> str | None:
    """Why TPR or TNR is undefined, if one is."""
    passes, fails = calibration.counts
    if not passes or not fails:
        return f"no human {'Fail' if passes else 'Pass'} label on a scored trace"
    tpr, tnr = calibration.rates
    if tpr is None and tnr is None:
        return "one of the judge's verdicts has no labels"
    if tpr is None or tnr is None:
        return f"people's errors account for every {'Pass' if tpr is None else 'Fail'} label"
    return None


class Accuracy(NamedTuple):
    tpr: Estimate
    tnr: Estimate
    beats_chance: bool | None


def accuracy(calibration: Calibration, rng: np.random.Generator, confidence: float = 0.95) -> Accuracy:
    """TPR = P(judge Pass | human Pass) and TNR = P(judge Fail | human Fail), among scored traces.

    A judge beats chance when the lower bound of TPR + TNR is above 1.
    """

    def estimate(rate: float | None, draws: Floats) -> Estimate:
        if rate is None:
            return Estimate.undefined(str(missing_class(calibration)))
        return Estimate.from_draws(rate, draws, confidence)

    tpr_draws, tnr_draws = calibration.draw(rng)
    tpr = estimate(calibration.rates[0], tpr_draws)
    tnr = estimate(calibration.rates[1], tnr_draws)
    if tpr.value is None or tnr.value is None:
        return Accuracy(tpr, tnr, None)
    least = min(tpr.value + tnr.value, np.quantile(tpr_draws + tnr_draws, tails(confidence)[0]))
    return Accuracy(tpr, tnr, bool(least > 1))
