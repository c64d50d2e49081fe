"""The first traces of a project's sources as a run reads them. Nothing is stored."""

from typing import NamedTuple

import duckdb

from judge_pipeline.ingest.trace_columns import CONTENT, PAIR_CONTENT, trace_rows
from judge_pipeline.project import Project
from judge_pipeline.traces.files.open_source import open_source
from judge_pipeline.traces.files.sources import SourceFile
from judge_pipeline.traces.files.stored_text import as_stored
from judge_pipeline.warehouse.store import CONNECTION_CONFIG, Row, Store
from judge_pipeline.warehouse.traffic_groups import as_users_see


class Preview(NamedTuple):
    format_name: str | None
    traces: list[Row]
    # `n_rows`, `n_failed`, `n_bad` and the first bad row's `cause`.
    counts: Row


def preview(project: Project, source_file: SourceFile, n_traces: int) -> Preview:
    """Raises UnreadableFileError."""
    with duckdb.connect(config=CONNECTION_CONFIG) as connection:
        store = Store(connection)
        with open_source(store, project, source_file) as table:
            rows = trace_rows(store, table)
            (counts,) = store.rows(
                f"""SELECT count(*) AS n_rows, count(cause) AS n_bad, count(*) FILTER (cause IS NULL AND call_failed)
                    AS n_failed, arg_min('row ' || row || ': ' || cause, row) AS cause FROM ({rows})""",
                **table.parameters,
            )
            first = store.rows(
                f"""SELECT {CONTENT}, {PAIR_CONTENT}, '{{}}' AS extra FROM ({as_users_see(rows)})
                WHERE cause IS NULL AND NOT call_failed ORDER BY row LIMIT {n_traces}""",
                **table.parameters,
            )
    patterns = project.settings.traces.redact
    return Preview(table.format_name, [as_stored(each, patterns, bool(table.format_name)) for each in first], counts)
