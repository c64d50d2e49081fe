"""Find the traces that meet the user's condition: among the stored ones, and in the exports."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import duckdb

from judge_pipeline.config.reading import ReadOptions
from judge_pipeline.errors import InputError
from judge_pipeline.ingest.mapping import mentioned_names
from judge_pipeline.ingest.table import InputTable
from judge_pipeline.ingest.trace_columns import CONTENT, PAIR_CONTENT, extra_object
from judge_pipeline.project import Project
from judge_pipeline.schema.shared import MODELS
from judge_pipeline.schema.table import identifier
from judge_pipeline.schema.traces import PAIR_NAMES, TRACES
from judge_pipeline.traces.connections.copies import drop_copies
from judge_pipeline.traces.connections.failures import SourceDownError
from judge_pipeline.traces.connections.weekly import weekly_sources
from judge_pipeline.traces.files.rereading import read_again
from judge_pipeline.traces.index.indexing import index_trace_files
from judge_pipeline.warehouse.expressions import ANSWER_A, cause_of, with_extra_columns
from judge_pipeline.warehouse.memory import lift_memory_limit
from judge_pipeline.warehouse.store import Store

OWN_COLUMNS = {column.name for column in TRACES.columns}
# A column of such a name would hide the function.
CLOCK_WORDS = ("current_", "localtime")
# A pair that we made of two answers follows them, and is not counted.
STORED = "FROM traces WHERE NOT is_erased AND trace_id_a IS NULL"
MADE_PAIRS = "FROM traces WHERE NOT is_erased AND trace_id_a IS NOT NULL"


class Matches(NamedTuple):
    stored: set[str]
    # Their text is not kept, but a later draw could take it, and recorded verdicts may quote it.
    only_exported: set[str]
    # Why a source could not be searched, for each that is down. That does not keep stored text from being erased.
    unsearched: list[str]


def find_matches(store: Store, project: Project, condition: str) -> Matches:
    """Leaves out those that are erased already. Raises InputError."""
    if not condition.strip():
        raise InputError("--where is empty. Give a condition, such as \"customer_id = '42'\".")
    names = mentioned_names(ReadOptions(where=condition))
    try:
        _pull_all_weeks(project)
        index_trace_files(store, project)
        # The exports' text is not redacted, so a limit must not push it to disk.
        lift_memory_limit(store.connection)
        unsearched = _load_exported(store, project, names)
    finally:
        drop_copies(project, unfinished_too=True)
    try:
        _check_columns(store, condition)
        extras = [name for name in names - OWN_COLUMNS if not name.startswith(CLOCK_WORDS)]
        found: set[str] = set()
        for traces in (STORED, "FROM exported"):
            rows = with_extra_columns(store, traces, extras)
            found.update(store.column(f"SELECT trace_id FROM ({rows}) WHERE ({condition}\n)"))
        # A condition on a pair's own columns finds such a pair, whose text is that of its two answers.
        if names.intersection([*PAIR_NAMES, ANSWER_A]) and store.value(f"SELECT count(*) {MADE_PAIRS}"):
            rows = with_extra_columns(store, MADE_PAIRS, extras)
            found.update(store.column(f"SELECT unnest([trace_id_a, trace_id_b]) FROM ({rows}) WHERE ({condition}\n)"))
    except duckdb.Error as error:
        raise InputError(f"--where fails. {cause_of(error)}") from None
    finally:
        store.execute("DROP TABLE exported")
    found -= set(store.column("SELECT trace_id FROM erased_traces"))
    stored = found & set(store.column("SELECT trace_id FROM traces"))
    return Matches(stored, found - stored, unsearched)


def _pull_all_weeks(project: Project) -> None:
    """Old weeks may have changed at their source, and the index has to be of the rows that are searched."""
    for weekly in weekly_sources(project):
        # The search meets the same failure, and reports it.
        with suppress(SourceDownError):
            weekly.pull_all_weeks()


def _load_exported(store: Store, project: Project, names: set[str]) -> list[str]:
    """Fill a temporary table with the columns of every exported trace that have one of these names.

    Return what is wrong with the sources that could not be read.
    """

    def selection(table: InputTable) -> tuple[str, dict[str, Any]]:
        if "extra" not in names:
            table = replace(table, columns={name: table.columns[name] for name in names & table.columns.keys()})
        extra, parameters = extra_object(table)
        wanted = {*names, "trace_id", "is_pair", *MODELS}
        if ANSWER_A in names:
            wanted.add("output")
        columns = [name for name in f"{CONTENT}, {PAIR_CONTENT}".split(", ") if name in wanted]
        return f"{', '.join(columns)}, date_trunc('week', day)::DATE AS week, {extra} AS extra", parameters

    store.execute("CREATE OR REPLACE TEMP TABLE exported AS FROM traces LIMIT 0")
    is_connected = "regexp_matches(file, '^([$]|[a-z0-9]+://)')"
    rows = "FROM indexed_traces WHERE file_id IN (SELECT file_id FROM trace_files WHERE {})"
    read_again(store, project, rows.format(f"NOT {is_connected}"), "exported", selection)
    unsearched = store.column(f"SELECT problem FROM trace_files WHERE file_id IS NULL AND {is_connected} ORDER BY file")
    try:
        read_again(store, project, rows.format(is_connected), "exported", selection)
    except InputError as error:
        return unsearched or [str(error)]
    return unsearched


def _check_columns(store: Store, condition: str) -> None:
    """A misspelt column must be an error, and not a condition that nothing meets."""
    keys = store.column(
        "SELECT unnest(json_keys(extra)) FROM traces UNION SELECT unnest(json_keys(extra)) FROM exported"
    )
    # Only the names are checked here, so a pair's columns give way to extra ones of any type.
    untyped = [f"NULL AS {identifier(key)}" for key in {*keys, *PAIR_NAMES, ANSWER_A} if key]
    columns = ", ".join([f"* EXCLUDE ({', '.join(PAIR_NAMES)})", *untyped])
    store.execute(f"DESCRIBE FROM (SELECT {columns} FROM traces) WHERE ({condition}\n)")
