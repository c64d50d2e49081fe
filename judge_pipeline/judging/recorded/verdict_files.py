"""Take in the verdicts that another tool recorded."""

import hashlib
from contextlib import suppress

from judge_pipeline.hashing import digest
from judge_pipeline.ingest.errors import UnreadableFileError, explained_errors
from judge_pipeline.ingest.imports import (
    Import,
    NotInTheseTraces,
    TraceTables,
    file_import,
    list_imports,
    missing_from_traces,
)
from judge_pipeline.ingest.rejections import file_problem, forget_rejections, reject_rows
from judge_pipeline.judging.recorded.verdict_rows import recorded_judges, stage_verdicts
from judge_pipeline.progress import track
from judge_pipeline.project import Project, input_files
from judge_pipeline.redaction import redact
from judge_pipeline.schema.judging import RECORDED_VERDICTS
from judge_pipeline.schema.traces import VERDICT_FILES
from judge_pipeline.warehouse.memory import unlimited_memory
from judge_pipeline.warehouse.problems import Problem, report_problems
from judge_pipeline.warehouse.rewriting import rewrite_column
from judge_pipeline.warehouse.store import Store
from judge_pipeline.warehouse.writers import Writer

WRITER = Writer(
    writes=(RECORDED_VERDICTS, VERDICT_FILES),
    reads=("erased_traces",),
)

STAGE = "recorded verdicts"
KEY = 'trace_id, criterion, judge, "order"'
WERE_READ = (
    "SELECT count(*) FROM verdict_files WHERE list_contains($files, file) AND coalesce(content, problem) NOTNULL"
)


def import_recorded_verdicts(store: Store, project: Project, trace_tables: TraceTables = list) -> None:
    """Append what is new or changed in verdicts/ and the listed sources to `recorded_verdicts`."""
    imports, problems = _all_imports(project, trace_tables)
    known = set(store.column("SELECT file_id FROM verdict_files"))
    with track("Reading recorded verdicts", len(imports)) as advance:
        for each in imports:
            file_id = int(digest(each.name, each.version, _reading_settings(project, each), length=15), 16)
            if file_id not in known:
                with unlimited_memory(store.connection):
                    _import_file(store, project, each, file_id)
            advance(1)
    with store.transaction():
        # Gone files are forgotten last, so that a renamed file is known by its content.
        for file in set(store.column("SELECT file FROM verdict_files")) - {each.name for each in imports}:
            store.execute("DELETE FROM verdict_files WHERE file = $file", file=file)
            forget_rejections(store, STAGE, file)
        found = store.rows("SELECT problem AS message, severity FROM verdict_files WHERE problem NOTNULL ORDER BY file")
        in_traces = [each.name for each in imports if each.traces]
        if in_traces and not store.value(WERE_READ, files=in_traces):
            problems.append(missing_from_traces("verdicts"))
        report_problems(store, STAGE, [*(Problem(**each) for each in found), *problems])


def _all_imports(project: Project, trace_tables: TraceTables) -> tuple[list[Import], list[Problem]]:
    """A file in verdicts/ that is listed as a source too is read only as that."""
    settings = project.settings
    listed, problems = list_imports(project, "verdicts", settings.encoding, trace_tables)
    paths = sorted(set(input_files(project.verdicts)) - {each.path for each in listed})
    in_folder = []
    for path in paths:
        # An exporter may rename or remove a file at any moment.
        with suppress(FileNotFoundError):
            in_folder.append(file_import(project, path, settings.verdicts.mapping_of(), settings.encoding))
    return [*in_folder, *listed], problems


def _reading_settings(project: Project, wanted: Import) -> object:
    settings = project.settings
    kinds = {name: each.kind for name, each in settings.criteria.items()}
    judges = [(name, judge.recorded, judge.threshold is None) for name, judge in recorded_judges(settings)]
    return wanted.encoding, wanted.mapping.model_dump(), kinds, judges, settings.traces.judges_single_calls


def _content_of(project: Project, wanted: Import) -> str:
    """Return a digest that two tables share if they give the same verdicts."""
    content = wanted.name, wanted.version
    if wanted.path:
        with explained_errors(), wanted.path.open("rb") as stream:
            content = hashlib.file_digest(stream, "sha256").hexdigest(), None
    return digest(content, _reading_settings(project, wanted), length=32)


def _import_file(store: Store, project: Project, wanted: Import, file_id: int) -> None:
    file = wanted.name
    try:
        content = _content_of(project, wanted)
        twins = store.rows("SELECT severity FROM verdict_files WHERE content = $content", content=content)
        if any(twin["severity"] is None for twin in twins):
            with store.transaction():
                forget_rejections(store, STAGE, file)
                _remember(store, file, file_id, content, None)
            return
        stage_verdicts(store, project, wanted)
        with store.transaction():
            _clean_reasoning(store, project.settings.traces.redact)
            forget_rejections(store, STAGE, file)
            problem = reject_rows(store, STAGE, file, "FROM arrived")
            # A twin with bad rows is read only to list them under this file's name.
            if not twins and not (problem and problem.severity == "bad_input"):
                _append_changes(store, file)
            store.execute("DROP TABLE arrived")
            _remember(store, file, file_id, content, problem)
    except UnreadableFileError as error:
        problem = None if isinstance(error, NotInTheseTraces) else file_problem(file, error)
        with store.transaction():
            forget_rejections(store, STAGE, file)
            _remember(store, file, file_id if error.lasting else None, None, problem)


def _clean_reasoning(store: Store, patterns: list[str]) -> None:
    """The other tool saw the whole trace, and may quote it."""
    store.execute("UPDATE arrived SET reasoning = NULL WHERE trace_id IN (SELECT trace_id FROM erased_traces)")
    if patterns:
        for column in ("reasoning", "cause"):
            rewrite_column(store, "arrived", column, lambda text: redact(text, patterns))


def _append_changes(store: Store, file: str) -> None:
    """A verdict that this file gave before is no news, so a growing file does not undo another's correction."""
    columns = f"{KEY}, verdict, reasoning"
    stored = "FROM recorded_verdicts SEMI JOIN arrived USING (trace_id, criterion, judge)"
    is_latest = f"QUALIFY sequence = max(sequence) OVER (PARTITION BY {KEY})"
    store.execute(
        f"""INSERT INTO recorded_verdicts BY NAME
        SELECT $first - 1 + row_number() OVER (ORDER BY {KEY}) AS sequence, *, $file AS file FROM (
            -- Other values of a criterion that is not in the settings wait until it is: the file is then read again.
            SELECT {columns} FROM arrived WHERE cause IS NULL AND (written IS NULL OR verdict IS NOT NULL)
            QUALIFY row = max(row) OVER (PARTITION BY {KEY})
            EXCEPT SELECT {columns} {stored} {is_latest}
            EXCEPT SELECT {columns} {stored} WHERE file = $file {is_latest}
        )""",
        first=store.next_sequence(RECORDED_VERDICTS),
        file=file,
    )


def _remember(store: Store, file: str, file_id: int | None, content: str | None, problem: Problem | None) -> None:
    message, severity = problem or (None, None)
    row = {"file": file, "file_id": file_id, "content": content, "problem": message, "severity": severity}
    store.replace(VERDICT_FILES, [row], "file = $file", file=file)
