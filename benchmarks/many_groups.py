"""Many categories, models, criteria, policies and people: python -m benchmarks.many_groups [categories|wide]."""

import shutil
import tempfile
from datetime import datetime, time
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.timing import (
    QUICK,
    ROOT,
    Timing,
    in_turns,
    print_header,
    print_row,
    released_code,
    run_parts,
    time_command,
)
from judge_pipeline.project import Project
from testbed.projects import WEEK, criterion, make_project, read_sheet, write_csv

WIDE = {"models": 60, "criteria": 30, "policies": 20, "annotators": 20}


def varied_project(
    folder: Path, models: int, traces=2000, categories=5, criteria=1, policies=2, annotators=3
) -> Project:
    """One week with recorded verdicts. Each answer says in digits which criteria it meets, for people to go by."""
    names = [f"criterion_{number}" for number in range(criteria)]
    people = [f"person_{number}" for number in range(annotators)]
    project = make_project(folder, criteria=dict.fromkeys(names, criterion()), annotators=people)
    rng = np.random.default_rng(0)
    n = models * traces
    meets = rng.random((n, criteria)) < 0.85
    traces = pl.DataFrame(
        {
            "trace_id": [f"trace-{number}" for number in range(n)],
            "timestamp": np.datetime64(datetime.combine(WEEK, time()), "ms") + rng.integers(7 * 86_400_000, size=n),
            "model": [f"model-{number}" for number in rng.integers(models, size=n)],
            "policy": [f"policy-{number}" for number in rng.integers(policies, size=n)],
            "category": [f"category-{number}" for number in rng.integers(categories, size=n)],
            "input": [f"What is the state of order {number}?" for number in rng.permutation(n)],
            "output": ["Here it is: " + "".join(row) for row in np.where(meets, "1", "0")],
            "cost_usd": rng.random(n) / 100,
            "latency_ms": rng.integers(200, 3000, size=n),
        }
    )
    traces.write_parquet(project.traces / "week.parquet")
    passes = rng.random((n, criteria)) < np.where(meets, 0.95, 0.3)
    verdicts = [
        traces.select("trace_id", criterion=pl.lit(name), judge=pl.lit("tool"), verdict=pl.Series(verdict))
        for name, verdict in zip(names, np.where(passes, "pass", "fail").T, strict=True)
    ]
    pl.concat(verdicts).write_parquet(project.verdicts / "week.parquet")
    return project


def return_sheets(project: Project) -> None:
    """Simulated people fill in their sheets, and slip on one label in fifty."""
    rng = np.random.default_rng(1)
    for sheet in sorted((project.sheets / str(WEEK)).glob("*.csv")):
        items = read_sheet(sheet)
        for item in items:
            for name, digit in zip(project.settings.criteria, item["output"].split()[-1], strict=True):
                item[name] = "Pass" if (digit == "1") != (rng.random() < 0.02) else "Fail"
        write_csv(project.labels / sheet.name, items)


def two_runs(unrun: Project, code: Path = ROOT) -> tuple[Timing, Timing]:
    """Time the run that issues the sheets, and the one that takes them back."""
    with tempfile.TemporaryDirectory() as scratch:
        project = Project(shutil.copytree(unrun.root, Path(scratch, "copy")))
        first = time_command("run", "--project", project.root, code=code)
        return_sheets(project)
        return first, time_command("run", "--project", project.root, code=code)


def categories(folder: Path) -> None:
    one, many = (varied_project(folder / str(n), models=20, categories=n) for n in (1, 400))

    def seconds(project: Project) -> float:
        return sum(run.seconds for run in two_runs(project))

    with_one, with_many, ratio = in_turns(lambda: seconds(one), lambda: seconds(many))
    print_header("20 models, before and after labels", "One category, s", "400 categories, s", "Ratio")
    print_row("Both runs", f"{with_one:.1f}", f"{with_many:.1f}", f"{ratio:.2f}")


def wide(folder: Path) -> None:
    """The release takes many minutes even over the smaller week, so the quick form leaves it out."""

    def print_runs(name: str, project: Project, code: Path = ROOT) -> None:
        runs = two_runs(project, code)
        print_row(name, *(f"{run.cpu_seconds:.0f}" for run in runs), f"{max(run.peak_gb for run in runs):.1f}")

    print_header("60 models, 30 criteria, 20 policies, 20 people", "First run, CPU s", "With labels, CPU s", "Peak GB")
    small = varied_project(folder / "small", traces=200, **WIDE)
    print_runs("12,000 traces", small)
    if not QUICK:
        with released_code() as release:
            print_runs("The same under the release", small, release)
        print_runs("120,000 traces", varied_project(folder / "large", traces=2000, **WIDE))


if __name__ == "__main__":
    run_parts(categories, wide)
