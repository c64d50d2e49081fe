"""Run every benchmark: python -m benchmarks [--quick] [NAME ...]."""

import subprocess
import sys
import time
from typing import NamedTuple

from benchmarks.timing import QUICK, ROOT


class Sizes(NamedTuple):
    """A benchmark's arguments for the figures in the docs, and for a quick look. None leaves it out of that."""

    full: str = ""
    quick: str | None = "--quick"


BENCHMARKS = {
    "commands": Sizes(),
    "many_traces": Sizes(),
    "exports": Sizes(),
    "many_groups": Sizes(quick="--quick categories"),
    "many_weeks": Sizes(quick=None),
    "throughput": Sizes(),
    "workers": Sizes(),
    "kills": Sizes("100", "1 judging"),
    "one_table": Sizes("200", "5"),
    "coverage": Sizes("600", "10"),
    "audit_design": Sizes("400", "5"),
    "second_stratifier": Sizes("1000", "20"),
    "scores_and_pairs": Sizes("1000", "20"),
    "decisions": Sizes("1000", "20"),
    "what_if": Sizes("40", "1"),
    "improve": Sizes("8", None),
    "confidence": Sizes("10", None),
    "questions": Sizes("", "1 1"),
    "failure_modes": Sizes("8", "1"),
    "reading": Sizes("16", "2 alone"),
    "untidy": Sizes("100", "1 Unsure"),
    "peers": Sizes("400", "2"),
}


def main() -> int:
    """Go on after one that fails, as the others have taken too long to be thrown away."""
    failed = []
    for name in [argument for argument in sys.argv[1:] if argument != "--quick"] or BENCHMARKS:
        arguments = BENCHMARKS[name].quick if QUICK else BENCHMARKS[name].full
        if arguments is None:
            continue
        print(f"\n## {name} {arguments}", flush=True)
        start = time.perf_counter()
        if subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *arguments.split()], cwd=ROOT).returncode:
            failed.append(name)
        print(f"\n{name} took {time.perf_counter() - start:.0f} s.", flush=True)
    if failed:
        print(f"Failed: {', '.join(failed)}.", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
