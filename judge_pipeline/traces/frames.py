"""Let SQL read a data frame."""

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
