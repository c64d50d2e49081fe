"""A corrected pass rate from three arrays."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from judge_pipeline.stats.accuracy import LabelledSet
from judge_pipeline.stats.carried import NO_DRIFT, carried_rate
from judge_pipeline.stats.cells import Cell
from judge_pipeline.stats.corrected_mean import TrafficPart, corrected_mean
from judge_pipeline.stats.estimate import Estimate


def corrected_rate(
    labels: ArrayLike,
    verdicts: ArrayLike,
    production_verdicts: ArrayLike,
    *,
    drawn: Literal["random", "by_verdict", "by_label"],
    seed: int = 0,
    confidence: float = 0.95,
) -> Estimate:
    """The share of production traces that people would pass, with its interval.

    `labels` and `verdicts` are the human's and the judge's answers on the same items; `production_verdicts` are the
    judge's on the traffic. Each answer is 1 or True for Pass, and 0 or False for Fail.

    `drawn` says how the labelled items were chosen, which decides the estimator. Items drawn from that traffic at
    `random`, or at random within each verdict (`by_verdict`), give the post-stratified mean. A test set that is
    balanced on the human label (`by_label`) gives the Rogan–Gladen correction, and only that one uses `seed`.

    Where no rate can be given, the estimate is None with a reason. Malformed input raises ValueError.
    """
    if drawn not in ("random", "by_verdict", "by_label"):
        raise ValueError(f"drawn must be 'random', 'by_verdict' or 'by_label', not {drawn!r}")
    if not 0 < confidence < 1:
        raise ValueError(f"confidence must lie between 0 and 1, such as 0.95, not {confidence!r}")
    human, judge = _binary("labels", labels), _binary("verdicts", verdicts)
    production = _binary("production_verdicts", production_verdicts)
    if len(human) != len(judge):
        raise ValueError(f"labels and verdicts must pair up, but there are {len(human)} and {len(judge)}")
    if not len(human) or not len(production):
        return Estimate.undefined("no production verdicts" if len(human) else "no labels")
    true_fails, false_passes, false_fails, true_passes = np.bincount(2 * human + judge, minlength=4).tolist()
    passes = int(production.sum())
    fails = len(production) - passes
    if drawn == "by_label":
        test_set = LabelledSet(true_passes, false_fails, true_fails, false_passes)
        return carried_rate(passes, fails, test_set, NO_DRIFT, np.random.default_rng(seed), confidence)
    cells = [
        _cell("pass", passes, n_labels=true_passes + false_passes, n_passed=true_passes),
        _cell("fail", fails, n_labels=false_fails + true_fails, n_passed=false_fails),
    ]
    return corrected_mean([TrafficPart(1, cells)]).estimate(confidence)


def _cell(verdict: str, size: float, n_labels: int, n_passed: int) -> Cell:
    # A verdict that is on a labelled item is possible, even where the production sample lacks it.
    if n_labels and not size:
        size = 1e-9
    return Cell(verdict, size, n_labels, n_passed)


def _binary(name: str, values: ArrayLike) -> NDArray[np.bool_]:
    array = np.asarray(values)
    if array.ndim != 1:
        raise ValueError(f"{name} must be a flat sequence")
    is_pass = np.asarray(array == 1)
    others = array[~is_pass & (array != 0)]
    if len(others):
        raise ValueError(
            f"{name} holds {others.tolist()[0]!r}, but only 1 or True (Pass) and 0 or False (Fail) are answers. "
            "Turn scores into Pass or Fail with a threshold first."
        )
    return is_pass
