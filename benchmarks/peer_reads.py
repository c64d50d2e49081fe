"""The peers on the weeks of the reading benchmark, with as many rows read by the same people."""

import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from functools import cache, partial
from importlib.util import find_spec
from io import StringIO

import numpy as np
import polars as pl

from benchmarks.peer_methods import Method, Week, available_methods, between
from judge_pipeline.hashing import seed_of
from judge_pipeline.stats import Estimate
from testbed.simulations.reading import Outcome, of_kind
from testbed.simulations.reading_worlds import Case

OURS = "judge-pipeline"
# Given a week, and what people would say of each of its traces, it gives an interval.
Peer = Callable[[Week, np.ndarray], Estimate]


def _on_random_labels(method: Method, week: Week, labels: np.ndarray) -> Estimate:
    return method.interval(week._replace(truth=labels))


def _with_glide(week: Week, labels: np.ndarray) -> Estimate:
    """Its sampler is told how often each verdict is wrong that week, which a user could only guess."""
    from glide.estimators import ASIMeanEstimator
    from glide.samplers import ActiveSampler

    is_wrong = labels != week.verdicts
    error = np.where(week.verdicts, is_wrong[week.verdicts].mean(), is_wrong[~week.verdicts].mean())
    chances, drawn = ActiveSampler().sample(np.sqrt(error + 1e-3), week.n_labels, random_seed=0)
    result = ASIMeanEstimator().estimate(np.where(drawn == 1, labels, np.nan), week.verdicts.astype(float), chances)
    return between(result.confidence_interval.lower_bound, result.confidence_interval.upper_bound)


@cache
def peers() -> dict[str, Peer]:
    # Peers warn about small samples on hundreds of calls, which would bury the tables.
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    with redirect_stdout(StringIO()):
        methods = [method for method in available_methods() if not method.name.startswith(OURS)]
    found: dict[str, Peer] = {method.name: partial(_on_random_labels, method) for method in methods}
    if find_spec("glide"):
        found["GLIDE, active sampling"] = _with_glide
    return found


def _weeks(case: Case, outcome: Outcome, rng: np.random.Generator) -> Iterator[tuple[Week, np.ndarray]]:
    for traces, n_read in zip(outcome.traces.partition_by("week"), outcome.reads, strict=True):
        shuffled = traces[rng.permutation(len(traces))]
        rows = shuffled.select("trace_id", "truth").iter_rows(named=True)
        labels = np.array([case.reader(row, case.annotators[0], rng) for row in rows])
        verdicts = shuffled.select(pl.col("verdict") == "pass").to_series().to_numpy()
        yield Week(shuffled["truth"].to_numpy(), verdicts, n_read), labels


def scores(case: Case, outcome: Outcome, seed: int) -> dict[str, list[tuple[bool, float]]]:
    """Return, for each method and week, whether its interval held the truth and how wide it was."""
    found = {OURS: [(figure.holds, figure.high - figure.low) for figure in of_kind([outcome], "all")]}
    for week, labels in _weeks(case, outcome, np.random.default_rng(seed_of("peers", case.name, seed))):
        for name, peer in peers().items():
            estimate = peer(week, labels)
            if estimate.width is not None:
                found.setdefault(name, []).append((estimate.holds(week.truth.mean()), estimate.width))
    return found
