"""An agent's trace may have its spans in several files. Those files' parts are read again together."""

from collections.abc import Mapping, Sequence
from functools import partial

from judge_pipeline.ingest.trace_columns import key_of
from judge_pipeline.schema.traces import SPLIT_TRACES
from judge_pipeline.traces.files.sources import Part, SourceFile
from judge_pipeline.warehouse.store import Store

PARTS = f"""
INSERT INTO trace_parts BY NAME
SELECT $file_id AS file_id, trace, list(DISTINCT record) AS records,
    bit_xor(DISTINCT {key_of("concat(id, has_content)")}) AS spans
FROM read_parquet($spans, hive_partitioning = false) WHERE trace IS NOT NULL GROUP BY trace
"""
# Exports that merely overlap hold the same spans of a trace, and need no joining.
SPLIT = """
SELECT unnest(file_ids) AS file_id, trace, joined FROM (
    SELECT trace, list(file_id) AS file_ids, string_agg(file, ' + ' ORDER BY file) AS joined
    FROM trace_parts JOIN trace_files USING (file_id)
    WHERE severity IS DISTINCT FROM 'bad_input'
    GROUP BY trace, options HAVING min(spans) <> max(spans)
)
"""
JOINED = f"""
SELECT joined, list(DISTINCT file ORDER BY file) AS files,
    sum({key_of("concat(file_id, trace)")})::VARCHAR AS version
FROM split_traces JOIN trace_files USING (file_id) GROUP BY joined ORDER BY joined
"""


def note_parts(store: Store, file_id: int, spans: Sequence[str]) -> None:
    """Record which traces a file has spans of, from the Parquet files that it was converted to."""
    with store.transaction():
        store.execute("DELETE FROM trace_parts WHERE file_id = $file_id", file_id=file_id)
        store.execute(PARTS, file_id=file_id, spans=spans)


def find_split_traces(store: Store) -> None:
    store.rebuild(SPLIT_TRACES, SPLIT)


def joined_sources(store: Store, sources: Mapping[str, SourceFile]) -> dict[str, SourceFile]:
    """Return one source file, by name, for each set of files that share traces."""
    joined = {}
    for row in store.rows(JOINED):
        if all(file in sources for file in row["files"]):
            name = row["joined"]
            members = tuple((sources[file], partial(_part_in, store, name, file)) for file in row["files"])
            joined[name] = sources[row["files"][0]]._replace(name=name, version=row["version"], members=members)
    return joined


def _part_in(store: Store, joined: str, file: str) -> Part:
    rows = store.rows(
        """SELECT trace, records FROM split_traces JOIN trace_parts USING (file_id, trace)
        JOIN trace_files USING (file_id) WHERE joined = $joined AND file = $file""",
        joined=joined,
        file=file,
    )
    return {row["trace"] for row in rows}, sorted({record for row in rows for record in row["records"]})
