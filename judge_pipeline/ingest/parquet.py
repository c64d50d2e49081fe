"""Parquet. SQL reads it in place, so that a query touches only the columns that it names."""

from pathlib import Path

import polars as pl

from judge_pipeline.config.settings import fold
from judge_pipeline.ingest.errors import EmptyFileError, damaged
from judge_pipeline.ingest.layout import name_columns
from judge_pipeline.ingest.table import InputTable, SourceColumn
from judge_pipeline.ingest.table_file import FileRow, TableFile, as_pattern
from judge_pipeline.warehouse.store import Store

SCAN = "read_parquet($path, hive_partitioning = false, binary_as_string = true)"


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
        path = as_pattern(self.unpacked_path(scratch))
        if not store.value(f"SELECT count(*) FROM {SCAN}", path=path):
            raise EmptyFileError
        described = store.rows(f"DESCRIBE FROM {SCAN}", path=path)
        names = [column["column_name"] for column in described]
        aliases = ", ".join(f"c{position}" for position in range(len(names)))
        # A column of the file's own can hide DuckDB's row number, which is the faster of the two.
        hidden = "file_row_number" in map(str.lower, names)
        row = "row_number() OVER ()" if hidden else "file_row_number + 1"
        return InputTable(
            f"SELECT *, {row} AS row, NULL::VARCHAR AS fault FROM {SCAN} AS file({aliases})",
            {"path": path},
            {
                name: SourceColumn(f"c{position}", described[position]["column_type"])
                for name, position in name_columns(names, self.layout).items()
            },
            is_columnar=True,
        )
