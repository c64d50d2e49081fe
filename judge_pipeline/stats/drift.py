"""Has a person's standard moved? Their labels on the same items, then and now."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import bdtr

from judge_pipeline.stats.agreement import STATISTICS, Patterns

# Two net flips gave too many false alarms on a dozen anchors.
NET_FLIPS = 3


class Drift(NamedTuple):
    n_anchors: int
    self_kappa: float | None
    fail_to_pass: int
    pass_to_fail: int
    p_value: float
    direction: Literal["lenient", "strict", "none"]


def sign_test(up: int, down: int) -> float:
    """The exact two-sided p-value for as lopsided a split of changes."""
    return min(1.0, 2 * float(bdtr(min(up, down), up + down, 0.5))) if up + down else 1.0


def drift(first: Sequence[int], later: Sequence[int], n_levels: int = 2) -> Drift:
    """Labels are levels from 0, where higher is better. Self-kappa is undefined when only one label is in use."""
    table = np.column_stack([first, later]).astype(np.int64)
    up = int((table[:, 1] > table[:, 0]).sum())
    down = int((table[:, 1] < table[:, 0]).sum())
    varied = len(np.unique(table)) > 1
    kappa = float(STATISTICS["cohen_kappa"](Patterns(table, n_levels), np.ones((1, len(table))))[0]) if varied else None
    if abs(up - down) < NET_FLIPS:
        return Drift(len(table), kappa, up, down, sign_test(up, down), "none")
    return Drift(len(table), kappa, up, down, sign_test(up, down), "lenient" if up > down else "strict")
