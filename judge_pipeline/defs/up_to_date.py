"""Leave out a run that would find nothing to do. Telling so needs no Dagster, which takes seconds to start."""

import sys
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import NamedTuple

from judge_pipeline.config.judges import Judge
from judge_pipeline.defs.home import dagster_home
from judge_pipeline.errors import InputError
from judge_pipeline.files import Version, version_of, write_whole
from judge_pipeline.hashing import code_digest, digest
from judge_pipeline.ingest.files import clear_scratch
from judge_pipeline.judging.specs import resolve
from judge_pipeline.labeling.returns.inbox import digest_of
from judge_pipeline.project import Project, files_at, input_files
from judge_pipeline.traces.files.sources import list_sources
from judge_pipeline.warehouse.store import Store, locked, open_store
from judge_pipeline.weeks import today

# What the next run would try again: judging that failed or met its budget, batches, and files that could not be read
# or cleaned.
LEFT_TO_DO = """
SELECT (
    SELECT count(*) FROM problems
    WHERE severity <> 'warning' OR stage LIKE 'judging%' OR stage LIKE 'batches%' OR stage = 'privacy'
)
    + (SELECT count(*) FROM judge_batches)
    + (SELECT count(*) FROM trace_files WHERE file_id IS NULL)
"""


class Inputs(NamedTuple):
    """All that a run depends on. Sheets stand apart, as a run writes some itself."""

    sheets: dict[str, Version]
    others: str


def run_if_needed(project: Project) -> date | None:
    """Run the latest week, unless nothing has changed since a run that finished it. Return it, if there is one."""
    with locked(project):
        inputs = _read_inputs(project)
        if inputs and (week := _week_up_to_date(project, inputs)):
            # A command that was killed while it read a file has changed nothing else.
            clear_scratch(project)
            # Dagster's services need this folder, and whoever deletes it is told that a run makes it again.
            dagster_home(project)
            print("Nothing has changed since the last run.", file=sys.stderr)
            return week
        from judge_pipeline.defs.launch import run_pipeline

        week = run_pipeline(project)
        if inputs and week:
            _note_finished_run(project, inputs, week)
        return week


def _read_inputs(project: Project) -> Inputs | None:
    """Return None where only a run can tell what is new, or can say what is wrong."""
    settings = project.settings
    if any(source.is_pulled or source.is_remote for source in settings.traces.sources):
        return None
    try:
        files = [*input_files(project.labels), *input_files(project.verdicts)]
        files += [path for written in settings.imported_paths for path in files_at(project, written)]
        others = digest(
            # Checks, overdue sheets and Dagster's freshness all go by the calendar.
            today(settings.timezone),
            code_digest(),
            settings.model_dump(mode="json"),
            # A source's option replaces the general one if it is written, even with its default value.
            project.settings_file.read_bytes(),
            list(_judges_recipes(project)),
            {name: source.version for name, source in list_sources(project, watching=True).items()},
            _versions(project, files),
        )
    except InputError:
        return None
    return Inputs(_versions(project, input_files(project.sheets)), others)


def _week_up_to_date(project: Project, inputs: Inputs) -> date | None:
    """Return the week of the last run, if that left nothing to do and nothing has changed since."""
    mark = _mark(project)
    if not mark.exists():
        return None
    week, _, state = mark.read_text().partition(" ")
    return date.fromisoformat(week) if state == _state(project, inputs) else None


def _note_finished_run(project: Project, before: Inputs, week: date) -> None:
    """Remember a run that leaves nothing to do, with its inputs as they were when it began."""
    sheets = _versions(project, input_files(project.sheets))
    changed = [name for name in {*sheets, *before.sheets} if sheets.get(name) != before.sheets.get(name)]
    with open_store(project) as store:
        if store.value(LEFT_TO_DO) or not all(_is_taken_in(store, project, name) for name in changed):
            return
    write_whole(_mark(project), f"{week} {_state(project, before._replace(sheets=sheets))}".encode())


def _is_taken_in(store: Store, project: Project, sheet: str) -> bool:
    """A sheet that changed during the run is one that it wrote, or one that somebody saved too late for it."""
    path = project.root / sheet
    known = store.value("SELECT arg_max(sha256, sequence) FROM label_files WHERE file = $file", file=sheet)
    return path.is_file() and known == digest_of(sheet, path.read_bytes())


def _state(project: Project, inputs: Inputs) -> str:
    """Other commands change the database, and anyone may delete what a run has written."""
    database_and_log = project.state.glob(f"{project.database.name}*")
    written = [*database_and_log, project.unpublished_mark, project.warehouse, *input_files(project.reports)]
    return digest(inputs, _versions(project, written), length=32)


def _judges_recipes(project: Project) -> Iterator[str]:
    """A recipe covers a judge's template and the source of its checks."""
    for criterion in project.settings.criteria.values():
        strata = [Judge(check=check) for check in criterion.strata]
        for judge in (criterion.judge, *criterion.challengers.values(), *strata):
            yield resolve(project, criterion.rubric, judge).recipe


def _versions(project: Project, paths: list[Path]) -> dict[str, Version]:
    return {project.name_of(path): version_of(path) for path in paths if path.exists()}


def _mark(project: Project) -> Path:
    return project.state / "up-to-date"
