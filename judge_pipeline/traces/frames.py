"""Hand data frames to SQL."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import duckdb
import polars as pl

from judge_pipeline.warehouse.store import Store


@contextmanager
def as_view(store: Store, name: str, frame: pl.DataFrame) -> Iterator[None]:
    store.connection.register(name, frame.to_arrow())
    try:
        yield
    finally:
        # A transaction that has failed refuses this too, and its rollback drops the view.
        with suppress(duckdb.Error):
            store.connection.unregister(name)


def insert_frame(store: Store, table: str, frame: pl.DataFrame) -> None:
    """A transaction holds on to every view that it has read, so the rows go in a stream, which is empty afterwards."""
    import pyarrow  # type: ignore[import-untyped, unused-ignore]

    rows = frame.to_arrow()
    store.connection.register("streamed", pyarrow.RecordBatchReader.from_batches(rows.schema, iter(rows.to_batches())))
    store.execute(f"INSERT INTO {table} BY NAME FROM streamed")
    store.connection.unregister("streamed")
