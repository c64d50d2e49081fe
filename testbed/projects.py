"""Small projects for tests."""

import csv
from contextlib import nullcontext
from datetime import date, datetime, time, timedelta
from functools import cache
from pathlib import Path
from unittest.mock import patch

import dagster as dg
import polars as pl
import pytest
import yaml

from judge_pipeline.defs import launch
from judge_pipeline.defs.assets import published as publishing
from judge_pipeline.defs.jobs import ISSUE_SHEETS, REFRESH, WEEKLY
from judge_pipeline.project import Project
from judge_pipeline.schema import TABLES
from judge_pipeline.traces.sample.sampling import draw_sample, is_drawn
from judge_pipeline.traces.survey import survey_traces
from judge_pipeline.traces.traffic.summary import summarize_traffic
from judge_pipeline.warehouse.publish import read_warehouse
from judge_pipeline.warehouse.store import open_store

WEEK = date(2026, 1, 5)
WEEKS = [WEEK + timedelta(weeks=number) for number in range(12)]
ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the public data in ../shared is absent")


def criterion(**judge):
    return {
        "question": "Is the answer right?",
        "pass": "It is right.",
        "fail": "It is wrong.",
        "judge": judge or {"recorded": "tool"},
    }


def make_project(root, **settings):
    """Write or rewrite pipeline.yaml."""
    for folder in ("traces", "verdicts", "labels"):
        (root / folder).mkdir(parents=True, exist_ok=True)
    settings = {"criteria": {"correct": criterion()}} | settings
    (root / "pipeline.yaml").write_text(yaml.safe_dump(settings, sort_keys=False))
    return Project(root)


def write_traces(project, week=WEEK, n=200, models=("small", "large"), name=None, **columns):
    """Traces whose answer says whether it is right, and a recorded judge that passes every third wrong one."""
    index = range(n * len(models))
    ids = [f"{name or week}-{i}" for i in index]
    wrong = [i // len(models) % 5 == 0 for i in index]
    traces = {
        "trace_id": ids,
        "timestamp": [datetime.combine(week, time(12)) + timedelta(days=i % 7) for i in index],
        "model": [models[i % len(models)] for i in index],
        "input": [f"Question {each}" for each in ids],
        "output": ["a wrong answer" if each else "a right answer" for each in wrong],
    } | {column: [value(i) for i in index] for column, value in columns.items()}
    pl.DataFrame(traces).write_parquet(project.traces / f"{name or week}.parquet")
    verdicts = ["fail" if each and i // len(models) % 3 else "pass" for i, each in enumerate(wrong)]
    recorded = pl.DataFrame({"trace_id": ids, "criterion": "correct", "judge": "tool", "verdict": verdicts})
    recorded.write_parquet(project.verdicts / f"{name or week}.parquet")


def honest(item):
    return "Pass" if "right" in item["output"] else "Fail"


def read_sheet(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def write_csv(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def fill_sheets(project, week=WEEK, answer=honest, who="*"):
    """Return the week's sheets in labels/, with the same answer under every criterion."""
    for sheet in sorted((project.sheets / str(week)).glob(f"{who}.csv")):
        items = read_sheet(sheet)
        criteria = [name for name in project.settings.criteria if name in items[0]]
        write_csv(
            project.labels / f"{week}-{sheet.name}", [item | dict.fromkeys(criteria, answer(item)) for item in items]
        )


def run_week(project, week=WEEK, rejudge=False):
    """Run the weekly job under the settings as they are now."""
    _run_quickly(project, WEEKLY, week, rejudge)


def run_refresh(project):
    _run_quickly(project, REFRESH)


def issue_sheets(project, week=WEEK):
    """Run the job that goes as far as the week's sheets, without the analysis."""
    _run_quickly(project, ISSUE_SHEETS, week)


def _run_quickly(project, job, week=None, rejudge=False):
    """Dagster runs the job. Its history and the report's page are left out, as they take most of a small run."""
    with (
        patch.object(launch, "open_instance", lambda _: nullcontext(_instance_without_history())),
        patch.object(publishing, "write_reports", lambda *_: []),
    ):
        launch.run_job(Project(project.root), job, week, rejudge)


@cache
def _instance_without_history():
    instance = dg.DagsterInstance.ephemeral()
    instance.handle_new_event = lambda *_, **__: None
    # Looking up each asset's past in the empty history would take a fifth of a run.
    nothing = dg.EventRecordsResult([], "", has_more=False)
    instance.fetch_materializations = instance.fetch_observations = lambda *_, **__: nothing
    instance.get_asset_records = lambda *_, **__: []
    return instance


def draw_week(store, project, week):
    """Read the trace files and draw the week, for tests of that stage alone. Return whether the week has a sample."""
    survey_traces(store, project)
    draw_sample(store, project, week)
    summarize_traffic(store, project.settings)
    return is_drawn(store, week)


def query(project, sql):
    with read_warehouse(project) as warehouse:
        return warehouse.rows(sql)


def facts(project, sql):
    with open_store(project) as store:
        return store.rows(sql)


def rate(project, name="all", week=WEEK, criterion="correct"):
    return query(project, f"FROM pass_rates WHERE name = '{name}' AND week = '{week}' AND criterion = '{criterion}'")[0]


def problems(project):
    return " ".join(row["message"] for row in query(project, "FROM problems ORDER BY ALL"))


def published(project):
    """Every published table, without its clock times."""
    columns = "COLUMNS(lambda name: NOT ends_with(name, '_at') AND name <> 'first_seen')"
    with read_warehouse(project) as warehouse:
        names = [table.name for table in TABLES if table.published]
        return {name: warehouse.rows(f"SELECT {columns} FROM {name} ORDER BY ALL") for name in names}
