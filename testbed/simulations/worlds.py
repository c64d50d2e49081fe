"""Simulated weeks with a known true rate, shared by the benchmarks and their quick versions in the tests."""

from collections.abc import Callable, Iterable
from itertools import product
from typing import NamedTuple

import numpy as np

from judge_pipeline.stats import Estimate
from judge_pipeline.stats.allocation import allocate
from judge_pipeline.stats.cells import Cell

RATES = (0.6, 0.8, 0.9, 0.97)
JUDGES = ((0.9, 0.8), (0.96, 0.78), (0.7, 0.95), (0.98, 0.5), (0.99, 0.95))
LABEL_COUNTS = (50, 100, 200)
N_TRACES = 2000


class World(NamedTuple):
    theta: float
    tpr: float
    tnr: float
    n_labels: int

    def judge(self, truth: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return rng.random(len(truth)) < np.where(truth, self.tpr, 1 - self.tnr)

    def arrays(self, drawn: str, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Labels, their verdicts, and all verdicts of one week."""
        truth = rng.random(N_TRACES) < self.theta
        verdicts = self.judge(truth, rng)
        if drawn == "by_label":
            labels = np.arange(self.n_labels) % 2 == 0
            return labels, self.judge(labels, rng), verdicts
        chosen = np.arange(self.n_labels) if drawn == "random" else by_verdict(verdicts, self.n_labels)
        return truth[chosen], verdicts[chosen], verdicts

    def cells(self, rng: np.random.Generator) -> list[Cell]:
        """One week's audit, drawn by verdict."""
        raw = self.theta * self.tpr + (1 - self.theta) * (1 - self.tnr)
        passes = int(rng.binomial(N_TRACES, raw))
        sizes = {"pass": passes, "fail": N_TRACES - passes}
        rates = {"pass": self.theta * self.tpr / raw, "fail": self.theta * (1 - self.tpr) / (1 - raw)}
        counts = square_root_allocation(self.n_labels, sizes)
        return [Cell(key, sizes[key], n, int(rng.binomial(n, rates[key]))) for key, n in counts.items()]


GRID = [World(theta, *judge, n) for theta, judge, n in product(RATES, JUDGES, LABEL_COUNTS)]


def square_root_allocation(n: int, sizes: dict) -> dict:
    return allocate(n, {key: size**0.5 for key, size in sizes.items()}, sizes)


def by_verdict(verdicts: np.ndarray, n: int) -> np.ndarray:
    """The first items of each verdict, which are random because the traces are."""
    members = {verdict: np.flatnonzero(verdicts == verdict) for verdict in (True, False)}
    counts = square_root_allocation(n, {verdict: len(items) for verdict, items in members.items()})
    return np.concatenate([members[verdict][:count] for verdict, count in counts.items()])


class Score(NamedTuple):
    """Coverage and width are over the trials that gave an interval."""

    coverage: float
    width: float
    refused: float


def score(trial: Callable[[], tuple[Estimate, float]], trials: int) -> Score:
    results = [trial() for _ in range(trials)]
    given = [(estimate.holds(truth), estimate.width) for estimate, truth in results if estimate.value is not None]
    coverage, width = np.mean(given, axis=0) if given else (np.nan, np.nan)
    return Score(float(coverage), float(width), 1 - len(given) / trials)


def summary(name: str, scores: Iterable[Score]) -> str:
    coverage, width, refused = np.array(list(scores)).T
    return (
        f"| {name} | {len(coverage)} | {np.nanmean(coverage):.3f} | {np.nanmin(coverage):.3f} "
        f"| {np.nanmean(width):.3f} | {refused.mean():.3f} |"
    )


HEADER = "| Case | Cells | Mean coverage | Worst cell | Mean width | Refused |\n|---|---|---|---|---|---|"
