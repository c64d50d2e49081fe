"""Agreement between raters, with intervals."""

from collections.abc import Callable, Sequence
from itertools import combinations, product
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from judge_pipeline.stats.estimate import Estimate, Floats, tails

MISSING = -1
BOOTSTRAP_DRAWS = 2000
# A large team has hundreds of pairs on each criterion. Those get fewer draws, and are held in memory a part at a time.
TABLES_AT_ONCE, DRAWS_FOR_MANY = 20, 500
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
        whole: Floats = weights.sum(axis=1, keepdims=True)
        return _product(weights, self.votes / self.n_votes[:, None]) / whole


def _product(weights: Floats, by_pattern: Floats) -> Floats:
    """Return weights @ by_pattern, stored column by column, since a sum along each of many short rows is slow."""
    return np.asarray((by_pattern.T @ weights.T).T)


def _corrected(observed: Floats, chance: Floats) -> Floats:
    return (observed - chance) / (1 - chance)


def _cohen(patterns: Patterns, weights: Floats) -> Floats:
    """Chance is the product of the two raters' own label shares (Cohen, 1960)."""
    whole = weights.sum(axis=1, keepdims=True)
    first = _product(weights, patterns.chosen[:, 0]) / whole
    second = _product(weights, patterns.chosen[:, 1]) / whole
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
    totals = _product(weights, patterns.votes)
    # An ordinal level lies at its mid-rank among the labels given.
    places = totals.cumsum(axis=1) - totals / 2 if patterns.metric == "ordinal" else np.arange(patterns.n_levels)[None]
    within = between = np.zeros(len(weights))
    for one, other in combinations(range(patterns.n_levels), 2):
        distance = 1 if patterns.metric == "nominal" else (places[:, one] - places[:, other]) ** 2
        pairs = patterns.votes[:, one] * patterns.votes[:, other] / (patterns.n_votes - 1)
        within = within + distance * (weights @ pairs)
        between = between + distance * totals[:, one] * totals[:, other] / (totals.sum(axis=1) - 1)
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
    return agreements([(comparable(ratings), item_weights)], n_levels, rng, confidence, metric)[0]


def agreements(
    tables: Sequence[tuple[Codes, Floats | None]],
    n_levels: int,
    rng: np.random.Generator,
    confidence: float = 0.95,
    metric: Metric = "nominal",
) -> list[dict[str, Estimate]]:
    """As `agreement`, for tables of comparable items that have equally many raters, each with its items' weights."""
    n_raters = tables[0][0].shape[1]
    fitting = [name for name in STATISTICS if name != "weighted_kappa"] if metric == "nominal" else FOR_SCALES
    names = [name for name in fitting if name not in FOR_TWO_RATERS or n_raters == 2]
    results = [dict.fromkeys(names, Estimate.undefined("fewer than two items were labelled by two people"))] * len(
        tables
    )
    usable = [place for place, (table, _) in enumerate(tables) if len(table) >= 2]
    n_draws = BOOTSTRAP_DRAWS if len(tables) <= TABLES_AT_ONCE else DRAWS_FOR_MANY
    for start in range(0, len(usable), TABLES_AT_ONCE):
        places = usable[start : start + TABLES_AT_ONCE]
        bootstrap = _Bootstrap([tables[place] for place in places], n_levels, metric, n_draws, rng)
        by_name = [bootstrap.estimates(name, confidence) for name in names]
        for place, estimates in zip(places, zip(*by_name, strict=True), strict=True):
            results[place] = dict(zip(names, estimates, strict=True))
    return results


class _Bootstrap:
    """Several tables as weights on one set of patterns, so that a statistic is worked out for all in one call."""

    def __init__(
        self,
        tables: Sequence[tuple[Codes, Floats | None]],
        n_levels: int,
        metric: Metric,
        n_draws: int,
        rng: np.random.Generator,
    ) -> None:
        n_raters = tables[0][0].shape[1]
        imagined = [[one] + [rest] * (n_raters - 1) for one, rest in product(range(n_levels), repeat=2)]
        seen, row_of_item = np.unique(np.vstack([table for table, _ in tables]), axis=0, return_inverse=True)
        rows = np.vstack([seen, imagined])
        self._patterns = Patterns(rows, n_levels, metric)
        self._n_items = np.array([len(table) for table, _ in tables])
        rows_of_tables = np.split(row_of_item, self._n_items.cumsum()[:-1])
        counts = np.zeros((len(tables), len(rows)))
        for place, (table, item_weights) in enumerate(tables):
            given = np.ones(len(table)) if item_weights is None else item_weights
            counts[place] = np.bincount(rows_of_tables[place], given, len(rows)) * given.sum() / (given**2).sum()
        prior = np.zeros(len(rows))
        prior[len(seen) :] = 2 / (n_levels - 1) / len(imagined)
        drawn = rng.standard_gamma((counts + prior)[:, None], (len(tables), n_draws, len(rows)))
        # For each table, the weights as seen and then those of each draw. Each adds up to the table's items.
        weights = np.concatenate([counts[:, None], drawn], axis=1)
        weights *= self._n_items[:, None, None] / (weights @ np.ones((len(rows), 1)))
        self._weights = np.asfortranarray(weights.reshape(-1, len(rows)))
        self._has_one_label = np.count_nonzero(counts @ self._patterns.votes, axis=1) == 1

    def estimates(self, name: str, confidence: float) -> list[Estimate]:
        # With one label in use, the value as seen is 0 / 0.
        with np.errstate(divide="ignore", invalid="ignore"):
            values = STATISTICS[name](self._patterns, self._weights).reshape(len(self._n_items), -1)
        # A draw in which the statistic is undefined must not move a bound outwards.
        draws = np.where(np.isfinite(values[:, 1:]), values[:, 1:], values[:, :1])
        lows, highs = np.quantile(draws, tails(confidence), axis=1)
        estimates = []
        for place, n_items in enumerate(self._n_items):
            if self._has_one_label[place] and name not in DEFINED_FOR_ONE_LABEL:
                reason = f"only one label is in use: all {n_items} items agree, as they would by chance"
                estimates.append(Estimate.undefined(reason))
            else:
                estimates.append(Estimate.holding(values[place, 0], lows[place], highs[place], (-1, 1)))
        return estimates
