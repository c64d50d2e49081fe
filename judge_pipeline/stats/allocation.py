"""Share a whole number of labels among strata or traces."""

import heapq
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
    counts = dict.fromkeys(weights, 0)

    def place_in_queue(order: int, key: Key) -> tuple[int, float, int, Key]:
        n = counts[key]
        return min(n, least), -(weights[key] ** 2) / max(n * (n + 1), 1), order, key

    queue = [place_in_queue(order, key) for order, key in enumerate(weights) if room[key]]
    heapq.heapify(queue)
    for _ in range(min(total, sum(room[key] for key in weights))):
        *_, order, key = heapq.heappop(queue)
        counts[key] += 1
        if counts[key] < room[key]:
            heapq.heappush(queue, place_in_queue(order, key))
    return counts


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
