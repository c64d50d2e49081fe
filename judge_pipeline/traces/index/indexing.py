"""Read each trace file once, and keep what counting and sampling need from it."""

from collections.abc import Iterable
from functools import partial

import polars as pl

from judge_pipeline.hashing import digest
from judge_pipeline.ingest.errors import NoTracesError, UnreadableFileError
from judge_pipeline.ingest.files import clear_scratch
from judge_pipeline.ingest.rejections import file_problem, reject_rows_of_files
from judge_pipeline.ingest.trace_columns import key_of, trace_rows
from judge_pipeline.project import Project
from judge_pipeline.schema.shared import OWN_GROUP_KEY
from judge_pipeline.schema.traces import (
    FAILED_TRACES,
    ID_REUSERS,
    SPLIT_TRACES,
    TRACE_FILE_DAYS,
    TRACE_FILES,
    TRACE_INDEX,
    TRACE_PARTS,
)
from judge_pipeline.traces.boundaries import day_of_timestamp, fix_week_starts
from judge_pipeline.traces.files.bundles import Bundle, read_sources
from judge_pipeline.traces.files.own_calls import is_own_call
from judge_pipeline.traces.files.sources import SourceFile, list_sources
from judge_pipeline.traces.files.split_traces import find_split_traces, joined_sources, note_parts
from judge_pipeline.traces.index.call_ids import separate_reused_ids
from judge_pipeline.traces.index.failures import forget_failures, set_failures_apart
from judge_pipeline.traces.sample.placing import has_unplaced_files
from judge_pipeline.warehouse.memory import unlimited_memory
from judge_pipeline.warehouse.problems import Problem, report_problems
from judge_pipeline.warehouse.store import Row, Store
from judge_pipeline.warehouse.traffic_groups import IS_NO_SHADOW, MODEL_OR_PAIR
from judge_pipeline.warehouse.writers import Writer

WRITER = Writer(
    writes=(TRACE_INDEX, TRACE_FILES, TRACE_FILE_DAYS, TRACE_PARTS, SPLIT_TRACES, FAILED_TRACES, ID_REUSERS),
    # A call that a draw has counted keeps its id, and a drawn week keeps its failed calls.
    reads_earlier=("placed_files", "seen_traces", "traces", "traffic_batches"),
    # Format 1 did not record the bounds of its weeks.
    amends=("week_starts",),
)

STAGE = "traces"
# Raise this when a release reads the same file differently.
READING_RULES = 4

# A file of outer steps alone is no trouble when the calls of its traces are in other files.
FILE_PROBLEMS = """
SELECT problem, severity, faulty_setting FROM trace_files
WHERE problem IS NOT NULL AND NOT (
    severity = 'warning' AND file_id IN (SELECT file_id FROM split_traces EXCEPT SELECT file_id FROM trace_file_days)
)
ORDER BY file
"""


def index_trace_files(store: Store, project: Project) -> None:
    """Bring the index and this stage's problems in line with the sources."""
    clear_scratch(project)
    fix_week_starts(store, project.settings.timezone)
    sources = list_sources(project)
    with unlimited_memory(store.connection):
        _read_changes(store, project, sources.values(), joined=False)
        if has_unplaced_files(store):
            find_split_traces(store)
        _read_changes(store, project, joined_sources(store, sources).values(), joined=True)
        if has_unplaced_files(store):
            with store.transaction():
                separate_reused_ids(store)
    report_problems(store, STAGE, _file_problems(store))


def _file_problems(store: Store) -> list[Problem]:
    """A fault in the settings is told once, and not for each file that it stops."""
    problems: dict[str, Problem] = {}
    for each in store.rows(FILE_PROBLEMS):
        subject = each["faulty_setting"] or each["problem"]
        problems.setdefault(subject, Problem(each["problem"], each["severity"]))
    return list(problems.values())


def _read_changes(store: Store, project: Project, sources: Iterable[SourceFile], joined: bool) -> None:
    """Forget the source files that are gone or changed, and read those that are new."""
    present = {_file_id(project, source_file): source_file for source_file in sources}
    indexed = store.rows("SELECT file, file_id FROM trace_files WHERE (options IS NULL) = $joined", joined=joined)
    if gone := [each for each in indexed if each["file_id"] not in present]:
        _forget(store, gone)
    known = {each["file_id"] for each in indexed}
    if unread := {file_id: source_file for file_id, source_file in present.items() if file_id not in known}:
        index = partial(_index_bundle, store, project)
        failures = read_sources(store, project, unread, index, "Reading trace files", partial(note_parts, store))
        for file_id, error in failures:
            store.append(TRACE_FILES, [_unread_file(unread[file_id], file_id, error)])


def _file_id(project: Project, source_file: SourceFile) -> int:
    settings = project.settings
    rules = READING_RULES, settings.timezone, source_file.encoding, settings.traces.redact
    return int(digest(source_file.name, source_file.version, source_file.options.model_dump(), rules, length=15), 16)


def _forget(store: Store, files: list[Row]) -> None:
    of_files = "file_id IN (SELECT file_id FROM gone)"
    gone = pl.DataFrame(files, {"file": pl.String, "file_id": pl.Int64})
    with store.view("gone", gone), store.transaction():
        store.execute("DELETE FROM trace_files WHERE file IN (SELECT file FROM gone)")
        store.execute("DELETE FROM rejected_rows WHERE stage = $stage AND file IN (SELECT file FROM gone)", stage=STAGE)
        for table in ("trace_file_days", "trace_index", "trace_parts"):
            store.execute(f"DELETE FROM {table} WHERE {of_files}")
        forget_failures(store, of_files)


def _index_bundle(store: Store, project: Project, bundle: Bundle) -> tuple[()]:
    """Index the files and record them, or neither. Nothing is left for the caller."""
    of_files = _is_among(bundle.files)
    names = {file_id: source_file.name for file_id, source_file in bundle.files.items()}
    with store.transaction():
        _insert_rows(store, project, bundle)
        problems = reject_rows_of_files(store, STAGE, names, f"FROM trace_index WHERE {of_files}")
        if problems:
            is_refused = _is_among(file_id for file_id, each in problems.items() if each.severity == "bad_input")
            store.execute(f"DELETE FROM trace_index WHERE {of_files} AND (cause IS NOT NULL OR {is_refused})")
        if "call_failed" in bundle.table.columns:
            set_failures_apart(store, of_files)
        store.execute(
            f"""INSERT INTO trace_file_days BY NAME
            SELECT file_id, day, {MODEL_OR_PAIR} AS model, count(*) AS n_rows,
                count(*) FILTER ({IS_NO_SHADOW}) AS n_served
            FROM trace_index WHERE {of_files} GROUP BY ALL"""
        )
        read = [_file(source_file, file_id, problems.get(file_id)) for file_id, source_file in bundle.files.items()]
        store.append(TRACE_FILES, read)
    return ()


def _is_among(file_ids: Iterable[int]) -> str:
    listed = ", ".join(map(str, file_ids))
    return f"file_id IN ({listed})" if listed else "false"


def _insert_rows(store: Store, project: Project, bundle: Bundle) -> None:
    table = bundle.table
    is_joined = any(source_file.members for source_file in bundle.files.values())
    # A quoted cell is cut short, where a pattern might no longer match it, so the quotation goes as a whole.
    cause = "regexp_replace(cause, '(?s) ''.*'' is ', ' is ')" if project.settings.traces.redact else "cause"
    rows = trace_rows(store, table)
    is_own = is_own_call(store, project.settings, table)
    of_exports = ""
    if table.format_name:
        of_exports = f"""{"NULL" if is_joined else "span_trace"} AS trace, {key_of("gateway_id")} AS call_key,
            IF(gateway_id IS NULL, NULL, {key_of("trace_id")}) AS provider_key,
            IF(gateway_id IS NULL, NULL, timestamp) AS called_at,"""
    indexed = f"""
        SELECT row, {of_exports}
            CASE WHEN cause IS NULL THEN {day_of_timestamp(store, project.settings.timezone)} END AS day,
            {key_of("trace_id")} AS trace_key, {key_of("nullif(named_request, trace_id)")} AS request_key,
            {", ".join(OWN_GROUP_KEY)}, cost_usd, latency_ms, call_failed,
            {cause} AS cause, {is_own} AS is_own_call
        FROM ({rows})"""
    store.execute(f"INSERT INTO trace_index BY NAME {bundle.by_file(indexed)}", **table.parameters)
    # As a condition on the query above, this would have each record unpacked twice.
    store.execute(f"DELETE FROM trace_index WHERE {_is_among(bundle.files)} AND is_own_call")


def _unread_file(source_file: SourceFile, file_id: int, error: UnreadableFileError) -> Row:
    if isinstance(error, NoTracesError):
        return _file(source_file, file_id, None)
    # A file with no id is tried again by the next run.
    kept_id = file_id if error.lasting else None
    return _file(source_file, kept_id, file_problem(source_file.name, error)) | {"faulty_setting": error.setting}


def _file(source_file: SourceFile, file_id: int | None, problem: Problem | None) -> Row:
    """Make a row of `trace_files`."""
    message, severity = problem or (None, None)
    options = None if source_file.members else digest(source_file.options.model_dump())
    return {"file": source_file.name, "file_id": file_id, "problem": message, "severity": severity, "options": options}
