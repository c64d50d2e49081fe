"""Share a whole number of labels among strata or traces."""

from collections.abc import Hashable, Mapping
from typing import TypeVar

import numpy as np

from judge_pipeline.stats.estimate import Floats

Key = TypeVar("Key", bound=Hashable)


def allocate(total: int, weights: Mapping[Key, float], room: Mapping[Key, int], least: int = 1) -> dict[Key, int]:
    """Counts in proportion to `weights`, none above its `room`, and at least `least` each while the total lasts.

    Each label goes where it cuts Σ weight²/n the most, which is the exact whole-number Neyman allocation
    (Wright, 2012).
    """
    rooms = np.minimum([room[key] for key in weights], total).astype(int)
    # Here is every label that could be given: its stratum, and how many that stratum has before it.
    owners = np.repeat(np.arange(len(rooms)), rooms)
    before = np.arange(len(owners)) - np.repeat(rooms.cumsum() - rooms, rooms)
    gains = np.square(list(weights.values()))[owners] / np.maximum(before * (before + 1), 1)
    given = np.lexsort((-gains, np.minimum(before, least)))[:total]
    return dict(zip(weights, np.bincount(owners[given], minlength=len(rooms)).tolist(), strict=True))


def capped_chances(weights: Floats, n_drawn: int) -> Floats:
    """Return chances in proportion to the weights that add up to `n_drawn`, with none above 1."""
    chances = np.ones(len(weights))
    is_certain = np.zeros(len(weights), dtype=bool)
    while not is_certain.all():
        rest = weights[~is_certain]
        chances[~is_certain] = (n_drawn - is_certain.sum()) * rest / rest.sum()
        if chances.max() <= 1:
            break
        is_certain |= chances >= 1
        chances[is_certain] = 1
    return chances


def systematic_sample(chances: Floats, rng: np.random.Generator) -> list[int]:
    """Draw each index with exactly its chance, at even steps through their order (Madow, 1949)."""
    points = rng.random() + np.arange(round(chances.sum()))
    return [min(int(index), len(chances) - 1) for index in np.searchsorted(chances.cumsum(), points, "right")]
