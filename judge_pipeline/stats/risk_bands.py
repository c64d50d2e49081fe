"""Cut predicted risks into bands, within which labels should vary little."""

from itertools import combinations

import numpy as np

from judge_pipeline.stats.estimate import Floats

# The edges that are tried, on the arcsine scale, where a rate's noise is even.
ANGLES = np.linspace(0, np.pi / 2, 41)[1:-1]
# Bands whose means are nearer than this on that scale would split the labels and gain nothing.
LEAST_GAP = 0.08


def band_edges(risks: Floats, traffic: Floats, n_bands: int) -> list[float]:
    """Return the risks between the bands that leave the least variance within them, as k-means would.

    There are fewer bands where the risks do not differ enough.
    """
    angles = np.arcsin(np.sqrt(risks))
    steps = np.searchsorted(ANGLES, angles)
    sizes = np.bincount(steps, traffic)
    sums = np.bincount(steps, traffic * angles)
    best: tuple[int, ...] = ()
    most_explained = 0.0
    for starts in combinations(np.flatnonzero(sizes)[1:].tolist(), n_bands - 1):
        band_sizes = np.add.reduceat(sizes, [0, *starts])
        means = np.add.reduceat(sums, [0, *starts]) / band_sizes
        explained = float(band_sizes @ means**2)
        if explained > most_explained and (np.diff(means) >= LEAST_GAP).all():
            best, most_explained = starts, explained
    if not best and n_bands > 2:
        return band_edges(risks, traffic, n_bands - 1)
    return [float(np.sin(ANGLES[start - 1]) ** 2) for start in best]
