"""Copy chosen traces from their files into the database, readable and redacted."""

from collections.abc import Callable
from functools import partial
from typing import Any

import polars as pl

from judge_pipeline.errors import InputError
from judge_pipeline.ingest.limits import MAX_TRACE_BYTES, TEXT_BYTES, TOO_LARGE
from judge_pipeline.ingest.table import InputTable
from judge_pipeline.ingest.trace_columns import (
    CONTENT,
    IS_CUT,
    PAIR_CONTENT,
    extra_object,
    key_of,
    unit_key,
)
from judge_pipeline.project import Project
from judge_pipeline.schema.shared import OWN_GROUP_KEY
from judge_pipeline.schema.traces import TRACES
from judge_pipeline.traces.files.rereading import read_batches
from judge_pipeline.traces.files.stored_text import MAY_BE_UNREADABLE, as_stored
from judge_pipeline.warehouse.memory import limit_memory, unlimited_memory
from judge_pipeline.warehouse.store import Store
from judge_pipeline.warehouse.traffic_groups import alike
from judge_pipeline.warehouse.views import ANSWER_KEY

TRACES_COMPARED = 200
WORDS = [column.name for column in TRACES.columns if column.is_private]
N_BYTES = " + ".join(f"coalesce(strlen({name}), 0)" for name in WORDS)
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
    erased_ids = store.frame("SELECT trace_id FROM erased_traces").to_series()
    note_missing_sizes(store)

    def keep(traces: pl.DataFrame) -> None:
        # The memory has to be there before the text is.
        store.append_large("trace_sizes", traces.select("trace_id", "week", "n_bytes"))
        limit_memory(store.connection)
        store.append_large("traces", traces.drop("n_bytes"))

    _copy_traces(store, project, unstored, erased_ids, keep)


def note_missing_sizes(store: Store) -> None:
    """Measure the pairs that were made of stored answers, and all traces after an upgrade."""
    # By their places, DuckDB fetches the text of those rows alone.
    missing = "SELECT traces.rowid FROM traces ANTI JOIN trace_sizes USING (trace_id)"
    with unlimited_memory(store.connection):
        store.execute(
            f"INSERT INTO trace_sizes SELECT trace_id, week, {N_BYTES} FROM traces WHERE rowid IN ({missing})"
        )


def load_traces(store: Store, project: Project, rows: str, name: str) -> None:
    """Make a temporary table of the query's rows of the index, as they would be stored. Raises InputError."""
    store.execute(f"CREATE OR REPLACE TEMP TABLE {name} AS SELECT *, 0::BIGINT AS n_bytes FROM traces LIMIT 0")
    _copy_traces(store, project, rows, pl.Series(dtype=pl.String), partial(store.append_large, name))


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


def _copy_traces(
    store: Store, project: Project, rows: str, erased_ids: pl.Series, keep: Callable[[pl.DataFrame], None]
) -> None:
    """Text is redacted a batch at a time on its way, so that the database never has it as it came."""
    too_large: list[str] = []

    def take(batch: pl.DataFrame) -> None:
        traces = _blank_erased(batch, erased_ids)
        too_large.extend(traces["too_large_at"].drop_nulls())
        if not too_large:
            stored = _as_stored(traces.drop("too_large_at"), project.settings.traces.redact)
            keep(stored.with_columns(n_bytes=pl.sum_horizontal(pl.col(WORDS).str.len_bytes())))

    read_batches(store, project, rows, _whole_traces, take)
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
