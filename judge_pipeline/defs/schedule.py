"""The weekly schedule."""

from datetime import date, datetime, time
from zoneinfo import ZoneInfo

import dagster as dg

from judge_pipeline.config.settings import Settings
from judge_pipeline.defs.jobs import WEEKLY
from judge_pipeline.defs.naming import Names
from judge_pipeline.errors import InputError
from judge_pipeline.weeks import WEEK, week_of

TIME_FORMAT = "%Y-%m-%d-%H:%M"


def weekly_schedule(settings: Settings, names: Names) -> dg.ScheduleDefinition:
    def last_week(context: dg.ScheduleEvaluationContext) -> dg.RunRequest:
        today = context.scheduled_execution_time.astimezone(ZoneInfo(settings.timezone)).date()
        return dg.RunRequest(partition_key=str(week_of(today) - WEEK))

    try:
        return dg.ScheduleDefinition(
            names.of("every_week"),
            job_name=names.of(WEEKLY.name),
            cron_schedule=settings.schedule,
            execution_fn=last_week,
            execution_timezone=settings.timezone,
            default_status=dg.DefaultScheduleStatus.RUNNING,
            description="Samples and judges the last complete week, issues its sheets, and publishes.",
        )
    except dg.DagsterInvalidDefinitionError:
        remedy = "For Mondays at six, write '0 6 * * 1'."
        raise InputError(f"pipeline.yaml: schedule is not a cron line. {remedy}") from None


def is_due(settings: Settings, week: date) -> bool:
    """Return whether the schedule's time has come since the week ended."""
    end = datetime.combine(week + WEEK, time())
    # Dagster's time windows are its public way to list the times of a cron line.
    times = dg.TimeWindowPartitionsDefinition(
        start=end, cron_schedule=settings.schedule, timezone=settings.timezone, fmt=TIME_FORMAT, end_offset=1
    )
    first_time = times.get_first_partition_key()
    return first_time is not None and first_time <= datetime.now(ZoneInfo(settings.timezone)).strftime(TIME_FORMAT)
