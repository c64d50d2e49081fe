"""Parquet. SQL reads it in place, so that a query touches only the columns that it names."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from judge_pipeline.config.settings import fold
from judge_pipeline.ingest.errors import EmptyFileError, damaged
from judge_pipeline.ingest.layout import Layout, name_columns
from judge_pipeline.ingest.notes import notes_on
from judge_pipeline.ingest.table import InputTable, SourceColumn
from judge_pipeline.ingest.table_file import FileRow, TableFile, as_pattern
from judge_pipeline.warehouse.store import Store

SCAN = "read_parquet($paths, hive_partitioning = false, binary_as_string = true)"
# A column of the file's own can hide those in which DuckDB tells where a row is.
PLACE_COLUMNS = {"file_row_number", "file_index"}


class Footer(NamedTuple):
    # The names and types, in their order.
    columns: str
    n_rows: int
    n_bytes: int


class ParquetFile(TableFile):
    def frame(self) -> pl.DataFrame:
        try:
            return pl.read_parquet(self.whole())
        except pl.exceptions.PolarsError as error:
            raise damaged(error) from None

    def rows(self) -> list[FileRow]:
        frame = self.frame()
        names = [fold(name) for name in frame.columns]
        return [FileRow(number, dict(zip(names, row, strict=True))) for number, row in enumerate(frame.iter_rows(), 1)]

    def table(self, store: Store, scratch: Path) -> InputTable:
        notes = notes_on(self.path, self.name, self.layout)
        path = self.unpacked_path(scratch)
        n_rows = store.value(f"SELECT count(*) FROM {SCAN}", paths=[as_pattern(path)])
        if not n_rows:
            raise EmptyFileError
        return replace(parquet_table(store, [path], self.layout, [n_rows]), notes=notes)


def parquet_table(store: Store, paths: Sequence[Path], layout: Layout, n_rows: Sequence[int]) -> InputTable:
    """Give files that have the same columns to SQL. Their rows are numbered through."""
    patterns = list(map(as_pattern, paths))
    described = store.rows(f"DESCRIBE FROM {SCAN}", paths=patterns[:1])
    names = [column["column_name"] for column in described]
    aliases = ", ".join(f"c{position}" for position in range(len(names)))
    parameters: dict[str, Any] = {"paths": patterns}
    row, is_counted = "file_row_number + 1", "true"
    if len(paths) > 1:
        parameters["rows_before"] = list(accumulate(n_rows, initial=0))
        row += " + $rows_before[file_index::BIGINT + 1]"
        # A file that has grown since it was counted must not take the numbers of the next.
        is_counted = f"{row} <= $rows_before[file_index::BIGINT + 2]"
    elif "file_row_number" in map(str.lower, names):
        row = "row_number() OVER ()"
    return InputTable(
        f"SELECT *, {row} AS row, NULL::VARCHAR AS fault FROM {SCAN} AS file({aliases}) WHERE {is_counted}",
        parameters,
        {
            name: SourceColumn(f"c{position}", described[position]["column_type"])
            for name, position in name_columns(names, layout).items()
        },
        is_columnar=True,
    )


def describe_parquet(path: Path) -> Footer | None:
    """Return None for a file that is damaged, or whose rows could not be told from those of other files."""
    import pyarrow.parquet  # type: ignore[import-untyped, unused-ignore]

    try:
        footer = pyarrow.parquet.read_metadata(path)
    except pyarrow.ArrowException:
        return None
    if PLACE_COLUMNS.intersection(map(str.lower, footer.schema.to_arrow_schema().names)):
        return None
    # The first line gives only the object's address.
    _, _, columns = str(footer.schema).partition("\n")
    n_bytes = sum(footer.row_group(group).total_byte_size for group in range(footer.num_row_groups))
    return Footer(columns, footer.num_rows, n_bytes)
