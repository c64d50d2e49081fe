"""Many files, many traces and much text: python -m benchmarks.many_traces [small_files|reading|judged] [--quick]."""

import shutil
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.timing import QUICK, Timing, in_turns, print_header, print_row, run_parts, time_command, time_python
from judge_pipeline.project import Project
from testbed.projects import WEEK, criterion, make_project

TRACES = f"""
SELECT md5(i::VARCHAR) AS trace_id, TIMESTAMP '{WEEK}' + to_seconds(i % 604800) AS timestamp,
    'model-' || i % 3 AS model, 'policy-' || i % 2 AS policy,
    repeat(md5('q' || i) || ' ', 6) AS input, repeat(md5('a' || i) || ' ', 12) AS output,
    (i % 1000) / 1e5 AS cost_usd, 200 + hash(i) % 3000 AS latency_ms
FROM range({{n}}) AS each(i)
"""
# Each prints the seconds that its work took, imports left out.
BARE_PASS = """
import duckdb, sys, time
start = time.perf_counter()
duckdb.sql("SELECT max(COLUMNS(*)) FROM query_table($path)", params={"path": sys.argv[1]}).fetchall()
print(time.perf_counter() - start)
"""
OUR_PASS = f"""
import datetime, pathlib, sys, time
from judge_pipeline.project import Project
from testbed.projects import draw_week
from judge_pipeline.warehouse.store import open_store
project = Project(pathlib.Path(sys.argv[1]))
start = time.perf_counter()
with open_store(project) as store:
    assert draw_week(store, project, {WEEK!r})
print(time.perf_counter() - start)
"""
# A check judges every sampled trace and costs nothing.
CHECKED = {"correct": criterion(check={"max_length": 3000})}
EMAIL = r"ann@example\.com"
WRITERS = {"parquet": pl.DataFrame.write_parquet, "jsonl": pl.DataFrame.write_ndjson, "csv": pl.DataFrame.write_csv}
SECONDS_A_WEEK = 7 * 24 * 3600


def prose(rng: np.random.Generator, lengths: np.ndarray) -> pl.Series:
    """Texts of these lengths, cut at random from made-up words with commas, quotes, line breaks and accents."""
    letters = np.array(list("eeettaaooiinnsshrdlcumwfgypbé"))
    words = ["".join(rng.choice(letters, rng.integers(2, 10))) for _ in range(5000)]
    words += ["so,", '"yes"', "end.\n"] * 100 + ["ann@example.com"] * 5
    text = " ".join(rng.choice(words, 400_000))
    starts = rng.integers(0, len(text) - lengths)
    return pl.Series([text[start : start + length] for start, length in zip(starts, lengths, strict=True)])


def traffic(n: int, n_characters: int, seed: int = 0) -> pl.DataFrame:
    """A week of traces in the order of time, whose input and output have so many characters on average."""
    rng = np.random.default_rng(seed)
    seconds = np.sort(rng.integers(0, SECONDS_A_WEEK, n)).astype("timedelta64[s]")
    return pl.DataFrame(
        {
            "trace_id": [f"{key:016x}" for key in rng.integers(0, 2**63, n)],
            "timestamp": np.datetime64(WEEK, "us") + seconds,
            "model": rng.choice(["small", "medium", "large"], n, p=[0.6, 0.3, 0.1]),
            "policy": rng.choice(["cheap", "careful"], n),
            "input": prose(rng, (rng.uniform(0.1, 0.7, n) * n_characters).astype(int)),
            "output": prose(rng, (rng.uniform(0.2, 1.0, n) * n_characters).astype(int)),
            # One row in a thousand is a bad one.
            "cost_usd": np.where(np.arange(n) % 1000 == 0, -1, rng.exponential(0.002, n).round(6)),
            "latency_ms": rng.lognormal(6.5, 0.6, n).astype(int),
            "region": rng.choice(["eu", "us"], n),
        }
    )


def write_files(project: Project, traces: pl.DataFrame, ending: str, n_files: int) -> None:
    for number, part in enumerate(traces.iter_slices(len(traces) // n_files)):
        WRITERS[ending](part, project.traces / f"{number:05}.{ending}")


def run(project: Project) -> Timing:
    return time_command("run", "--project", project.root)


def first_and_later_run(folder: Path, traces: pl.DataFrame, ending: str, n_files: int) -> tuple[float, float]:
    project = make_project(folder / "project", criteria=CHECKED)
    write_files(project, traces, ending, n_files)
    seconds = run(project).seconds, run(project).seconds
    shutil.rmtree(project.root)
    return seconds


def small_files(folder: Path) -> None:
    """The same traces in one file and in many. The later run finds nothing new."""
    cases = [(ending, 1000, 100) for ending in WRITERS] + [("parquet", 20_000, 20)]
    print_header("Files", "One file, s", "Many, s", "Ratio", "More for each file, ms", "Later run: one, s", "Many, s")
    for ending, n_files, n_in_each in cases[:1] if QUICK else cases:
        traces = traffic(n_files * n_in_each, 600)
        one, one_later = first_and_later_run(folder, traces, ending, 1)
        many, many_later = first_and_later_run(folder, traces, ending, n_files)
        figures = one, many, many / one, 1000 * (many - one) / n_files, one_later, many_later
        print_row(f"{n_files:,} in {ending}", *(f"{each:.2f}" for each in figures))


def bare_pass(path: Path) -> float:
    return float(time_python("-c", BARE_PASS, path).output.split()[-1])


def our_pass(project: Project, peaks: list[float]) -> float:
    shutil.rmtree(project.state, ignore_errors=True)
    timing = time_python("-c", OUR_PASS, project.root)
    peaks.append(timing.peak_gb)
    return float(timing.output.split()[-1])


def reading(folder: Path) -> None:
    """Indexing one big file and drawing its week, against a query that reads each of its columns once."""
    sizes = {"parquet": 500_000} if QUICK else {"parquet": 10**7, "jsonl": 10**6, "csv": 10**6}
    print_header("Traces", "Bare pass, s", "Ours, s", "Ratio", "Peak GB")
    for ending, n in sizes.items():
        project = make_project(folder / "reading")
        path = project.traces / f"week.{ending}"
        # A process counts the memory of the one that started it as its own, so this one stays small.
        time_python("-c", "import duckdb, sys; duckdb.execute(sys.argv[1])", f"COPY ({TRACES.format(n=n)}) TO '{path}'")
        peaks: list[float] = []
        figures = in_turns(partial(bare_pass, path), partial(our_pass, project, peaks), rounds=1 if QUICK else 2)
        print_row(f"{n:,} in {ending}", *(f"{each:.1f}" for each in figures), f"{max(peaks):.2f}")
        shutil.rmtree(project.root)


def write_long_traces(path: str, n: int, n_characters: int) -> None:
    """Write them a part at a time, into one file."""
    import pyarrow.parquet

    parts = (traffic(10_000, n_characters, seed).to_arrow() for seed in range(n // 10_000))
    first = next(parts)
    with pyarrow.parquet.ParquetWriter(path, first.schema) as writer:
        writer.write_table(first)
        for part in parts:
            writer.write_table(part)


def judged(folder: Path) -> None:
    """A whole run in which every trace is drawn, redacted and judged."""
    n, n_characters = 10_000 if QUICK else 200_000, 5000
    project = make_project(folder, criteria=CHECKED, sample={"traces_per_model": n}, traces={"redact": [EMAIL]})
    arguments = str(project.traces / "week.parquet"), n, n_characters
    time_python("-c", f"from benchmarks.many_traces import write_long_traces; write_long_traces{arguments}")
    timing = run(project)
    print_header("Traces drawn", "Characters in each", "Seconds", "Peak GB")
    print_row(f"{n:,}", f"{n_characters:,}", f"{timing.seconds:.0f}", f"{timing.peak_gb:.2f}")


if __name__ == "__main__":
    # The parts that measure memory come first, while this process is small.
    run_parts(reading, judged, small_files)
