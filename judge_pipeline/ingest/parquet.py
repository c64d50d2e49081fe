"""Parquet, read in place so that a query touches only the columns that it names."""

from judge_pipeline.ingest.source import Source
from judge_pipeline.ingest.table import EmptyFileError, InputTable, SourceColumn, name_columns

SCAN = "read_parquet($path, hive_partitioning = false, binary_as_string = true)"


def read_parquet(source: Source) -> InputTable:
    if not source.store.value(f"SELECT count(*) FROM {SCAN}", path=source.pattern):
        raise EmptyFileError
    described = source.store.rows(f"DESCRIBE FROM {SCAN}", path=source.pattern)
    names = [column["column_name"] for column in described]
    aliases = ", ".join(f"c{position}" for position in range(len(names)))
    # A column of the file's own can hide DuckDB's row number, which is the faster of the two.
    hidden = "file_row_number" in map(str.lower, names)
    row = "row_number() OVER ()" if hidden else "file_row_number + 1"
    return InputTable(
        f"SELECT *, {row} AS row, NULL::VARCHAR AS fault FROM {SCAN} AS file({aliases})",
        {"path": source.pattern},
        {
            name: SourceColumn(f"c{position}", described[position]["column_type"])
            for name, position in name_columns(names, source.layout).items()
        },
        is_columnar=True,
    )
