"""What the benchmarks of speed share: timing a process, and the released code to time it against."""

import io
import os
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
RELEASE = "3248cb8"
QUICK = "--quick" in sys.argv
ROUNDS = 1 if QUICK else 3


class Timing(NamedTuple):
    """What one process printed and used."""

    output: str
    seconds: float
    cpu_seconds: float
    peak_gb: float


def time_python(*arguments: object, code: Path = ROOT, exit_codes: tuple[int, ...] = (0,)) -> Timing:
    """Run Python in a process of its own, which imports `judge_pipeline` from the folder `code`."""
    command = [sys.executable, *map(str, arguments)]
    # An installed package is compiled, so compiling is no part of what users wait for.
    environment = os.environ | {"PYTHONPATH": str(code), "PYTHONDONTWRITEBYTECODE": ""}
    start = time.perf_counter()
    with subprocess.Popen(
        command, cwd=code, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    assert os.waitstatus_to_exitcode(status) in exit_codes, output
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Timing(output, seconds, usage.ru_utime + usage.ru_stime, peak_bytes / 1e9)


def time_command(*arguments: object, code: Path = ROOT, exit_codes: tuple[int, ...] = (0,)) -> Timing:
    """Run `judge-pipeline` as a user does, start-up included."""
    return time_python("-m", "judge_pipeline", *arguments, code=code, exit_codes=exit_codes)


def in_turns(first: Callable[[], float], second: Callable[[], float], rounds: int = ROUNDS) -> tuple[float, ...]:
    """Return the median of each, and of the second over the first. They take turns, as a machine's speed drifts."""
    pairs = [(first(), second()) for _ in range(rounds)]
    one, other = (median(each) for each in zip(*pairs, strict=True))
    return one, other, median(later / earlier for earlier, later in pairs)


@contextmanager
def released_code() -> Iterator[Path]:
    """Yield a folder with the last release, compiled as an installed package is."""
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True, check=True).stdout
    with tempfile.TemporaryDirectory() as folder, tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
        time_python("-m", "compileall", "-q", "judge_pipeline", code=Path(folder))
        yield Path(folder)


def print_header(*names: str) -> None:
    print()
    print_row(*names)
    print("|" + "---|" * len(names), flush=True)


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def run_parts(*parts: Callable[[Path], None]) -> None:
    """Run those that the command line names, or else all, each with an empty folder."""
    names = [argument for argument in sys.argv[1:] if argument != "--quick"]
    by_name = {part.__name__: part for part in parts}
    for name in names or by_name:
        with tempfile.TemporaryDirectory() as folder:
            by_name[name](Path(folder))
