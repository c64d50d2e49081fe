"""Share a week's labels among strata, so that they narrow the figures that are published."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from judge_pipeline.stats.allocation import allocate

# Parts of a stratum's name.
PASSES, DOUBTED, SAME_ROUTE = "passes", "in doubt", "same route"
# A model has a figure of its own if its share of the traffic is worth this many of the week's labels.
LABELS_FOR_OWN_FIGURE = 10
# How much a figure's variance matters, where that of all traffic counts 1, and so do a comparison's two sides each.
TIER_IMPORTANCE = 0.025
MODEL_IMPORTANCE = 0.005
RANDOM_SLICE_IMPORTANCE = 0.1
SHADOW_IMPORTANCE = 0.5
# Requests that two policies route alike add nothing to their difference.
SAME_ROUTE_WORTH = 0.02
# It is added to every stratum's variance, so that the safest still gets enough labels to show a new kind of failure.
VARIANCE_FLOOR = 0.01


class Place(NamedTuple):
    """A stratum within a group of traffic. `model` may name a pool of small models, or the models of a pair."""

    model: str
    stratum: str = ""
    policy: str = "default"
    # None for pairs.
    arm: str | None = "routed"
    paired: bool = False
    # It tells apart groups that are alike in all the above, such as those of a model with two logged names.
    group: str = ""
    # Only a tier that the settings declare.
    tier: str | None = None
    is_pool: bool = False


class Stratum(NamedTuple):
    """`size` is its sampled traces. `variance` is that of its labels given the verdicts, if anything shows it."""

    traffic: float
    size: int
    variance: float | None = None


class LabelBudget(NamedTuple):
    """`total` is shared among all models. Without it, each has `per_model`."""

    per_model: int | Mapping[str, int] = 0
    total: int | None = None


# A baseline and a candidate each. None compares all policies.
Comparisons = Sequence[tuple[str, str]] | None


def usual_variance(stratum: str) -> float:
    """Guess from a stratum's name how much its labels vary, before any are known."""
    if DOUBTED in stratum:
        return 0.25
    return 0.07 if stratum.startswith(PASSES) else 0.2


def has_own_figure(share_of_traffic: float, n_labels: int) -> bool:
    return share_of_traffic * n_labels >= LABELS_FOR_OWN_FIGURE


def audit_counts(
    strata: Mapping[Place, Stratum], budget: LabelBudget, comparisons: Comparisons = None
) -> dict[Place, int]:
    """Return the labels for each stratum that make Σ importance × variance over the published figures least.

    That is Neyman's (1934) allocation for several figures at once: by σ·√(Σ importance × share²).
    """
    squares = _weighted_squares(strata, budget, comparisons)
    weights = {}
    for place, stratum in strata.items():
        variance = usual_variance(place.stratum) if stratum.variance is None else stratum.variance
        weights[place] = math.sqrt((variance + VARIANCE_FLOOR) * squares[place])
    if budget.total is not None:
        return _shared(budget.total, weights, strata)
    counts: dict[Place, int] = {}
    for model in dict.fromkeys(place.model for place in strata):
        n_labels = budget.per_model if isinstance(budget.per_model, int) else budget.per_model[model]
        counts |= _shared(n_labels, {place: each for place, each in weights.items() if place.model == model}, strata)
    return counts


def _shared(n_labels: int, weights: Mapping[Place, float], strata: Mapping[Place, Stratum]) -> dict[Place, int]:
    """Each stratum gets two labels first, or one where two would take most of them."""
    least = 2 if 4 * len(weights) <= n_labels else 1
    return allocate(n_labels, weights, {place: strata[place].size for place in weights}, least)


def _weighted_squares(
    strata: Mapping[Place, Stratum], budget: LabelBudget, comparisons: Comparisons
) -> dict[Place, float]:
    """Return Σ importance × share² over the figures that each stratum is a part of."""
    aims = _Aims(strata, budget, comparisons)
    figures = {place: list(aims.figures_of(place)) for place in strata}
    traffic: dict[tuple[str, ...], float] = defaultdict(float)
    for place, own in figures.items():
        for figure, _ in own:
            traffic[figure] += strata[place].traffic
    squares = {}
    for place, own in figures.items():
        squares[place] = 0.0
        for figure, importance in own:
            share = strata[place].traffic / traffic[figure]
            if figure[0] == "shadowed" and place.stratum.endswith(SAME_ROUTE):
                share *= SAME_ROUTE_WORTH
            squares[place] += importance * share**2
    return squares


class _Aims:
    """The figures that a week publishes, each with its importance."""

    def __init__(self, strata: Mapping[Place, Stratum], budget: LabelBudget, comparisons: Comparisons) -> None:
        served = {place: stratum for place, stratum in strata.items() if place.arm in ("routed", "random")}
        policies = {place.policy for place in served}
        self._sides = _importance_of_sides(policies, comparisons)
        # Sides that make up all traffic would otherwise crowd out the tiers.
        self._scale = 1 + sum(self._sides.values())
        self._has_policies = len(policies) > 1
        by_model: dict[str, float] = defaultdict(float)
        for place, stratum in served.items():
            by_model[place.model] += stratum.traffic
        whole = sum(by_model.values())
        self._with_own_figure = {
            model
            for model, own in by_model.items()
            if budget.total is None or has_own_figure(own / whole, budget.total)
        }

    def figures_of(self, place: Place) -> Iterator[tuple[tuple[str, ...], float]]:
        if place.arm is None:
            yield ("pairs",), 1
            yield ("matchup", place.model), TIER_IMPORTANCE
            return
        if place.paired or place.arm == "shadow":
            yield ("shadowed", "shadow" if place.arm == "shadow" else "served"), SHADOW_IMPORTANCE
        if place.arm == "shadow":
            return
        yield ("all",), 1
        if place.tier:
            yield ("tier", place.tier), TIER_IMPORTANCE * self._scale
        if place.model in self._with_own_figure and not place.is_pool:
            # A model that no tier lists is a tier of its own.
            importance = MODEL_IMPORTANCE if place.tier else MODEL_IMPORTANCE + TIER_IMPORTANCE
            yield ("model", place.model), importance * self._scale
        if self._has_policies:
            yield ("policy", place.policy), self._sides.get(place.policy, MODEL_IMPORTANCE)
        if place.arm == "random":
            yield ("random slice",), RANDOM_SLICE_IMPORTANCE


def _importance_of_sides(policies: set[str], comparisons: Comparisons) -> dict[str, float]:
    """All comparisons together matter as much as one would."""
    if comparisons is None:
        return dict.fromkeys(policies, 1 / (len(policies) - 1)) if len(policies) > 1 else {}
    running = [sides for sides in comparisons if policies.issuperset(sides)]
    mentions = Counter(policy for sides in running for policy in sides)
    return {policy: count / len(running) for policy, count in mentions.items()}
