"""Hand a text file's records to SQL as they are read. DuckDB's own readers number rows on one core only."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from judge_pipeline.hashing import digest
from judge_pipeline.ingest.errors import passed_through_duckdb
from judge_pipeline.ingest.extents import Batch, Extents, Numbers
from judge_pipeline.ingest.row_lists import listed_rows
from judge_pipeline.ingest.threads import map_ahead
from judge_pipeline.warehouse.store import Store

# So much is split once and held, which spares small files the import of Arrow's datasets.
HELD_BYTES = 2**23

# Starts a pass over the named columns.
Batches = Callable[[list[str]], Iterator[pa.RecordBatch]]


@dataclass
class RecordSource:
    """The `source` of a table whose records are read from their extents."""

    store: Store
    path: Path
    scratch: Path
    extents: Extents
    schema: pa.Schema
    # Gives the named columns of a batch.
    split: Callable[[Batch, list[str]], pa.Table]
    _all_rows: Any = None

    def __call__(self, only_rows: str | None) -> str:
        # A scratch folder serves one file at a time, so that file's view takes the place of the last one's.
        view = f"records_{digest(self.scratch, only_rows is None)}"
        if only_rows:
            wanted = listed_rows(self.store, only_rows).to_numpy()
            rows = self._as_arrow(wanted[np.isin(wanted, self.extents.rows, kind="table")])
        else:
            if self._all_rows is None:
                self._all_rows = self._as_arrow(self.extents.rows)
            rows = self._all_rows
        self.store.connection.register(view, rows)
        return f"FROM {view}"

    def _as_arrow(self, rows: Numbers) -> Any:
        def batches(columns: list[str]) -> Iterator[pa.RecordBatch]:
            for table in map_ahead(lambda batch: self.split(batch, columns), self.extents.batches(self.path, rows)):
                yield from table.to_batches()

        if self.extents.sizes(rows).sum() <= HELD_BYTES:
            return pa.Table.from_batches(batches(self.schema.names), self.schema)
        return _stream_type()(self.schema, batches)


def as_column(numbers: Numbers) -> pa.Array:
    """`pa.array` does the same, but imports pandas first."""
    return pa.Array.from_buffers(pa.int64(), len(numbers), [None, pa.py_buffer(numbers)])


@cache
def _stream_type() -> Any:
    """DuckDB takes a dataset's batches as it needs them. Any other stream may be read ahead without a limit."""
    from pyarrow.dataset import Dataset

    class Stream(Dataset):  # type: ignore[misc]
        def __init__(self, schema: pa.Schema, batches: Batches) -> None:
            self._schema = schema
            self._batches = batches

        @property
        def schema(self) -> pa.Schema:
            return self._schema

        def scanner(self, columns: list[str] | None = None, filter: Any = None) -> "_Scanner":
            return _Scanner(self._schema, self._batches, columns or self._schema.names, filter)

    return Stream


@dataclass
class _Scanner:
    """One pass over a stream. DuckDB leaves the choice of columns and its simple conditions to it."""

    schema: pa.Schema
    batches: Batches
    columns: list[str]
    condition: Any

    def to_reader(self) -> pa.RecordBatchReader:
        return pa.RecordBatchReader.from_batches(pa.schema(map(self.schema.field, self.columns)), self._chosen())

    def _chosen(self) -> Iterator[pa.RecordBatch]:
        with passed_through_duckdb():
            if self.condition is None:
                yield from self.batches(self.columns)
                return
            for batch in self.batches(self.schema.names):
                yield from pa.Table.from_batches([batch]).filter(self.condition).select(self.columns).to_batches()
