"""Run every benchmark: python -m benchmarks [--quick] [NAME ...]."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from benchmarks.timing import QUICK, ROOT


class Benchmark(NamedTuple):
    """A module, with its arguments for the figures in the docs and for a quick look. None leaves it out of that."""

    name: str
    full: str = ""
    quick: str | None = "--quick"

    @property
    def arguments(self) -> str | None:
        return self.quick if QUICK else self.full


# These go by the clock, so each has the machine to itself.
ALONE = [
    Benchmark("commands"),
    Benchmark("many_traces"),
    Benchmark("exports"),
    Benchmark("many_groups", "categories", "--quick categories"),
    Benchmark("many_weeks", quick=None),
    Benchmark("throughput"),
    Benchmark("workers"),
]
# These count outcomes or processor time. The longest come first, so that no core waits long at the end.
SIDE_BY_SIDE = [
    Benchmark("many_groups", "wide", None),
    Benchmark("kills", "100", "1 judging"),
    Benchmark("reading", "16", "2 alone"),
    Benchmark("untidy", "12", "1 Unsure"),
    Benchmark("improve", "4", None),
    Benchmark("decisions", "1000", "20"),
    Benchmark("confidence", "20", None),
    Benchmark("peers", "400", "2"),
    Benchmark("what_if", "40", "1"),
    Benchmark("failure_modes", "8", "1"),
    Benchmark("questions", "40 1", "1 1"),
    Benchmark("questions", "10 4", None),
    Benchmark("coverage", "600", "10"),
    Benchmark("one_table", "200", "5"),
    Benchmark("audit_design", "400", "5"),
    Benchmark("second_stratifier", "1000", "20"),
    Benchmark("scores_and_pairs", "1000", "20"),
]
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def run(benchmark: Benchmark) -> bool:
    """Print its output in one piece, and return whether it succeeded."""
    command = [sys.executable, "-m", f"benchmarks.{benchmark.name}", *benchmark.arguments.split()]
    environment = os.environ if benchmark in ALONE else os.environ | ONE_THREAD
    start = time.perf_counter()
    ended = subprocess.run(command, cwd=ROOT, env=environment, stdout=subprocess.PIPE, text=True)
    seconds = time.perf_counter() - start
    print(
        f"\n# {benchmark.name} {benchmark.arguments}\n\n{ended.stdout.strip()}\n\nIt took {seconds:.0f} s.", flush=True
    )
    return ended.returncode == 0


def main() -> int:
    """Go on after one that fails, as the others have taken too long to be thrown away."""
    names = {argument for argument in sys.argv[1:] if argument != "--quick"}
    if unknown := names - {each.name for each in [*ALONE, *SIDE_BY_SIDE]}:
        sys.exit(f"No such benchmark: {', '.join(sorted(unknown))}.")
    failed = []
    for benchmarks, at_once in ((ALONE, 1), (SIDE_BY_SIDE, os.cpu_count())):
        chosen = [each for each in benchmarks if each.arguments is not None and (not names or each.name in names)]
        with ThreadPoolExecutor(at_once) as pool:
            failed += [each.name for each, is_sound in zip(chosen, pool.map(run, chosen), strict=True) if not is_sound]
    if failed:
        print(f"Failed: {', '.join(failed)}.", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
