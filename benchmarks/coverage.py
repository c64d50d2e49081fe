"""How often 95% intervals hold the true rate: python -m benchmarks.coverage [TRIALS]."""

import sys
from functools import partial

from testbed.simulations.coverage import (
    MODEL_GRID,
    carried,
    difference,
    error_rate,
    rolled_up,
    single,
)
from testbed.simulations.worlds import GRID, HEADER, summary


def main(trials: int) -> None:
    print(HEADER)
    for drawn in ("random", "by_verdict", "by_label"):
        print(
            summary(f"One model, labels drawn `{drawn}`", (single(world, drawn, trials) for world in GRID)), flush=True
        )
    for name, case in (("Roll-up of 2, 5 or 12 models", rolled_up), ("Policy difference", difference)):
        print(summary(name, (case(world, n, trials) for world, n in MODEL_GRID)), flush=True)
    for which, name in enumerate(("TPR", "TNR")):
        print(summary(name, (error_rate(world, which, trials // 2) for world in GRID)), flush=True)
    for name, case in (
        ("no shift", carried),
        ("TPR falls 3 points", partial(carried, tpr_fall=0.03)),
        ("TNR falls 10 points", partial(carried, tnr_fall=0.1)),
    ):
        scores = (case(world, n, trials // 10) for world, n in MODEL_GRID if n == 2)
        print(summary(f"Carried, 2 models, {name}", scores), flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 2000)
