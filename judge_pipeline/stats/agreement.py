"""Agreement between raters, with intervals."""

from collections.abc import Callable
from itertools import product
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from judge_pipeline.stats.estimate import Estimate, Floats

MISSING = -1
BOOTSTRAP_DRAWS = 2000
Codes = NDArray[np.int64]
Metric = Literal["nominal", "ordinal", "interval"]


class Patterns:
    """The distinct rows of a ratings table. A statistic takes one row of weights on them for each draw."""

    def __init__(self, rows: Codes, n_levels: int, metric: Metric = "nominal") -> None:
        self.chosen = (rows[:, :, None] == np.arange(n_levels)).astype(float)
        self.votes: Floats = self.chosen.sum(axis=1)
        self.n_votes: Floats = self.votes.sum(axis=1)
        self.n_levels, self.metric = n_levels, metric

    def observed(self, weights: Floats) -> Floats:
        agreeing = (self.votes * (self.votes - 1)).sum(axis=1) / (self.n_votes * (self.n_votes - 1))
        return np.asarray(weights @ agreeing / weights.sum(axis=1))

    def shares(self, weights: Floats) -> Floats:
        return np.asarray(weights @ (self.votes / self.n_votes[:, None]) / weights.sum(axis=1, keepdims=True))


def _corrected(observed: Floats, chance: Floats) -> Floats:
    return (observed - chance) / (1 - chance)


def _cohen(patterns: Patterns, weights: Floats) -> Floats:
    """Chance is the product of the two raters' own label shares (Cohen, 1960)."""
    whole = weights.sum(axis=1, keepdims=True)
    first = weights @ patterns.chosen[:, 0] / whole
    second = weights @ patterns.chosen[:, 1] / whole
    return _corrected(patterns.observed(weights), (first * second).sum(axis=1))


def _fleiss(patterns: Patterns, weights: Floats) -> Floats:
    """Chance is Σ π² over the pooled label shares (Fleiss, 1971)."""
    return _corrected(patterns.observed(weights), (patterns.shares(weights) ** 2).sum(axis=1))


def _gwet(patterns: Patterns, weights: Floats) -> Floats:
    """Chance is Σ π(1 − π) / (levels − 1), which stays small when one label is rare (Gwet, 2008)."""
    shares = patterns.shares(weights)
    return _corrected(patterns.observed(weights), (shares * (1 - shares)).sum(axis=1) / (patterns.n_levels - 1))


def _krippendorff(patterns: Patterns, weights: Floats) -> Floats:
    """1 − observed / expected disagreement over all pairable labels (Krippendorff, 2011)."""
    totals = weights @ patterns.votes
    # An ordinal level lies at its mid-rank among the labels given.
    places = totals.cumsum(axis=1) - totals / 2 if patterns.metric == "ordinal" else np.arange(patterns.n_levels)[None]
    gaps = (places[:, :, None] - places[:, None, :]) ** 2
    distance = gaps > 0 if patterns.metric == "nominal" else gaps
    pairs = np.einsum("pc,pk->pck", patterns.votes, patterns.votes / (patterns.n_votes[:, None] - 1))
    within = (np.tensordot(weights, pairs, 1) * distance).sum(axis=(1, 2))
    between = (totals[:, :, None] * totals[:, None, :] * distance).sum(axis=(1, 2)) / (totals.sum(axis=1) - 1)
    return np.asarray(1 - within / between)


def _weighted(patterns: Patterns, weights: Floats) -> Floats:
    """Cohen's kappa with disagreements weighted by their squared distance (Cohen, 1968)."""
    first = patterns.chosen[:, 0] @ np.arange(patterns.n_levels)
    second = patterns.chosen[:, 1] @ np.arange(patterns.n_levels)
    shares = weights / weights.sum(axis=1, keepdims=True)
    by_chance = shares @ (first**2 + second**2) - 2 * (shares @ first) * (shares @ second)
    return np.asarray(1 - shares @ (first - second) ** 2 / by_chance)


STATISTICS: dict[str, Callable[[Patterns, Floats], Floats]] = {
    "percent": Patterns.observed,
    "cohen_kappa": _cohen,
    "fleiss_kappa": _fleiss,
    "krippendorff_alpha": _krippendorff,
    "gwet_ac1": _gwet,
    "weighted_kappa": _weighted,
}
FOR_TWO_RATERS = ("cohen_kappa", "weighted_kappa")
FOR_SCALES = ("percent", "weighted_kappa", "krippendorff_alpha")
DEFINED_FOR_ONE_LABEL = ("percent", "gwet_ac1")


def comparable(ratings: ArrayLike) -> Codes:
    """The items that at least two raters labelled."""
    table = np.asarray(ratings, dtype=np.int64)
    return np.asarray(table[(table != MISSING).sum(axis=1) >= 2])


def agreement(
    ratings: ArrayLike,
    n_levels: int,
    rng: np.random.Generator,
    confidence: float = 0.95,
    metric: Metric = "nominal",
    item_weights: Floats | None = None,
) -> dict[str, Estimate]:
    """Every statistic for a table of items × raters, whose entries are levels from 0, or MISSING.

    `item_weights` are those of the items that two raters labelled.
    Cohen's kappa is given for two raters only. Kappa and alpha are undefined when only one label is in use. The
    interval is a Bayesian bootstrap over items, with a little prior weight on each way to agree and to disagree:
    otherwise two agreed Fails in 40 would give [1, 1]. Items with weights count as their effective number.
    """
    table = comparable(ratings)
    fitting = [name for name in STATISTICS if name != "weighted_kappa"] if metric == "nominal" else FOR_SCALES
    names = [name for name in fitting if name not in FOR_TWO_RATERS or table.shape[1] == 2]
    if len(table) < 2:
        return dict.fromkeys(names, Estimate.undefined("fewer than two items were labelled by two people"))
    rows, row_of_item = np.unique(table, axis=0, return_inverse=True)
    given = np.ones(len(table)) if item_weights is None else item_weights
    counts = np.bincount(row_of_item, given) * given.sum() / (given**2).sum()
    imagined = [[one] + [rest] * (table.shape[1] - 1) for one, rest in product(range(n_levels), repeat=2)]
    prior = np.full(len(imagined), 2 / (n_levels - 1) / len(imagined))
    seen = Patterns(rows, n_levels, metric)
    possible = Patterns(np.vstack([rows, imagined]), n_levels, metric)
    weights = rng.dirichlet(np.concatenate([counts, prior]), BOOTSTRAP_DRAWS) * len(table)
    one_label = np.count_nonzero(seen.votes.sum(axis=0)) == 1
    estimates = {}
    for name in names:
        if one_label and name not in DEFINED_FOR_ONE_LABEL:
            reason = f"only one label is in use: all {len(table)} items agree, as they would by chance"
            estimates[name] = Estimate.undefined(reason)
        else:
            value = float(STATISTICS[name](seen, counts[None] * len(table) / counts.sum())[0])
            estimates[name] = Estimate.from_draws(value, STATISTICS[name](possible, weights), confidence, (-1, 1))
    return estimates
