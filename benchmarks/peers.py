"""This product beside its peers, on the same draws: python -m benchmarks.peers [TRIALS]."""

import logging
import sys
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from itertools import product
from time import process_time
from typing import NamedTuple

import numpy as np
import polars as pl

from benchmarks.peer_methods import OURS, Method, Week, available_methods
from benchmarks.timing import print_header
from judge_pipeline.stats import corrected_rate
from testbed.simulations.coverage import generator
from testbed.simulations.public_data import DATA, judged_and_labelled
from testbed.simulations.worlds import JUDGES, LABEL_COUNTS, N_TRACES, RATES, Score, World, score

PUBLIC_JUDGES = {"evouna": "gpt-3.5-turbo-instruct", "nq301": "gpt-4"}
PUBLIC_LABELS = 100
TARGET_WIDTH = 0.06
LABEL_LADDER = (100, 200, 400, 800, 1600)
TIMED_WORLD = World(0.8, 0.9, 0.8, 100)
TIMING_ROUNDS = 7
SECONDS_PER_TIMING = 0.05


class Population(NamedTuple):
    name: str
    rate: float
    draw: Callable[[np.random.Generator], tuple[np.ndarray, np.ndarray]]


class Suite(NamedTuple):
    name: str
    populations: list[Population]
    label_counts: tuple[int, ...]


def simulated(world: World) -> Population:
    def draw(rng):
        truth = rng.random(N_TRACES) < world.theta
        return truth, world.judge(truth, rng)

    return Population(str(world[:3]), world.theta, draw)


def resampled(traces: pl.DataFrame) -> Population:
    truth, passed = traces["truth"].to_numpy(), traces["passed"].to_numpy()

    def draw(rng):
        week = rng.integers(len(truth), size=N_TRACES)
        return truth[week], passed[week]

    return Population(traces["model"][0], truth.mean(), draw)


def available_suites() -> list[Suite]:
    grid = [simulated(World(theta, *judge, 0)) for theta, judge in product(RATES, JUDGES)]
    suites = [Suite("Simulated grid", grid, LABEL_COUNTS)]
    for name, judge in PUBLIC_JUDGES.items():
        if (DATA / name).is_dir():
            models = judged_and_labelled(name, judge).partition_by("model")
            suites.append(Suite(name, [resampled(traces) for traces in models], (PUBLIC_LABELS,)))
        else:
            print(f"Skipped {name}: it is absent from ../shared/data.")
    return suites


def cell_score(method: Method, population: Population, n_labels: int, weeks: int, *key: object) -> Score:
    """The seed leaves the method out, so all see the same weeks, and a slow one sees the first of them."""
    rng = generator("peers", population.name, *key)
    # judgy resamples from numpy's global state.
    np.random.seed(rng.integers(2**32))
    return score(lambda: (method.interval(Week(*population.draw(rng), n_labels)), population.rate), weeks)


def mean_width(scores: Iterable[Score]) -> float:
    return float(np.nanmean([each.width for each in scores]))


def columns(scores: list[Score], weeks: int) -> str:
    """Cells weigh the same, and the standard error is that of their mean coverage."""
    coverage, _, refused = np.array(scores).T
    given = refused < 1
    variance = (coverage * (1 - coverage))[given] / (weeks * (1 - refused[given]))
    return (
        f"{weeks} | {np.nanmean(coverage):.3f} ± {variance.sum() ** 0.5 / given.sum():.3f} "
        f"| {np.nanmin(coverage):.3f} | {mean_width(scores):.3f} | {refused.mean():.1%}"
    )


def print_section(title: str, *names: str) -> None:
    print(f"\n## {title}")
    print_header(*names)


SCORE_COLUMNS = ("Weeks a cell", "Coverage", "Worst cell", "Width", "Refused")


def print_coverage(suite: Suite, methods: list[Method], trials: int) -> None:
    cells = list(product(suite.populations, suite.label_counts))
    slow_weeks = max(trials // min(len(cells), 20), 1)
    print_section(f"{suite.name}, {len(cells)} cells", "Method", *SCORE_COLUMNS)
    # Few weeks make any worst cell look worse, so ours is shown under that handicap too.
    handicapped = OURS._replace(name="judge-pipeline, on the slow peers' weeks only", is_slow=True)
    for method in (*methods, handicapped):
        weeks = slow_weeks if method.is_slow else trials
        scores = [cell_score(method, population, n, weeks, "coverage", n) for population, n in cells]
        print(f"| {method.name} | {columns(scores, weeks)} |", flush=True)


def labels_needed(method: Method, suite: Suite, weeks: int) -> int | None:
    """Where the mean width crosses the target, on a log-log line between two rungs of the ladder."""
    too_wide = None
    for n in LABEL_LADDER:
        width = mean_width(cell_score(method, population, n, weeks, "search") for population in suite.populations)
        rung = np.log([width, n])
        if width <= TARGET_WIDTH:
            if too_wide is None:
                return n
            return round(np.exp(np.interp(np.log(TARGET_WIDTH), *np.transpose([rung, too_wide]))) / 10) * 10
        too_wide = rung
    return None


def print_labels_needed(suite: Suite, methods: list[Method], trials: int) -> None:
    print_section(f"Labels for ±3 points: {suite.name}", "Method", "Labels", *SCORE_COLUMNS)
    for method in methods:
        in_search, in_check = (trials // 5, trials // 2) if method.is_slow else (trials, trials * 5)
        search_weeks, weeks = (max(total // len(suite.populations), 1) for total in (in_search, in_check))
        if (n := labels_needed(method, suite, search_weeks)) is None:
            print(f"| {method.name} | over {LABEL_LADDER[-1]} {'| ' * len(SCORE_COLUMNS)}|")
            continue
        scores = [cell_score(method, population, n, weeks, "check") for population in suite.populations]
        print(f"| {method.name} | {n} | {columns(scores, weeks)} |", flush=True)


def median_seconds(calls: dict[str, Callable[[], object]]) -> dict[str, float]:
    """CPU time, taken in turns, so that other work on the machine weighs on all alike."""

    def seconds(call):
        start, repeats = process_time(), 0
        while (elapsed := process_time() - start) < SECONDS_PER_TIMING:
            call()
            repeats += 1
        return elapsed / repeats

    rounds = [[seconds(call) for call in calls.values()] for _ in range(TIMING_ROUNDS)]
    return dict(zip(calls, np.median(rounds, axis=0), strict=True))


def print_times(methods: list[Method]) -> None:
    week = Week(*simulated(TIMED_WORLD).draw(generator("peers", "time")), TIMED_WORLD.n_labels)
    times = median_seconds({method.name: partial(method.at_defaults, week) for method in methods})
    print_section("Time for one interval, at each method's defaults", "Method", "Milliseconds")
    for name, seconds in times.items():
        print(f"| {name} | {seconds * 1000:.3f} |")
    if "judgy" not in times:
        print("\nSkipped the ratio to judgy: it is not installed.")
        return
    from judgy import estimate_success_rate

    print_section("Speed beside judgy", "Labels drawn", "judgy, ms", "`corrected_rate`, ms", "Ratio")
    for drawn in ("random", "by_label"):
        arrays = TIMED_WORLD.arrays(drawn, generator("peers", "time", drawn))
        theirs, ours = median_seconds(
            {"judgy": partial(estimate_success_rate, *arrays), "ours": partial(corrected_rate, *arrays, drawn=drawn)}
        ).values()
        print(f"| `{drawn}` | {theirs * 1000:.0f} | {ours * 1000:.3f} | {theirs / ours:.0f} |", flush=True)


def main(trials: int) -> None:
    methods, suites = available_methods(), available_suites()
    # Peers warn about small samples on thousands of calls, which would bury the tables.
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    print_times(methods)
    for print_table, suite in product((print_coverage, print_labels_needed), suites):
        print_table(suite, methods, trials)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 400)
