"""Go back to the files for the text of chosen rows of the index."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import duckdb
import polars as pl

from judge_pipeline.errors import InputError
from judge_pipeline.ingest.files import spill_folder
from judge_pipeline.ingest.limits import MAX_TRACE_BYTES, TEXT_BYTES, TOO_LARGE
from judge_pipeline.ingest.table import InputTable
from judge_pipeline.ingest.trace_columns import (
    CONTENT,
    IS_CUT,
    PAIR_CONTENT,
    extra_object,
    key_of,
    trace_rows,
    unit_key,
)
from judge_pipeline.project import Project
from judge_pipeline.schema.shared import OWN_GROUP_KEY
from judge_pipeline.schema.traces import TRACES
from judge_pipeline.traces.files.bundles import Bundle, Failure, read_sources
from judge_pipeline.traces.files.sources import SourceFile, list_sources
from judge_pipeline.traces.files.split_traces import joined_sources
from judge_pipeline.traces.files.stored_text import MAY_BE_UNREADABLE, as_stored
from judge_pipeline.traces.frames import as_view
from judge_pipeline.warehouse.store import CONNECTION_CONFIG, Store
from judge_pipeline.warehouse.traffic_groups import alike
from judge_pipeline.warehouse.views import ANSWER_KEY

Selection = Callable[[InputTable], tuple[str, dict[str, Any]]]
BATCH_ROWS = 1000
TRACES_COMPARED = 200
# Where the index keys a call by its gateway's id, that is the trace's id.
BY_GATEWAY_ID = f"""REPLACE (
    IF(trace_key = {key_of("gateway_id")}, gateway_id, trace_id) AS trace_id,
    coalesce(named_request, IF(trace_key = {key_of("gateway_id")}, gateway_id, trace_id)) AS request_id
)"""
# A trace that was erased before it was drawn can be judged no more than one that was cut.
BLANKS = {
    **dict.fromkeys(("input", "output"), ""),
    **dict.fromkeys(("output_b", "reference", "context", "too_large_at")),
    "extra": "{}",
    "is_cut": True,
}


def store_traces(store: Store, project: Project, rows: str) -> None:
    """Add the query's rows of the index to `traces`, unless they are there. Raises InputError."""
    unstored = f"FROM ({rows}) WHERE trace_key NOT IN (SELECT {key_of('trace_id')} FROM traces)"
    _copy_traces(store, project, unstored, TRACES.name)


def load_traces(store: Store, project: Project, rows: str, name: str) -> None:
    """Make a temporary table of the query's rows of the index, as they would be stored. Raises InputError."""
    store.execute(f"CREATE OR REPLACE TEMP TABLE {name} AS FROM traces LIMIT 0")
    _copy_traces(store, project, rows, name)


def share_with_stored_text(store: Store, project: Project, rows: str) -> float:
    """Of the query's rows, whose ids are stored, the share that are the stored answers over again."""
    load_traces(store, project, f"FROM ({rows}) ORDER BY trace_key LIMIT {TRACES_COMPARED}", "compared")
    share = store.value(f"""
        SELECT avg((
            {alike("new", "traces", OWN_GROUP_KEY)}
            AND (traces.is_erased OR new.input = traces.input) AND new.answer_key = old.answer_key
        )::INT)
        FROM (SELECT *, {ANSWER_KEY} AS answer_key FROM compared) AS new
        JOIN traces USING (trace_id) JOIN trace_measures AS old USING (trace_id)
    """)
    store.execute("DROP TABLE compared")
    return float(share or 0)


def _copy_traces(store: Store, project: Project, rows: str, target: str) -> None:
    """Text is redacted a batch at a time on its way, so that the database never has it as it came."""
    patterns = project.settings.traces.redact
    erased_ids = store.frame("SELECT trace_id FROM erased_traces WHERE $is_kept", is_kept=target == TRACES.name)
    table = replace(TRACES, name=target)
    too_large: list[str] = []

    def store_batch(batch: pl.DataFrame) -> None:
        traces = _blank_erased(batch, erased_ids.to_series())
        too_large.extend(traces["too_large_at"].drop_nulls())
        if not too_large:
            store.append(table, _as_stored(traces.drop("too_large_at"), patterns))

    _read_batches(store, project, rows, _whole_traces, store_batch)
    if too_large:
        raise InputError(f"{min(too_large)}: {TOO_LARGE} with `traces.where`.")


def _whole_traces(table: InputTable) -> tuple[str, dict[str, Any]]:
    extra, names = extra_object(table)
    may_be_unreadable = "false" if table.format_name else MAY_BE_UNREADABLE
    columns = f"""{CONTENT}, {PAIR_CONTENT}, date_trunc('week', day)::DATE AS week, {extra} AS extra,
        {unit_key(table)} AS unit_key, {IS_CUT} AS is_cut,
        {bool(table.format_name)} AS is_readable, {may_be_unreadable} AS may_be_unreadable,
        CASE WHEN {TEXT_BYTES} > {MAX_TRACE_BYTES} THEN file || ', row ' || row END AS too_large_at"""
    return columns, names


def _blank_erased(traces: pl.DataFrame, erased_ids: pl.Series) -> pl.DataFrame:
    is_erased = pl.col("trace_id").is_in(erased_ids.implode())
    blanked = [pl.when(is_erased).then(pl.lit(blank)).otherwise(name).alias(name) for name, blank in BLANKS.items()]
    return traces.with_columns(*blanked, is_erased=is_erased)


def _as_stored(traces: pl.DataFrame, patterns: list[str]) -> pl.DataFrame:
    """Only the traces whose text may change go through Python."""
    changes = pl.lit(True) if patterns else pl.col("may_be_unreadable")
    changed = [as_stored(each, patterns, each["is_readable"]) for each in traces.filter(changes).iter_rows(named=True)]
    stored = pl.concat([traces.filter(~changes), pl.DataFrame(changed, traces.schema)])
    return stored.drop("is_readable", "may_be_unreadable")


def read_again(store: Store, project: Project, rows: str, target: str, selection: Selection) -> None:
    """Insert the selected columns of the query's rows of the index into a table. Raises InputError."""
    _read_batches(store, project, rows, selection, partial(store.append, replace(TRACES, name=target)))


def _read_batches(
    store: Store, project: Project, rows: str, selection: Selection, take: Callable[[pl.DataFrame], None]
) -> None:
    """Hand on the selected columns of the query's rows of the index, a batch at a time. Raises InputError."""
    wanted = store.frame(f"SELECT file, file_id, row, trace_key, day FROM ({rows}) JOIN trace_files USING (file_id)")
    if wanted.is_empty():
        return
    sources = _sources_of(store, project, wanted)
    n_unread = Counter(dict(wanted["file_id"].value_counts().iter_rows()))
    with _open_reader(project) as reader, as_view(reader, "wanted", wanted):
        read = partial(_batches, reader, selection)
        with closing(read_sources(reader, project, sources, read, "Reading the text of traces")) as batches:
            for batch in batches:
                if isinstance(batch, Failure):
                    raise InputError(batch.error.describe(sources[batch.file_id].name))
                n_unread.subtract(batch["read_from"])
                take(batch.drop("read_from"))
    for file_id, source_file in sources.items():
        if n_unread[file_id]:
            raise InputError(f"{source_file.name} changed while it was being read. Run again once it is written.")


def _sources_of(store: Store, project: Project, rows: pl.DataFrame) -> dict[int, SourceFile]:
    """Return the files of these rows by their ids, in the order of their names. Raises InputError."""
    sources = list_sources(project)
    sources |= joined_sources(store, sources)
    files = dict(rows.select("file_id", "file").unique().sort("file").iter_rows())
    for file in files.values():
        if file not in sources:
            raise InputError(f"{file} cannot be found any more. Run again.")
    return {file_id: sources[file] for file_id, file in files.items()}


@contextmanager
def _open_reader(project: Project) -> Iterator[Store]:
    """Open a database in memory. Its errors leave the caller's transaction whole, and it spills only to scratch."""
    config = CONNECTION_CONFIG | {"temp_directory": str(spill_folder(project)), "arrow_large_buffer_size": "true"}
    with duckdb.connect(config=config) as connection:
        yield Store(connection)


def _batches(reader: Store, selection: Selection, bundle: Bundle) -> Iterator[pl.DataFrame]:
    """Yield the selected columns of the bundle's wanted rows, and their file's id as `read_from`."""
    table = bundle.table
    columns, names = selection(table)
    reader.execute(f"CREATE OR REPLACE TABLE wanted_here AS {bundle.in_table('FROM wanted')}")
    found = f"""SELECT * EXCLUDE (row, own_row) {BY_GATEWAY_ID if table.format_name else ""}, own_row AS row
        FROM ({trace_rows(reader, table, "SELECT row FROM wanted_here")}) JOIN wanted_here USING (row)"""
    query = f"""SELECT {columns}, file_id AS read_from FROM ({found})
        WHERE cause IS NULL AND trace_key = {key_of("trace_id")}"""
    parameters = table.parameters | names
    try:
        yield from map(pl.DataFrame, reader.connection.sql(query, params=parameters).to_arrow_reader(BATCH_ROWS))
    except OSError:
        # A stream reports every error as this one. The query by itself raises the kind that decides the message.
        reader.execute(f"SELECT max(hash(COLUMNS(*))) FROM ({query})", **parameters)
        raise
