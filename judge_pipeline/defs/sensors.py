"""The sensors that start a run when files change or batches end. None does while a run is going."""

import time
from collections.abc import Sequence
from datetime import date, timedelta
from pathlib import Path
from typing import Any, TypeVar

import dagster as dg
from pydantic import BaseModel, ValidationError

from judge_pipeline.config.settings import Settings
from judge_pipeline.defs.jobs import REFRESH, WEEKLY
from judge_pipeline.defs.naming import Names
from judge_pipeline.defs.schedule import is_due
from judge_pipeline.defs.tags import CATCHING_UP
from judge_pipeline.defs.week_choice import WEEKS_FOR_FURTHER_SHEETS
from judge_pipeline.errors import InputError
from judge_pipeline.files import version_of
from judge_pipeline.hashing import digest
from judge_pipeline.judging.batches.collecting import is_still_running
from judge_pipeline.judging.batches.ledger import Batch, batches_of, weeks_with_batches
from judge_pipeline.judging.llm.failures import CallError
from judge_pipeline.labeling.returns.listing import label_files
from judge_pipeline.project import Project, files_at, input_files
from judge_pipeline.traces.files.sources import list_sources
from judge_pipeline.traces.sample.sampling import has_traces, is_drawn
from judge_pipeline.warehouse.store import is_busy, open_store
from judge_pipeline.weeks import last_complete_week, today

Cursor = TypeVar("Cursor", bound=BaseModel)

RUNNING = dg.DefaultSensorStatus.RUNNING
BUSY = "A run of this project is going."
# A file that changed this recently may still be on its way.
SECONDS_TO_SETTLE = 5
# The wait doubles with each try, so that a lasting fault does not fill the history.
SECONDS_TO_FIRST_RETRY, LONGEST_WAIT_SECONDS = 300, 86_400


class LastRefresh(BaseModel):
    """The cursor of the label sensor."""

    files: str = ""
    asked_at: float = 0
    n_retries: int = 0


class WeeksTried(BaseModel):
    """The cursor of the trace sensor: what it has asked for since the files last changed."""

    files: str = ""
    weeks: list[date] = []
    # When it last started over, and how often it has done so for a source that was down.
    started_at: float = 0
    n_retries: int = 0


class LastCollection(BaseModel):
    """What the batch sensor last asked a run for, in one week."""

    batches: str = ""
    asked_at: float = 0
    n_retries: int = 0


class Collections(BaseModel):
    """The cursor of the batch sensor."""

    weeks: dict[date, LastCollection] = {}


def label_sensor(folder: Path, names: Names) -> dg.SensorDefinition:
    @dg.sensor(
        name=names.of("labels_returned"),
        job_name=names.of(REFRESH.name),
        minimum_interval_seconds=30,
        default_status=RUNNING,
    )
    def labels_returned(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Publishes when a sheet, label file, verdict file or pipeline.yaml changes, or a run left work unpublished."""
        project = Project(folder)
        paths = [*label_files(project), *input_files(project.verdicts), *_listed_imports(project)]
        if not paths and not project.database.exists():
            return dg.SkipReason("There is nothing to publish yet.")
        if reason := _reason_to_wait(project, paths):
            return dg.SkipReason(reason)
        last = _cursor(context, LastRefresh)
        request = LastRefresh(files=_digest_of([*paths, project.settings_file]), asked_at=time.time())
        if request.files == last.files and _changed_at(project.unpublished_mark) <= last.asked_at:
            if _changed_at(project.warehouse) >= last.asked_at:
                return dg.SkipReason("No label file has changed.")
            if not _has_waited(last.asked_at, last.n_retries):
                return dg.SkipReason("The last change is not published yet. If its run failed, it is tried again.")
            request.n_retries = last.n_retries + 1
        context.update_cursor(request.model_dump_json())
        return dg.RunRequest()

    return labels_returned


def trace_sensor(folder: Path, names: Names, jobs: Sequence[Any]) -> dg.SensorDefinition:
    @dg.sensor(name=names.of("trace_files_changed"), jobs=jobs, minimum_interval_seconds=60, default_status=RUNNING)
    def trace_files_changed(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """When trace files change, runs each week that was waiting for them, or else counts the new traces.

        It never asks a database or an API, where each look may cost money. It starts a run a day that does.
        """
        project = Project(folder)
        if reason := _reason_to_wait(project, input_files(project.traces)):
            return dg.SkipReason(reason)
        sources = list_sources(project, watching=True)
        pulled = _looks_at_pulled_sources(project.settings)
        if not sources and not pulled and not project.database.exists():
            return dg.SkipReason("There are no trace files yet.")
        # A file can also be mended by a mapping or an encoding in the settings.
        files = digest(
            [(each.name, each.version, each.encoding, each.options.model_dump()) for each in sources.values()] + pulled
        )
        tried = _cursor(context, WeeksTried)
        has_changed = files != tried.files
        if has_changed:
            tried = WeeksTried(files=files, started_at=time.time())
        elif not _has_passing_failure(project):
            tried.n_retries = 0
        elif _has_waited(tried.started_at, tried.n_retries):
            tried = WeeksTried(files=files, started_at=time.time(), n_retries=tried.n_retries + 1)
            has_changed = True
        request: dg.RunRequest | dg.SkipReason = dg.SkipReason("No trace file has changed.")
        if weeks := [week for week in _waiting_weeks(project) if week not in tried.weeks]:
            tried.weeks.append(weeks[0])
            request = dg.RunRequest(
                job_name=names.of(WEEKLY.name), partition_key=str(weeks[0]), tags={CATCHING_UP: "true"}
            )
        elif has_changed:
            request = dg.RunRequest(job_name=names.of(REFRESH.name))
        context.update_cursor(tried.model_dump_json())
        return request

    return trace_files_changed


def late_trace_sensor(folder: Path, names: Names) -> dg.SensorDefinition:
    @dg.sensor(
        name=names.of("traces_came_late"),
        job_name=names.of(WEEKLY.name),
        minimum_interval_seconds=60,
        default_status=RUNNING,
    )
    def traces_came_late() -> list[dg.RunRequest] | dg.SkipReason:
        """Runs a recent week again when a run has counted more than a sliver of late traces in it."""
        project = Project(folder)
        if not project.database.exists():
            return dg.SkipReason("No week is drawn yet.")
        if is_busy(project):
            return dg.SkipReason(BUSY)
        with open_store(project) as store:
            weeks = store.rows(f"FROM drawn_weeks WHERE needs_draw AND week IN ({WEEKS_FOR_FURTHER_SHEETS})")
        # A running week would ask people for a further sheet with each hour's export.
        over = [row for row in weeks if row["week"] <= last_complete_week(project.settings.timezone)]
        return [dg.RunRequest(run_key=digest(row), partition_key=str(row["week"])) for row in over]

    return traces_came_late


def _listed_imports(project: Project) -> list[Path]:
    """Settings that cannot be read name none. The run that their change starts says what is wrong."""
    try:
        return [path for written in project.settings.imported_paths for path in files_at(project, written)]
    except InputError:
        return []


def batch_sensor(folder: Path, names: Names) -> dg.SensorDefinition:
    @dg.sensor(
        name=names.of("batches_ended"),
        job_name=names.of(WEEKLY.name),
        minimum_interval_seconds=120,
        default_status=RUNNING,
    )
    def batches_ended(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Runs a week again once the provider has ended all of its batches."""
        project = Project(folder)
        if not project.database.exists():
            return dg.SkipReason("No batch is out.")
        if is_busy(project):
            return dg.SkipReason(BUSY)
        with open_store(project) as store:
            by_week = {week: batches_of(store, project, week) for week in weeks_with_batches(store)}
        asked = {week: last for week, last in _cursor(context, Collections).weeks.items() if week in by_week}
        for week, batches in by_week.items():
            last = asked.get(week, LastCollection())
            taken = digest(sorted(batch.provider_id for batch in batches if batch.provider_id))
            is_retry = taken == last.batches
            if (is_retry and not _has_waited(last.asked_at, last.n_retries)) or _any_is_running(batches):
                continue
            n_retries = last.n_retries + 1 if is_retry else 0
            asked[week] = LastCollection(batches=taken, asked_at=time.time(), n_retries=n_retries)
            context.update_cursor(Collections(weeks=asked).model_dump_json())
            return dg.RunRequest(partition_key=str(week), tags={CATCHING_UP: "true"})
        return dg.SkipReason(f"Weeks that wait for batches: {len(by_week)}." if by_week else "No batch is out.")

    return batches_ended


def _any_is_running(batches: Sequence[Batch]) -> bool:
    try:
        return any(map(is_still_running, batches))
    except CallError as failure:
        # A fault that a person must mend, such as a refused key, is left to a run, which fails with its message.
        return failure.kind == "transient"


def _waiting_weeks(project: Project) -> list[date]:
    """Return the weeks that a run could not draw, and the latest if its time has come and it is not drawn.

    A week that had no traces is among them only once a refresh has found some.
    """
    latest = last_complete_week(project.settings.timezone)
    with open_store(project) as store:
        causes = dict(store.column("SELECT (week, cause) FROM held_weeks"))
        if not is_drawn(store, latest) and is_due(project.settings, latest):
            causes.setdefault(latest, "no_traces")
        return sorted(week for week, cause in causes.items() if cause != "no_traces" or has_traces(store, week))


def _looks_at_pulled_sources(settings: Settings) -> list[Any]:
    """Return something that changes with those sources' settings, and each day once the latest week is due."""
    pulled = [source.model_dump() for source in settings.traces.sources if source.is_pulled]
    if not pulled:
        return []
    latest = last_complete_week(settings.timezone)
    return [pulled, today(settings.timezone) if is_due(settings, latest) else latest + timedelta(days=6)]


def _has_passing_failure(project: Project) -> bool:
    """Return whether the last run met a source that was down, or a file that may be readable by now."""
    with open_store(project) as store:
        return bool(store.value("SELECT count(*) FROM trace_files WHERE file_id IS NULL"))


def _has_waited(since: float, n_retries: int) -> bool:
    return time.time() >= since + min(SECONDS_TO_FIRST_RETRY << n_retries, LONGEST_WAIT_SECONDS)


def _reason_to_wait(project: Project, paths: Sequence[Path]) -> str | None:
    if is_busy(project):
        return BUSY
    if any(0 <= time.time() - _changed_at(path) < SECONDS_TO_SETTLE for path in paths):
        return "A file is still being written."
    return None


def _digest_of(paths: Sequence[Path]) -> str:
    return digest([(str(path), *version_of(path)) for path in paths])


def _changed_at(path: Path) -> float:
    return path.stat().st_mtime if path.exists() else 0


def _cursor(context: dg.SensorEvaluationContext, model: type[Cursor]) -> Cursor:
    """A cursor that was set by hand, or by an earlier release, counts as none."""
    try:
        return model.model_validate_json(context.cursor or "{}")
    except ValidationError:
        return model()
