"""One project's assets, jobs, schedule and sensor."""

from datetime import date

import dagster as dg

from judge_pipeline.defs.assets import build_asset, run_was_complete
from judge_pipeline.defs.automation import (
    BACKFILL_JOB,
    REFRESH_JOB,
    SHEETS_JOB,
    WEEKLY_JOB,
    alert_sensors,
    label_sensor,
    late_trace_sensor,
    weekly_schedule,
)
from judge_pipeline.defs.resources import ProjectResource
from judge_pipeline.defs.steps import STEPS, Step, anchor_verdicts, verdicts
from judge_pipeline.project import Project
from judge_pipeline.warehouse.publish import read_warehouse
from judge_pipeline.weeks import last_complete_week


def _up_to(step: Step) -> list[Step]:
    return [step, *(each for earlier in step.after for each in _up_to(earlier))]


CALM_CONSOLE = {"loggers": {"console": {"config": {"log_level": "WARNING"}}}}
JOBS = {
    WEEKLY_JOB: ("One week, from its traces to the published results.", STEPS),
    REFRESH_JOB: ("Takes in new labels and republishes.", [step for step in STEPS if not step.weekly]),
    SHEETS_JOB: (
        "One week up to its sheets and the gold labels so far, with no new results.",
        _up_to(anchor_verdicts),
    ),
    BACKFILL_JOB: (
        "Samples and judges a past week, and issues no sheets.",
        _up_to(verdicts),
    ),
}


def build_definitions(project: Project, first_week: date | None = None) -> dg.Definitions:
    weeks = dg.WeeklyPartitionsDefinition(
        start_date=str(first_week or _first_week(project)), day_offset=1, timezone=project.settings.timezone
    )
    return dg.Definitions(
        assets=[build_asset(step, weeks) for step in STEPS],
        asset_checks=[run_was_complete],
        jobs=[
            # Steps are short and share one database, so a process for each would only add start-up time.
            dg.define_asset_job(
                name,
                sorted({step.name for step in steps}),
                description=about,
                config=CALM_CONSOLE,
                executor_def=dg.in_process_executor,
            )
            for name, (about, steps) in JOBS.items()
        ],
        schedules=[weekly_schedule(project)],
        sensors=[label_sensor(project), late_trace_sensor(project), *alert_sensors(project)],
        resources={"judge_project": ProjectResource(folder=str(project.root))},
        executor=dg.in_process_executor,
    )


def _first_week(project: Project) -> date:
    latest = last_complete_week(project.settings.timezone)
    if not project.warehouse.exists():
        return latest
    with read_warehouse(project) as warehouse:
        return min(warehouse.value("SELECT min(week) FROM trace_weeks") or latest, latest)
