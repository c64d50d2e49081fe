"""Untidy weeks through the pipeline's own draw and analysis: python -m benchmarks.untidy [RUNS] [CASE]."""

import math
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np

from judge_pipeline.warehouse.store import CONNECTION_CONFIG
from testbed.simulations.untidy import (
    Outcome,
    coverage,
    run_case,
)
from testbed.simulations.untidy_weeks import CASES, HEALTHY


def _run_named(name: str, seed: int) -> Outcome:
    CONNECTION_CONFIG.update(threads=1)
    return run_case(next(case for case in [*CASES, HEALTHY] if case.name == name), seed)


def main(runs: int, chosen: str) -> None:
    kinds = ["θ̂", "TPR", "TNR", "Four weeks", "Category", "Change", "Δ", "Latest Δ"]
    print(f"| Case | {' | '.join(kinds)} | Passes the gate | Said to fall |\n{'|---' * (len(kinds) + 3)}|")
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for case in (case for case in [*CASES, HEALTHY] if chosen in case.name):
            # The healthy project is published every week, and the others only once, so it gets fewer runs.
            n_runs = math.ceil(runs / 2) if case is HEALTHY else runs
            outcomes = list(pool.map(partial(_run_named, case.name), range(n_runs)))
            fell = np.mean([each.fell for each in outcomes])
            if case is HEALTHY:
                weeks = [stages for each in outcomes for stages in each.warnings]
                causes = {stage: sum(stage in each for each in weeks) for stage in sorted(set().union(*weeks))}
                quiet = np.mean([not stages for stages in weeks])
                print(f"\nHealthy: quiet in {quiet:.1%} of {len(weeks)} weeks {causes}; said to fall in {fell:.1%}")
                continue
            covered = coverage(outcomes)
            figures = [*(covered[kind] for kind in kinds), np.mean([each.passed_wrongly for each in outcomes]), fell]
            print(f"| {case.name} | {' | '.join(f'{each:.3f}' for each in figures)} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100, sys.argv[2] if len(sys.argv) > 2 else "")
