"""Where an audit's labels should go, and the interval that it can be expected to give."""

import math
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from judge_pipeline.stats.allocation import allocate
from judge_pipeline.stats.cells import Cell
from judge_pipeline.stats.corrected_mean import TrafficPart, corrected_mean

# Endings of a stratum's name.
DOUBTED, SAME_ROUTE = ", in doubt", ", same route"
# Where two signals disagree, people go either way, so a label there tells more.
DOUBT_FACTOR = 2
# Requests that two policies route alike add nothing to their difference.
SAME_ROUTE_WORTH = 0.02
USUAL_DEVIATION = 0.35
LEAST_FOR_A_MODEL = 20


def judged_cells(theta: float, tpr: float, tnr: float, n_traces: float, unscored: float = 0) -> list[Cell]:
    """The cells by verdict that such a judge makes of such traffic, each as if it had one label at its true rate."""
    passes = {"pass": theta * tpr, "fail": theta * (1 - tpr)}
    shares = {"pass": passes["pass"] + (1 - theta) * (1 - tnr), "fail": passes["fail"] + (1 - theta) * tnr}
    n_scored = n_traces * (1 - unscored)
    cells = [Cell(verdict, share * n_scored, 1, passes[verdict] / share) for verdict, share in shares.items() if share]
    return [*cells, Cell("unscored", n_traces * unscored, 1, theta)] if unscored else cells


def expected_width(cells: list[Cell], n_labels: int, confidence: float = 0.95) -> float:
    """With labels shared by the square root of the cells' sizes, and each cell showing just its expected rate."""
    counts = allocate(n_labels, {cell: cell.size**0.5 for cell in cells}, dict.fromkeys(cells, n_labels), least=2)
    labelled = [cell._replace(n=n, total=n * cell.total / cell.n) for cell, n in counts.items()]
    return corrected_mean([TrafficPart(1, labelled)]).estimate(confidence).width or 0.0


class Stratum(NamedTuple):
    """`variance` is that of its earlier labels given the verdicts, where there are any."""

    model: str
    traffic: float
    size: int
    variance: float | None = None
    boost: float = 1

    @property
    def noise(self) -> float:
        """Its traffic × the standard deviation of its labels."""
        return self.traffic * (math.sqrt(self.variance) if self.variance else USUAL_DEVIATION)


def audit_counts(strata: Sequence[Stratum], per_model: int | Mapping[str, int], total: int | None = None) -> list[int]:
    """Labels for each stratum: `per_model` for each model, or else `total` shared among the models.

    Half of the labels go by the square root of a stratum's traffic, so that no guess about it can starve it. The
    other half go by traffic × standard deviation, which is where they narrow the interval most (Neyman, 1934).
    """
    models: dict[str, dict[int, Stratum]] = {}
    for index, stratum in enumerate(strata):
        models.setdefault(stratum.model, {})[index] = stratum
    if total is not None:
        noise = {model: sum(each.noise for each in own.values()) for model, own in models.items()}
        room = {model: sum(each.size for each in own.values()) for model, own in models.items()}
        budgets = allocate(total, noise, room, least=LEAST_FOR_A_MODEL)
    elif isinstance(per_model, int):
        budgets = dict.fromkeys(models, per_model)
    else:
        budgets = dict(per_model)
    counts: dict[int, int] = {}
    for model, own in models.items():
        weights = np.array([each.traffic**0.5 * each.boost for each in own.values()])
        if any(each.variance for each in own.values()):
            neyman = np.array([each.noise for each in own.values()])
            weights = weights / weights.sum() + neyman / neyman.sum()
        room_of = {index: each.size for index, each in own.items()}
        counts |= allocate(budgets[model], dict(zip(own, weights.tolist(), strict=True)), room_of, least=2)
    return [counts[index] for index in range(len(strata))]


def least_enough(is_enough: Callable[[int], bool], lowest: int, highest: int) -> int | None:
    """The smallest count that is enough, where more never hurts; None if even `highest` is not."""
    found = lowest + bisect_left(range(lowest, highest + 1), True, key=is_enough)
    return found if found <= highest else None


class Place(NamedTuple):
    model: str
    group: str
    paired: bool
    stratum: str


def describe_strata(
    sizes: Mapping[Place, tuple[float, int]], variances: Mapping[tuple[str, str], float]
) -> list[Stratum]:
    """From each stratum's traffic and sampled traces, and earlier variances by model and stratum."""
    strata = []
    for place, (traffic, size) in sizes.items():
        model_traffic, model_size = np.sum(
            [each for other, each in sizes.items() if other.model == place.model], axis=0
        )
        if place.stratum.endswith(SAME_ROUTE):
            traffic *= SAME_ROUTE_WORTH
        elif place.paired:
            # Shadowed requests may be few, but a comparison rests on them alone.
            traffic = max(traffic, size * model_traffic / model_size)
        boost = DOUBT_FACTOR if place.stratum.endswith(DOUBTED) else 1
        strata.append(Stratum(place.model, traffic, size, variances.get((place.model, place.stratum)), boost))
    return strata
