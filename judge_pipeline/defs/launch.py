"""Run the jobs in this process, on the project's own Dagster instance, so that the UI shows them later."""

from collections.abc import Sequence
from datetime import date

import dagster as dg
from dagster._core.errors import DagsterAssetCheckFailedError
from dagster._core.instance.ref import InstanceRef

from judge_pipeline.defs.assets import REJUDGE_TAG
from judge_pipeline.defs.automation import (
    BACKFILL_JOB,
    REFRESH_JOB,
    SHEETS_JOB,
    WEEKLY_JOB,
    WEEKS_FOR_FURTHER_SHEETS,
)
from judge_pipeline.defs.event_log import OpenEventLog
from judge_pipeline.defs.graph import build_definitions
from judge_pipeline.defs.home import dagster_home
from judge_pipeline.defs.steps import STEPS
from judge_pipeline.errors import InputError, PipelineError, causes
from judge_pipeline.project import Project
from judge_pipeline.traces.sample.batches import STORED_KEY
from judge_pipeline.traces.sample.sampling import is_spill_over
from judge_pipeline.traces.survey import survey_traces
from judge_pipeline.warehouse.store import Store, locked, open_store
from judge_pipeline.weeks import last_complete_week, week_of

# The command line reports for itself. The instance still records every event.
QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
# Lists these runs under their job in the UI.
LOCATION_TAG = {".dagster/repository": "__repository__@judge_pipeline.definitions"}
COMMAND_TAG = {"judge_pipeline/started_by": "command"}

UNFINISHED_WEEKS = """
SELECT week FROM trace_weeks WHERE week NOT IN (SELECT week FROM versions_in_force)
UNION SELECT week FROM judged_sample WHERE verdict IS NULL
"""


# Weeks with traces that came late or from another week, until those are drawn, judged and on a sheet if they get one.
WEEKS_WITH_LATE_WORK = f"""
SELECT week FROM drawn_weeks WHERE needs_draw
UNION SELECT week FROM traces SEMI JOIN released_traces ON trace_key = {STORED_KEY} ANTI JOIN drawn_weeks USING (week)
UNION SELECT week FROM judged_sample
WHERE week IN (SELECT week FROM drawn_weeks WHERE n_batches > 1) AND batch > 1 AND list_contains($criteria, criterion)
    AND (verdict IS NULL OR week IN ({WEEKS_FOR_FURTHER_SHEETS}) AND trace_id NOT IN (
        SELECT trace_id FROM audit_sample WHERE NOT in_audit UNION SELECT trace_id FROM items
    ))
"""


def _instance(project: Project) -> dg.DagsterInstance:
    home = dagster_home(project)
    event_log = {
        "module": OpenEventLog.__module__,
        "class": OpenEventLog.__name__,
        "config": {"base_dir": f"{home}/history/runs"},
    }
    return dg.DagsterInstance.from_ref(InstanceRef.from_dir(str(home), overrides={"event_log_storage": event_log}))


def check_week(project: Project, week: date) -> None:
    if week != week_of(week):
        raise InputError(f"{week} is not a Monday. That week is {week_of(week)}.")
    if week > (latest := last_complete_week(project.settings.timezone)):
        raise InputError(f"The week of {week} is not over, and a sample is drawn only once. The latest is {latest}.")


def weeks_to_run(store: Store, project: Project, week: date | None, backfill: bool, rejudge: bool) -> list[date]:
    """The given week; else the latest complete one, after those with late traces and in a backfill the unfinished."""
    if week:
        check_week(project, week)
        return [week]
    survey_traces(store, project)
    latest = last_complete_week(project.settings.timezone)
    weeks = store.column("SELECT week FROM trace_weeks WHERE week <= $latest ORDER BY week", latest=latest)
    weeks = [each for each in weeks if each != weeks[-1] or not is_spill_over(store, each)]
    if backfill and rejudge:
        return weeks
    wanted = set(weeks[-1:]) | set(store.column(WEEKS_WITH_LATE_WORK, criteria=list(project.settings.criteria)))
    if backfill:
        wanted |= set(store.column(UNFINISHED_WEEKS))
    return [each for each in weeks if each in wanted]


def run_pipeline(
    project: Project, week: date | None = None, backfill: bool = False, rejudge: bool = False
) -> date | None:
    """Return the week that was run, or None where there is none."""
    with locked(project):
        with open_store(project) as store:
            weeks = weeks_to_run(store, project, week, backfill, rejudge)
            get_sheets = store.column(WEEKS_FOR_FURTHER_SHEETS)
        week = weeks[-1] if weeks else None
        jobs: list[tuple[str, date | None]] = [
            (SHEETS_JOB if each in get_sheets else BACKFILL_JOB, each) for each in weeks[:-1]
        ]
        jobs.append((WEEKLY_JOB if week else REFRESH_JOB, week))
        # A backfill moves all weeks to today's judge. Otherwise only the week that was asked for moves.
        if rejudge and not backfill and jobs[:-1]:
            execute(project, jobs[:-1])
            jobs = jobs[-1:]
        execute(project, jobs, rejudge)
    return week


def refresh_results(project: Project) -> None:
    """Publish again, and draw nothing."""
    execute(project, [(REFRESH_JOB, None)])


def execute(project: Project, jobs: Sequence[tuple[str, date | None]], rejudge: bool = False) -> None:
    first_week = jobs[0][1] or last_complete_week(project.settings.timezone)
    definitions = build_definitions(project, first_week)
    tags = LOCATION_TAG | COMMAND_TAG | ({REJUDGE_TAG: "true"} if rejudge else {})
    with locked(project), _instance(project) as instance:
        # The lock is ours, so these were killed. Left as they are, they would fill the daemon's queue.
        for run in instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTED], tags=COMMAND_TAG)):
            instance.report_run_failed(run, "The process ended before the run did.")
        for name, week in jobs:
            try:
                definitions.resolve_job_def(name).execute_in_process(
                    QUIET, instance, str(week) if week else None, tags=tags
                )
            except DagsterAssetCheckFailedError:
                _raise_if_unpublished(project)
            except BaseException as error:
                if any(isinstance(each, dg.DagsterExecutionInterruptedError) for each in causes(error)):
                    raise KeyboardInterrupt from None
                raise


def _raise_if_unpublished(project: Project) -> None:
    """A blocking check keeps the results back. What fails the check after them is in the published `problems`."""
    blocking = [check.name for step in STEPS for check in step.checks if check.blocking]
    with open_store(project) as store:
        if findings := store.column("SELECT message FROM problems WHERE list_contains($names, stage)", names=blocking):
            raise PipelineError("\n".join([*findings, "Nothing new was published."]))
