"""Play the demo's weeks through the real pipeline."""

import io
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path

import polars as pl
from sqlalchemy import event
from sqlalchemy.pool import Pool

from judge_pipeline.defs.jobs import ISSUE_SHEETS
from judge_pipeline.defs.launch import run_job
from judge_pipeline.defs.up_to_date import run_if_needed
from judge_pipeline.demo import folder
from judge_pipeline.demo.annotators import return_sheets
from judge_pipeline.demo.traffic import TRUTH_COLUMNS, simulate_week
from judge_pipeline.errors import InputError
from judge_pipeline.files import write_whole
from judge_pipeline.project import Project
from judge_pipeline.weeks import WEEK

N_WEEKS = 8
JUDGE_SHIFTS_IN, ANNOTATOR_TURNS_IN = 5, 6


@contextmanager
def _without_waiting_for_the_disk() -> Iterator[None]:
    """Dagster syncs its history at each of thousands of events, but a demo's need not outlive a power cut."""

    def stop_syncing(connection: object, _record: object) -> None:
        if isinstance(connection, sqlite3.Connection):
            connection.execute("PRAGMA synchronous = OFF")

    event.listen(Pool, "connect", stop_syncing)
    try:
        yield
    finally:
        event.remove(Pool, "connect", stop_syncing)


@_without_waiting_for_the_disk()
def play(project: Project, last_week: date, announce: Callable[[int, date], None]) -> pl.DataFrame:
    """Return all traces with their truth. A second call goes on from where the first stopped."""
    first_week = folder.claim(project, last_week - (N_WEEKS - 1) * WEEK)
    truth = pl.DataFrame()
    for number in range(1, N_WEEKS + 1):
        week = first_week + (number - 1) * WEEK
        traffic = simulate_week(week, number)
        truth = pl.concat([truth, traffic.with_columns(week=week)])
        if _trace_file(project, week + WEEK).exists():
            continue
        announce(number, week)
        if number == JUDGE_SHIFTS_IN:
            folder.shift_judge(project)
        if not _trace_file(project, week).exists():
            content = io.BytesIO()
            traffic.drop(TRUTH_COLUMNS).write_parquet(content)
            write_whole(_trace_file(project, week), content.getvalue())
        # Results are rebuilt for all weeks at once, so publishing only at the end gives the same tables sooner.
        if number < N_WEEKS:
            run_job(project, ISSUE_SHEETS, week)
            return_sheets(project, week, truth, lenient=number >= ANNOTATOR_TURNS_IN)
        else:
            run_if_needed(project)
    return truth


def label_open_sheets(project: Project) -> int:
    """Have the simulated annotators return all that is out. Return the number of sheets."""
    if not folder.simulation(project).exists():
        raise InputError(f"{project.root} is not a demo, and simulated labels must stay out of it. Run `demo` first.")
    first_week = folder.claim(project, date.min)
    weeks = {number: first_week + (number - 1) * WEEK for number in range(1, N_WEEKS + 1)}
    truth = pl.concat(simulate_week(week, number) for number, week in weeks.items())
    return sum(return_sheets(project, week, truth, lenient=False) for week in weeks.values())


def _trace_file(project: Project, week: date) -> Path:
    return project.traces / f"{week}.parquet"
