"""What starts a run: the weekly schedule, and the sensors for returned labels and late traces."""

import time
from pathlib import Path
from zoneinfo import ZoneInfo

import dagster as dg
from dagster._utils.schedules import is_valid_cron_schedule

from judge_pipeline.defs import alerts
from judge_pipeline.errors import InputError
from judge_pipeline.hashing import digest
from judge_pipeline.labeling.returns.inbox import label_files
from judge_pipeline.project import Project, input_files
from judge_pipeline.warehouse.publish import read_warehouse
from judge_pipeline.weeks import WEEK, week_of

WEEKLY_JOB, REFRESH_JOB = "weekly", "refresh"
BACKFILL_JOB, SHEETS_JOB = "sample_and_judge", "issue_sheets"
# Late traces of an older week, or of one that had no sheets, are judged but not worth people's time.
WEEKS_FOR_FURTHER_SHEETS = "SELECT DISTINCT week FROM items WHERE week > (SELECT max(week) FROM drawn_weeks) - 28"
# A file that changed this recently may still be on its way.
SECONDS_TO_SETTLE = 5


def weekly_schedule(project: Project) -> dg.ScheduleDefinition:
    if not is_valid_cron_schedule(project.settings.schedule):
        raise InputError("pipeline.yaml: schedule is not a cron line. For Mondays at six, write '0 6 * * 1'.")

    @dg.schedule(
        job_name=WEEKLY_JOB,
        cron_schedule=project.settings.schedule,
        execution_timezone=project.settings.timezone,
        default_status=dg.DefaultScheduleStatus.RUNNING,
        description="Samples and judges the last complete week, issues its sheets, and publishes.",
    )
    def every_week(context: dg.ScheduleEvaluationContext) -> dg.RunRequest:
        today = context.scheduled_execution_time.astimezone(ZoneInfo(project.settings.timezone)).date()
        return dg.RunRequest(partition_key=str(week_of(today) - WEEK))

    return every_week


def label_sensor(project: Project) -> dg.SensorDefinition:
    @dg.sensor(
        job_name=REFRESH_JOB,
        minimum_interval_seconds=30,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Republishes when a sheet is filled in, or a file in labels/ or verdicts/ changes.",
    )
    def labels_returned(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        paths: list[Path] = [*label_files(project), *input_files(project.verdicts)]
        files = [(str(path), (stat := path.stat()).st_size, stat.st_mtime) for path in paths]
        if not files or digest(files) == context.cursor:
            return dg.SkipReason("No label file has changed.")
        if any(0 <= time.time() - changed < SECONDS_TO_SETTLE for *_, changed in files):
            return dg.SkipReason("A file is still being written.")
        context.update_cursor(digest(files))
        return dg.RunRequest()

    return labels_returned


def late_trace_sensor(project: Project) -> dg.SensorDefinition:
    @dg.sensor(
        job_name=WEEKLY_JOB,
        minimum_interval_seconds=60,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Runs a recent week again when a run has counted more than a sliver of late traces in it.",
    )
    def traces_came_late() -> list[dg.RunRequest]:
        if not project.warehouse.exists():
            return []
        with read_warehouse(project) as warehouse:
            weeks = warehouse.rows(f"FROM drawn_weeks WHERE needs_draw AND week IN ({WEEKS_FOR_FURTHER_SHEETS})")
        return [dg.RunRequest(run_key=digest(row), partition_key=str(row["week"])) for row in weeks]

    return traces_came_late


def alert_sensors(project: Project) -> list[dg.SensorDefinition]:
    """They send nothing unless a webhook is set in the environment."""

    @dg.sensor(
        minimum_interval_seconds=60,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description=f"Posts new failed checks and overdue sheets to ${alerts.WEBHOOK_VARIABLE}.",
    )
    def alert_on_problems() -> dg.SkipReason:
        return dg.SkipReason(f"Alerts sent: {alerts.send_alerts(Project(project.root))}.")

    @dg.run_failure_sensor(
        default_status=dg.DefaultSensorStatus.RUNNING, description=f"Posts failed runs to ${alerts.WEBHOOK_VARIABLE}."
    )
    def alert_on_failed_runs(context: dg.RunFailureSensorContext) -> None:
        if alerts.has_webhook():
            run = context.dagster_run
            alerts.post(project, [f"The {run.job_name} run {run.run_id[:8]} failed. Its log is in the Dagster UI."])

    return [alert_on_problems, alert_on_failed_runs]
