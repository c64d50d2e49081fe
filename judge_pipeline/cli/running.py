"""Commands that run the pipeline or show it in a browser. Dagster is imported late, to keep the others quick."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from judge_pipeline.cli.judges import print_dry_run
from judge_pipeline.cli.options import Folder, Week, choose_project, open_project
from judge_pipeline.cli.printing import say, shown_path
from judge_pipeline.cli.summary import print_summary
from judge_pipeline.defs.home import dagster_home
from judge_pipeline.defs.up_to_date import run_if_needed
from judge_pipeline.errors import InputError, PipelineError
from judge_pipeline.formatting import listed
from judge_pipeline.project import Project
from judge_pipeline.warehouse.publish import read_warehouse
from judge_pipeline.warehouse.store import locked, open_store


def run(
    project: Folder = None,
    week: Week = None,
    backfill: Annotated[bool, typer.Option("--all", help="Backfill every week. Only the latest gets sheets.")] = False,
    rejudge: Annotated[bool, typer.Option("--rejudge", help="Move an old week to today's rubric and judge.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only print the calls and their estimated cost.")] = False,
) -> None:
    if week and backfill:
        raise InputError("Give --week or --all, not both.")
    if dry_run:
        return print_dry_run(open_project(project), week, backfill, rejudge)
    with _alerting(choose_project(project)):
        opened = open_project(project)
        if week or backfill or rejudge:
            from judge_pipeline.defs.launch import run_pipeline

            week = run_pipeline(opened, week, backfill, rejudge)
        else:
            week = run_if_needed(opened)
        with read_warehouse(opened) as warehouse:
            exit_code = print_summary(warehouse, opened, week)
            first = warehouse.value("SELECT min(week) FROM trace_weeks")
    if week is None and not exit_code:
        raise InputError(
            f"The traces start in the week of {first}, which has not begun. Check their dates."
            if first
            else f"There are no traces yet. Put Parquet, CSV or JSONL files in {shown_path(opened.traces)}."
        )
    raise typer.Exit(exit_code)


def confirm(project: Folder = None, week: Week = None) -> None:
    opened = open_project(project)
    from judge_pipeline.defs.launch import refresh_results
    from judge_pipeline.traces.traffic.summary import confirm_gaps

    with locked(opened):
        with open_store(opened) as store:
            week, gaps = confirm_gaps(store, week)
        refresh_results(opened)
    say(f"The week of {week} counts as complete without the usual traffic of {listed(gaps)}.")
    with read_warehouse(opened) as warehouse:
        raise typer.Exit(print_summary(warehouse, opened, week))


@contextmanager
def _alerting(project: Project) -> Iterator[None]:
    from judge_pipeline.defs.alerts import Undelivered, send_alerts

    failure = None
    try:
        yield
    except Exception as error:
        # Only our own messages are known to hold no secret.
        failure = str(error) if isinstance(error, PipelineError) else f"{type(error).__name__}. See its output."
        raise
    finally:
        try:
            send_alerts(project, failure)
        except Undelivered as error:
            say(str(error), "yellow", error=True)


def report(project: Folder = None, week: Week = None) -> None:
    from judge_pipeline.pages.report import write_report

    opened = open_project(project)
    with read_warehouse(opened) as warehouse:
        week = week or warehouse.value("SELECT max(week) FROM traffic")
        if week is None or not warehouse.value("SELECT count(*) FROM traffic WHERE week = $week", week=week):
            raise InputError("Nothing is published for that week. See `judge-pipeline status`.")
        say(shown_path(write_report(warehouse, opened, week)))


def ui(
    project: Folder = None,
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on.")] = 3000,
    host: Annotated[str, typer.Option(help="The address to listen on. Dagster has no login.")] = "127.0.0.1",
) -> None:
    opened = open_project(project)
    home = dagster_home(opened)
    say(f"Starting Dagster at http://{host}:{port}. Stop it with Ctrl-C.")
    # Dagster loads .env from its working directory, and `run` does not. Starting elsewhere keeps the two alike.
    os.chdir(home)
    arguments = [
        "dev",
        "-m",
        "judge_pipeline.definitions",
        "--host",
        host,
        "--port",
        str(port),
        "--log-level",
        "warning",
    ]
    environment = os.environ | {"DAGSTER_HOME": str(home), "PYTHONWARNINGS": "ignore"}
    os.execve(sys.executable, [sys.executable, "-m", "dagster", *arguments], environment)
