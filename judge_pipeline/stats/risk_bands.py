"""Cut predicted risks into bands, within which labels should vary little."""

import numpy as np

from judge_pipeline.stats.estimate import Floats

ROUNDS = 30
# On the arcsine scale. Bands that are nearer than this would split the labels and gain nothing.
LEAST_GAP = 0.08


def band_edges(risks: Floats, traffic: Floats, n_bands: int) -> list[float]:
    """Return the risks between the bands, by k-means on the arcsine scale, where a rate's noise is even.

    There are fewer bands where the risks do not differ enough.
    """
    angles = np.arcsin(np.sqrt(risks))
    centres = np.linspace(angles.min(), angles.max(), 2 * n_bands + 1)[1::2]
    for _ in range(ROUNDS):
        bands = np.searchsorted(_midpoints(centres), angles)
        sizes = np.bincount(bands, traffic)
        centres = np.bincount(bands, traffic * angles)[sizes > 0] / sizes[sizes > 0]
    if n_bands > 1 and (np.diff(centres) < LEAST_GAP).any():
        return band_edges(risks, traffic, n_bands - 1)
    return [float(np.sin(angle) ** 2) for angle in _midpoints(centres)]


def _midpoints(centres: Floats) -> Floats:
    return (centres[1:] + centres[:-1]) / 2
