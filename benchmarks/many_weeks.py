"""The weekly run of an old project against that of a young one: python -m benchmarks.many_weeks."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.timing import QUICK, in_turns, print_header, print_row, run_parts, time_command
from judge_pipeline.project import Project
from judge_pipeline.warehouse.store import open_store
from judge_pipeline.weeks import WEEK, last_complete_week
from testbed.projects import facts, make_project, write_csv
from testbed.simulations.reading import export
from testbed.simulations.reading_worlds import LONG_TAIL
from testbed.simulations.stages import draw_and_deal, take_in_labels

YOUNG, OLD = 4, 12 if QUICK else 104
PEOPLE = ["ana", "ben", "cho"]
# Two policies are compared from the first week to the last, and people slip, so that there are second looks.
TRAFFIC = LONG_TAIL._replace(holdout=0.5)
SLIPS = 0.04


def live_through(folder: Path) -> None:
    """Keep a copy of the project as the young and the old week begin: last week's sheets are back, and new traces wait.

    The week before each is run by the command. The others go through the stages alone, which is far quicker.
    """
    project = make_project(folder / "project", annotators=PEOPLE)
    rng = np.random.default_rng(0)
    weeks = [last_complete_week("UTC") - (OLD - number) * WEEK for number in range(1, OLD + 1)]
    truths: dict[str, bool] = {}
    for number, traces in enumerate(TRAFFIC(weeks, rng), start=1):
        week = weeks[number - 1]
        truths.update(traces.select("trace_id", "truth").iter_rows())
        export(project, week, traces.with_columns(latency_ms=pl.Series(rng.integers(200, 3000, len(traces)))))
        if number in (YOUNG, OLD):
            shutil.copytree(project.root, folder / str(number), symlinks=True)
        if number == OLD:
            return
        if number + 1 in (YOUNG, OLD):
            time_command("run", "--project", project.root)
        else:
            with open_store(project) as store:
                if number > 1:
                    take_in_labels(store, project)
                draw_and_deal(store, project, week)
        items = facts(project, f"FROM items WHERE week = '{week}' ORDER BY item_id")
        passes = [truths[item["trace_id"]] != (rng.random() < SLIPS) for item in items]
        labels = [
            {"item_id": item["item_id"], "correct": "Pass" if is_pass else "Fail"}
            for item, is_pass in zip(items, passes, strict=True)
        ]
        write_csv(project.labels / f"{week}.csv", labels)


def _seconds_of_run(kept: Path) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        project = Project(shutil.copytree(kept, Path(scratch, "copy"), symlinks=True))
        seconds = time_command("run", "--project", project.root).seconds
        latest = "week = (SELECT max(week) FROM items)"
        assert facts(project, f"FROM risk_models WHERE is_used AND {latest}")
        assert facts(project, f"FROM items WHERE kind = 'second_look' AND {latest}")
        return seconds


def weeks(folder: Path) -> None:
    live_through(folder)
    young, old = folder / str(YOUNG), folder / str(OLD)
    early, late, ratio = in_turns(lambda: _seconds_of_run(young), lambda: _seconds_of_run(old))
    print_header("A weekly run", f"Week {YOUNG}, s", f"Week {OLD}, s", "Ratio")
    print_row("With a risk model and second looks", f"{early:.1f}", f"{late:.1f}", f"{ratio:.2f}")


if __name__ == "__main__":
    run_parts(weeks)
