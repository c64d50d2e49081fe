"""Ids that come more than once. Copies count once, and a week waits where many ids stand for several answers."""

from datetime import date

import numpy as np
import polars as pl

from judge_pipeline.errors import InputError
from judge_pipeline.ingest.table import InputTable
from judge_pipeline.ingest.trace_columns import CONTENT, PAIR_CONTENT, key_of
from judge_pipeline.project import Project
from judge_pipeline.schema.shared import OWN_GROUP_KEY
from judge_pipeline.traces.files.rereading import read_again
from judge_pipeline.traces.files.storing import share_with_stored_text
from judge_pipeline.traces.sample.batches import STORED_KEY
from judge_pipeline.traces.sample.redating import LEAST_SHARE_ALIKE
from judge_pipeline.warehouse.problems import Problem
from judge_pipeline.warehouse.store import Store
from judge_pipeline.warehouse.traffic_groups import alike

# Leaving out more answers than this would skew the week.
MOST_LEFT_OUT = 0.05
ALWAYS_ALLOWED = 10
OWN_IDS = "give each answer its own id, as with `traces: {columns: {trace_id: 'concat(trace_id, timestamp, model)'}}`"


def find_spare_copies(store: Store, project: Project, rows: str) -> list[Problem]:
    """Fill the table `spare_copies` with all but one of the query's rows for each trace. Raises InputError.

    The copy that counts is the earliest, and then the lowest digest, so the order of the files does not matter.
    """
    store.execute(
        """CREATE OR REPLACE TEMP TABLE copies
        (file_id BIGINT, row BIGINT, trace_key UBIGINT, timestamp TIMESTAMP, content UBIGINT, answer UBIGINT)"""
    )
    # Sorting the keys finds repeats in a third of the time that grouping them takes.
    keys = np.sort(store.connection.execute(f"SELECT trace_key FROM ({rows})").fetchnumpy()["trace_key"])
    repeated_keys = keys[1:][keys[1:] == keys[:-1]]
    with store.view("repeated_keys", pl.DataFrame({"trace_key": repeated_keys})):
        read_again(store, project, f"FROM ({rows}) SEMI JOIN repeated_keys USING (trace_key)", "copies", _digests)
    store.execute(
        """CREATE OR REPLACE TEMP TABLE spare_copies AS
        SELECT file_id, row FROM copies JOIN trace_files USING (file_id)
        QUALIFY row_number() OVER (PARTITION BY trace_key ORDER BY timestamp, content, file, row) > 1"""
    )
    conflicts = _conflicts(store, n_ids=len(keys) - len(repeated_keys))
    store.execute("DROP TABLE copies")
    return conflicts


def _digests(table: InputTable) -> tuple[str, dict[str, str]]:
    """Select what tells a file's copies apart: all of their content, and the answer alone."""
    of_pairs = f", {PAIR_CONTENT}" if table.has_pairs else ""
    content = key_of(f"json_array({CONTENT}{of_pairs})")
    answer = key_of(f"json_array(model, input, output{of_pairs})")
    return f"file_id, row, trace_key, timestamp, {content} AS content, {answer} AS answer", {}


def _is_too_many(n_left_out: int, n_in_all: int) -> bool:
    return n_left_out > max(MOST_LEFT_OUT * n_in_all, ALWAYS_ALLOWED)


def _conflicts(store: Store, n_ids: int) -> list[Problem]:
    differing = "SELECT trace_key FROM copies GROUP BY ALL HAVING min(content) <> max(content)"
    n_differing = store.value(f"SELECT count(*) FROM ({differing})")
    if not n_differing:
        return []
    kept, other = store.column(
        f"""SELECT file || ', row ' || row FROM copies JOIN trace_files USING (file_id)
        WHERE trace_key = (SELECT min(trace_key) FROM ({differing}))
        QUALIFY row_number() OVER (PARTITION BY content ORDER BY file, row) = 1
        ORDER BY timestamp, content LIMIT 2"""
    )
    n_lost = store.value("SELECT count(DISTINCT (trace_key, answer)) - count(DISTINCT trace_key) FROM copies")
    if _is_too_many(n_lost, n_ids + n_lost):
        raise InputError(
            f"{n_lost:,} answers have the trace_id of another answer, as in {other} and {kept}. "
            f"Remove an export that is out of date, or {OWN_IDS}."
        )
    return [
        Problem(
            f"{other}: the same trace_id has other content in {kept}, which is the one that counts. "
            f"Ids with more than one content: {n_differing:,}. Give each answer its own id."
        )
    ]


def find_clashes(store: Store, project: Project, week: date, rows: str) -> list[Problem]:
    """Fill the table `clashes` with the query's rows whose ids belong to another week or group. Raises InputError.

    Verdicts and labels hang on a stored trace, so its id cannot come to mean something else.
    """
    store.execute(
        f"""CREATE TEMP TABLE clashes AS
        SELECT trace_key, file_id, row, day, trace_id, stored.week AS stored_in
        FROM ({rows}) AS arrived JOIN (SELECT *, {STORED_KEY} AS trace_key FROM traces) AS stored USING (trace_key)
        WHERE stored.week <> $week OR NOT ({alike("stored", "arrived", OWN_GROUP_KEY)})""",
        week=week,
    )
    found = store.rows("FROM clashes JOIN trace_files USING (file_id) ORDER BY file, row LIMIT 1")
    if not found:
        return []
    (first,) = found
    start = f"{first['file']}, row {first['row']}: trace_id '{first['trace_id']}' is already stored"
    if share_with_stored_text(store, project, "FROM clashes") >= LEAST_SHARE_ALIKE:
        # The same answers under two dates: those that the other week counted and did not store clash too.
        store.execute(
            f"""INSERT INTO clashes BY NAME
            SELECT trace_key FROM ({rows}) ANTI JOIN clashes USING (trace_key)
            SEMI JOIN (FROM seen_traces WHERE week IN (SELECT stored_in FROM clashes)) USING (trace_key)"""
        )
        cause = f"{start} in the week of {first['stored_in']}, with the same text"
        remedy = f"If its date was corrected, remove the export with the old dates. Otherwise {OWN_IDS}."
    else:
        cause = f"{start} with another week, model, policy or arm"
        remedy = f"To count them, {OWN_IDS}."
    n_clashes = store.value("SELECT count(*) FROM clashes")
    if _is_too_many(n_clashes, store.value(f"SELECT count(*) FROM ({rows})")):
        raise InputError(f"{cause}. Such traces: {n_clashes:,}. {remedy}")
    return [Problem(f"{cause}. Such traces are left out of week {week}: {n_clashes:,}. {remedy}")]
