"""A what-if sweep on evouna, against the truth from all its labels: python -m benchmarks.what_if [RUNS]."""

import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

from testbed.simulations.public_data import require_data
from testbed.simulations.what_if import one_run, traffic


def main(runs: int) -> None:
    traces, figures = traffic(), defaultdict(list)
    for seed in range(runs):
        with tempfile.TemporaryDirectory() as folder:
            for name, rows in one_run(traces, Path(folder), seed).items():
                figures[name] += rows
    print("| Figure | Intervals | Hold the truth | Mean width |\n|---|---|---|---|")
    for name, rows in figures.items():
        low, high, truth = np.array(rows).T
        print(f"| {name} | {len(rows)} | {((low <= truth) & (truth <= high)).mean():.3f} | {(high - low).mean():.3f} |")


if __name__ == "__main__":
    require_data()
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 40)
