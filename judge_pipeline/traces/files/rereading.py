"""Go back to the files for the text of chosen rows of the index."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

import duckdb
import polars as pl

from judge_pipeline.errors import InputError
from judge_pipeline.ingest.files import spill_folder
from judge_pipeline.ingest.table import InputTable
from judge_pipeline.ingest.trace_columns import key_of, trace_rows
from judge_pipeline.project import Project
from judge_pipeline.traces.files.bundles import Bundle, Failure, read_sources
from judge_pipeline.traces.files.sources import SourceFile, list_sources
from judge_pipeline.traces.files.split_traces import joined_sources
from judge_pipeline.warehouse.store import CONNECTION_CONFIG, Store

Selection = Callable[[InputTable], tuple[str, dict[str, Any]]]
BATCH_ROWS = 1000
# Otherwise each core holds whole row groups of a Parquet file, and reads ahead for as long as there is memory.
FRUGAL_READING = """
SET disable_parquet_prefetching = true; SET read_ahead_depth = 0; SET threads = least(current_setting('threads'), 4)
"""
# Where the index keys a call by its gateway's id, that is the trace's id.
BY_GATEWAY_ID = f"""REPLACE (
    IF(trace_key = {key_of("gateway_id")}, gateway_id, trace_id) AS trace_id,
    coalesce(named_request, IF(trace_key = {key_of("gateway_id")}, gateway_id, trace_id)) AS request_id
)"""


def read_again(store: Store, project: Project, rows: str, target: str, selection: Selection) -> None:
    """Insert the selected columns of the query's rows of the index into a table. Raises InputError."""
    read_batches(store, project, rows, selection, partial(store.append_large, target))


def read_batches(
    store: Store, project: Project, rows: str, selection: Selection, take: Callable[[pl.DataFrame], None]
) -> None:
    """Hand on the selected columns of the query's rows of the index, a batch at a time. Raises InputError."""
    wanted = store.frame(f"SELECT file, file_id, row, trace_key, day FROM ({rows}) JOIN trace_files USING (file_id)")
    if wanted.is_empty():
        return
    sources = _sources_of(store, project, wanted)
    n_unread = Counter(dict(wanted["file_id"].value_counts().iter_rows()))
    with _open_reader(project) as reader, reader.view("wanted", wanted):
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
        connection.execute(FRUGAL_READING)
        yield Store(connection)


def _batches(reader: Store, selection: Selection, bundle: Bundle) -> Iterator[pl.DataFrame]:
    """Yield the selected columns of the bundle's wanted rows, and their file's id as `read_from`."""
    table = bundle.table
    columns, names = selection(table)
    reader.execute(f"CREATE OR REPLACE TABLE wanted_here AS {bundle.in_table('FROM wanted')}")
    found = f"""SELECT * EXCLUDE (row, own_row) {BY_GATEWAY_ID if table.format_name else ""}, own_row AS row
        FROM ({trace_rows(reader, table, "SELECT row FROM wanted_here")}) JOIN wanted_here USING (row)"""
    # As a condition, this would be moved down and worked out for all rows of the file.
    is_same = f"cause IS NULL AND trace_key = {key_of('trace_id')}"
    query = f"SELECT {columns}, CASE WHEN {is_same} THEN file_id END AS read_from FROM ({found})"
    # DuckDB must not hold the text to join it. A tool's export has joins of its own, which need the planner.
    if not table.format_name:
        reader.execute("SET disabled_optimizers = 'join_order, build_side_probe_side'")
    parameters = table.parameters | names
    try:
        for batch in reader.connection.sql(query, params=parameters).to_arrow_reader(BATCH_ROWS):
            yield pl.DataFrame(batch).drop_nulls("read_from")
    except OSError:
        # A stream reports every error as this one. The query by itself raises the kind that decides the message.
        reader.execute(f"SELECT max(hash(COLUMNS(*))) FROM ({query})", **parameters)
        raise
    finally:
        reader.execute("RESET disabled_optimizers")
