"""Weekly looks at an experiment, and how well `plan` foresees a width: python -m benchmarks.decisions [TRIALS]."""

import sys
from itertools import product

import numpy as np

from testbed.simulations.decisions import (
    EXPERIMENTS,
    false_non_inferior,
    reached_over_planned,
)
from testbed.simulations.worlds import JUDGES, World


def main(trials: int) -> None:
    print("| θ, TPR, TNR | False `non_inferior` | Coverage at week 12 |\n|---|---|---|")
    for world in EXPERIMENTS:
        wrong, covered = false_non_inferior(world, trials)
        print(f"| {world.theta}, {world.tpr}, {world.tnr} | {wrong:.3f} | {covered:.3f} |", flush=True)
    cases = product((0.6, 0.8, 0.9), JUDGES, (0.06, 0.1))
    ratios = np.array(
        [reached_over_planned(World(theta, *judge, 0), target, max(trials // 25, 1)) for theta, judge, target in cases]
    )
    print(f"Reached / planned width, mean by case: {ratios.mean(1).min():.2f} to {ratios.mean(1).max():.2f}")
    print(f"Single weeks within 15% of the plan: {(abs(ratios - 1) <= 0.15).mean():.0%}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
