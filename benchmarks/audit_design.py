"""Coverage under the pipeline's own draw, with several criteria and policies: python -m benchmarks.audit_design."""

import sys
from itertools import product

from testbed.simulations.audit_design import coverage
from testbed.simulations.worlds import HEADER, JUDGES, RATES, World, summary


def main(trials: int) -> None:
    print(HEADER)
    for n_criteria, n_policies in ((1, 2), (3, 1), (3, 2)):
        scores = (
            coverage(World(theta, *judge, 50), n_criteria, n_policies, trials)
            for theta, judge in product(RATES, JUDGES)
        )
        print(summary(f"One model, 50 labels; criteria: {n_criteria}, policies: {n_policies}", scores), flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
