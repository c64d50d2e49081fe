"""Move corrected means back to where a rate can lie."""

import numpy as np

from judge_pipeline.stats.estimate import Floats


def nudges_into_range(means: Floats, weights: Floats) -> Floats:
    """Return what to add to each mean so that all lie from 0 to 1.

    Cutting each off alone would bias their weighted mean, so what one loses the others gain, as far as they can.
    """
    wanted = np.clip(np.average(means, weights=weights), 0, 1)
    # The weighted mean rises with a common offset, in straight lines between these.
    corners = np.sort(np.concatenate([-means, 1 - means]))
    reached = np.average(np.clip(means + corners[:, None], 0, 1), axis=1, weights=weights)
    return np.asarray(np.clip(means + np.interp(wanted, reached, corners), 0, 1) - means)
