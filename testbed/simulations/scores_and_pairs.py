"""The corrected mean on summeval and win rate on pandalm."""

from collections import Counter, defaultdict

import numpy as np
import polars as pl
from scipy import stats

from judge_pipeline.analysis.graded import graded
from judge_pipeline.analysis.groups import Counts
from judge_pipeline.analysis.rates.means import graded_mean
from judge_pipeline.hashing import seed_of
from judge_pipeline.stats import Estimate
from testbed.simulations.audit_design import group_of
from testbed.simulations.public_data import table
from testbed.simulations.worlds import Score, score

N_LABELS = 100


def summeval(criterion: str) -> np.ndarray:
    """The experts' mean and GPT-4o's score for each summary, from 0 to 1."""
    gold = (
        table("summeval", "labels")
        .filter(criterion=criterion)
        .group_by("trace_id")
        .agg(pl.col("label").cast(float).mean())
    )
    judged = table("summeval", "verdicts").filter(criterion=criterion, judge="gpt-4o")
    both = gold.join(judged, on="trace_id").sort("trace_id").select("label", pl.col("verdict").cast(float))
    return (both.to_numpy() - 1) / 4


def pandalm(judge: str) -> np.ndarray:
    both = (
        table("pandalm", "labels")
        .filter("is_gold")
        .join(table("pandalm", "verdicts").filter(judge=judge), on="trace_id")
    )
    outcomes = pl.col("label", "verdict").replace_strict(
        {"a": 1.0, "tie": 0.5, "b": 0.0}, default=None, return_dtype=pl.Float64
    )
    return both.sort("trace_id").select(outcomes).to_numpy()


def corrected(week: np.ndarray) -> Estimate:
    """The week's first items are labelled, and they are random because the week is."""
    rows = defaultdict(Counter)
    for index, (label, judged) in enumerate(week.tolist()):
        row = rows[None if np.isnan(judged) else judged]
        row.update(n_sampled=1, n_requests=1)
        if index < N_LABELS:
            row.update(n_labels=1, outcome_sum=label, outcome_spread=label * (1 - label))
    counts = [
        Counts("all", "unscored" if judged is None else "scored", judged_as=judged, **row)
        for judged, row in rows.items()
    ]
    return graded_mean(graded([group_of(counts)])).distribution.estimate()


def labels_alone(week: np.ndarray) -> Estimate:
    labels = week[:N_LABELS, 0]
    return Estimate(labels.mean(), *stats.t.interval(0.95, N_LABELS - 1, labels.mean(), stats.sem(labels)))


def measure(items: np.ndarray, method, trials: int) -> Score:
    """Each trial resamples the set with replacement. Both methods get the same draws."""
    rng = np.random.default_rng(seed_of(len(items)))
    return score(lambda: (method(items[rng.integers(len(items), size=len(items))]), items[:, 0].mean()), trials)
