"""The corrected mean on summeval and win rate on pandalm: python -m benchmarks.scores_and_pairs."""

import sys

from testbed.simulations.public_data import require_data
from testbed.simulations.scores_and_pairs import corrected, labels_alone, measure, pandalm, summeval
from testbed.simulations.worlds import HEADER, summary


def main(trials: int) -> None:
    sets = {f"summeval {name}": summeval(name) for name in ("coherence", "consistency", "fluency", "relevance")}
    sets |= {f"pandalm, {judge}": pandalm(judge) for judge in ("gpt-3.5-turbo", "pandalm-7b")}
    print(HEADER)
    for name, items in sets.items():
        for method in (corrected, labels_alone):
            print(summary(f"{name}: {method.__name__}", [measure(items, method, trials)]), flush=True)


if __name__ == "__main__":
    require_data()
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 2000)
