"""What people's reading buys, and what their slips cost: python -m benchmarks.reading [RUNS] [CASE]."""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np

from benchmarks import peer_reads
from judge_pipeline.warehouse.store import CONNECTION_CONFIG
from testbed.simulations.public_data import DATA
from testbed.simulations.reading import Figure, Outcome, mean_reads, mean_width, of_kind, read_ratio, run_case
from testbed.simulations.reading_worlds import CASES

WITH_PEERS = (
    "evouna",
    "A long tail, with telling text",
    "A good judge alone",
    "4% slips at θ 0.9, two people",
    "3% slips at θ 0.97",
)
COLUMNS = "Case", "Weeks", "Rows", "Width", "Read ratio", "Bias", "θ̂", "Four weeks", "Models", "TPR", "TNR"


Scores = dict[str, list[tuple[bool, float]]]


def _run_named(name: str, seed: int) -> tuple[Outcome, Scores]:
    CONNECTION_CONFIG.update(threads=1)
    case = next(case for case in CASES if case.name == name)
    outcome = run_case(case, seed)
    return outcome, peer_reads.scores(case, outcome, seed) if name in WITH_PEERS else {}


def _coverage(figures: list[Figure]) -> str:
    return f"{np.mean([figure.holds for figure in figures]):.3f}" if figures else ""


def _row(name: str, outcomes: list[Outcome]) -> str:
    weekly = of_kind(outcomes, "all")
    errors = 100 * np.array([figure.value - figure.truth for figure in weekly])
    cells = [
        name,
        str(len(weekly)),
        f"{mean_reads(outcomes):.0f}",
        f"{100 * mean_width(weekly):.1f}",
        f"{read_ratio(outcomes):.2f}",
        f"{errors.mean():+.1f} ± {errors.std() / len(errors) ** 0.5:.1f}",
        *(_coverage(of_kind(outcomes, kind)) for kind in ("all", "four weeks", "model", "tpr", "tnr")),
    ]
    return f"| {' | '.join(cells)} |"


def _comparison(name: str, outcomes: list[Outcome]) -> str:
    delta, baseline, candidate = (of_kind(outcomes, kind) for kind in ("Δ", "baseline_theta", "candidate_theta"))
    return (
        f"\n{name}: Δ is {100 * mean_width(delta):.1f} points wide, and covers {_coverage(delta)} "
        f"in {len(delta)} runs. The baseline's θ̂ covers {_coverage(baseline)} "
        f"and the candidate's {_coverage(candidate)}."
    )


def _print_peers(by_case: dict[str, list[Scores]]) -> None:
    print(
        f"\nCoverage and width on the same reads\n\n| Method | {' | '.join(by_case)} |\n{'|---' * (len(by_case) + 1)}|"
    )
    for method in (peer_reads.OURS, *peer_reads.peers()):
        means = [np.mean([week for run in runs for week in run.get(method, ())], axis=0) for runs in by_case.values()]
        print(f"| {method} | {' | '.join(f'{coverage:.3f}, {100 * width:.1f}' for coverage, width in means)} |")


def main(runs: int, chosen: str) -> None:
    print(f"| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|")
    with_peers = {}
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for case in (case for case in CASES if chosen in case.name):
            if case.is_public and not DATA.is_dir():
                print(f"Skipped {case.name}: the public data in ../shared is absent.")
                continue
            results = list(pool.map(partial(_run_named, case.name), range(runs)))
            outcomes = [outcome for outcome, _ in results]
            describe = _comparison if of_kind(outcomes, "Δ") else _row
            print(describe(case.name, outcomes), flush=True)
            if case.name in WITH_PEERS:
                with_peers[case.name] = [scores for _, scores in results]
    if with_peers:
        _print_peers(with_peers)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 20, sys.argv[2] if len(sys.argv) > 2 else "")
