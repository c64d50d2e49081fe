"""What people's reading buys, and what their slips cost: python -m benchmarks.reading [RUNS] [CASE]."""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np

from judge_pipeline.warehouse.store import CONNECTION_CONFIG
from testbed.simulations.public_data import DATA
from testbed.simulations.reading import Figure, Outcome, mean_reads, mean_width, of_kind, read_ratio, run_case
from testbed.simulations.reading_worlds import CASES

COLUMNS = "Case", "Weeks", "Rows", "Width", "Read ratio", "Bias", "θ̂", "Four weeks", "Models", "TPR", "TNR"


def _run_named(name: str, seed: int) -> Outcome:
    CONNECTION_CONFIG.update(threads=1)
    return run_case(next(case for case in CASES if case.name == name), seed)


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


def main(runs: int, chosen: str) -> None:
    print(f"| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|")
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for case in (case for case in CASES if chosen in case.name):
            if case.is_public and not DATA.is_dir():
                print(f"Skipped {case.name}: the public data in ../shared is absent.")
                continue
            outcomes = list(pool.map(partial(_run_named, case.name), range(runs)))
            describe = _comparison if of_kind(outcomes, "Δ") else _row
            print(describe(case.name, outcomes), flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 20, sys.argv[2] if len(sys.argv) > 2 else "")
