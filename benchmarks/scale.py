"""Many traces, many weeks and many verdicts: python -m benchmarks.scale [reading|weeks|judged]."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from datetime import timedelta
from pathlib import Path
from statistics import median

import duckdb

from judge_pipeline.project import Project
from testbed.projects import WEEK, criterion, fill_sheets, make_project, run_week, write_traces

FIRST_WEEK = WEEK - timedelta(weeks=26)
TRACES = f"""
SELECT md5(i::VARCHAR) AS trace_id, TIMESTAMP '{WEEK}' + to_seconds(i % 604800) AS timestamp,
    'model-' || i % 3 AS model, 'policy-' || i % 2 AS policy,
    repeat(md5('q' || i) || ' ', 6) AS input, repeat(md5('a' || i) || ' ', 12) AS output,
    (i % 1000) / 1e5 AS cost_usd, 200 + hash(i) % 3000 AS latency_ms
FROM range($n) AS each(i)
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


def measured(*arguments: object) -> tuple[str, float, float]:
    """A Python process's output, its seconds and its peak memory in GB."""
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, output
    return output, time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def run(project: Project) -> tuple[float, float]:
    return measured("-m", "judge_pipeline", "run", "--project", project.root)[1:]


def reading(folder: Path) -> None:
    print("| Traces | Bare pass, s | Ours, s | Ratio | Peak GB |\n|---|---|---|---|---|")
    for ending, n in (("parquet", 10**6), ("parquet", 10**7), ("jsonl", 10**6), ("jsonl", 4 * 10**6)):
        project = make_project(folder / "reading")
        path = project.traces / f"week.{ending}"
        duckdb.execute(f"COPY ({TRACES.replace('$n', str(n))}) TO '{path}'")
        bare = min(float(measured("-c", BARE_PASS, path)[0].split()[-1]) for _ in range(2))
        output, _, memory = measured("-c", OUR_PASS, project.root)
        print(
            f"| {n:,} in {ending} | {bare:.1f} | {float(output):.1f} | {float(output) / bare:.1f} | {memory:.2f} |",
            flush=True,
        )
        shutil.rmtree(project.root)


def year_of_weeks(folder: Path) -> None:
    """Three models of 2,000 traces a week, two policies, and each week's sheets returned. It keeps four moments."""
    project = make_project(folder / "weeks", annotators=["a", "b"])

    def keep(name: str) -> None:
        shutil.copytree(project.root, folder / name, symlinks=True)

    for number in range(1, 53):
        week = FIRST_WEEK + timedelta(weeks=number - 1)
        write_traces(
            project, week, n=2000, models=("s", "m", "l"), policy=lambda i: f"p{i % 2}", latency_ms=lambda i: i
        )
        if number in (4, 52):
            keep(f"week {number}")
        run_week(project, week)
        if number == 52:
            keep("idle")
        fill_sheets(project, week)
    keep("returned")


def compare(folder: Path, first: str, second: str) -> None:
    """They take turns, because the machine's speed drifts."""

    def seconds(name: str) -> float:
        with tempfile.TemporaryDirectory() as scratch:
            return run(Project(shutil.copytree(folder / name, Path(scratch, "copy"), symlinks=True)))[0]

    pairs = [(seconds(first), seconds(second)) for _ in range(5)]
    one, other = (median(each) for each in zip(*pairs, strict=True))
    print(f"{first}: {one:.1f} s. {second}: {other:.1f} s. Ratio: {median(b / a for a, b in pairs):.2f}.", flush=True)


def weeks(folder: Path) -> None:
    year_of_weeks(folder)
    compare(folder, "week 4", "week 52")
    compare(folder, "idle", "returned")


def judged(folder: Path) -> None:
    for n in (50_000, 200_000, 400_000):
        criteria = {"correct": criterion(check={"bans": ["ab0"]})}
        project = make_project(folder / str(n), criteria=criteria, sample={"traces_per_model": n})
        duckdb.execute(f"COPY ({TRACES.replace('$n', str(n))}) TO '{project.traces / 'week.parquet'}'")
        seconds, memory = run(project)
        print(f"{n:,} traces judged by a check: {seconds:.0f} s, peak {memory:.2f} GB.", flush=True)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("reading", "weeks", "judged"):
        with tempfile.TemporaryDirectory() as scratch:
            {"reading": reading, "weeks": weeks, "judged": judged}[part](Path(scratch))
