"""Keep a database with much text from filling the memory.

DuckDB keeps all that it reads or writes, up to most of the machine's memory. Under a limit it goes to disk instead,
but a query fails if what it needs at once does not fit. So the limit follows the data, and most projects get none.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

NO_LIMIT_VARIABLE = "JUDGE_PIPELINE_NO_MEMORY_LIMIT"
# Of one week.
LEAST_TEXT_BYTES = 300 * 10**6
BASE_BYTES = 250 * 10**6
BYTES_FOR_A_THREAD = 30 * 10**6
# Joins and groups may have to hold a little of each row of a table.
BYTES_FOR_A_ROW = 50
# A thread holds the text of so many rows at once, and may be making a copy of it.
ROWS_AT_ONCE = 2048
COPIES = 2

LARGEST_WEEK = "SELECT coalesce(max(total), 0) FROM (SELECT sum(n_bytes) AS total FROM trace_sizes GROUP BY week)"
LONGEST_TEXTS = f"SELECT list_sum(max(n_bytes, {ROWS_AT_ONCE})) FROM trace_sizes"
NEEDED_BYTES = f"""
SELECT {BASE_BYTES}
    + greatest(current_setting('threads'), 2) * ({BYTES_FOR_A_THREAD} + {COPIES} * ({LONGEST_TEXTS}))
    + {BYTES_FOR_A_ROW} * (SELECT sum(estimated_size) FROM duckdb_tables)
"""


def limit_memory(connection: duckdb.DuckDBPyConnection) -> None:
    """Set the limit for the traces that `trace_sizes` lists."""
    ((text_bytes,),) = connection.execute(LARGEST_WEEK).fetchall()
    if text_bytes < LEAST_TEXT_BYTES or os.environ.get(NO_LIMIT_VARIABLE):
        return
    lift_memory_limit(connection)
    machines_limit = "parse_formatted_bytes(current_setting('memory_limit'))"
    ((limit,),) = connection.execute(f"SELECT least(({NEEDED_BYTES}), {machines_limit})").fetchall()
    connection.execute(f"SET memory_limit = '{limit} bytes'")
    # This method of older file formats, such as the snapshot's, holds a share of a whole group of rows at once.
    connection.execute("SET disabled_compression_methods = 'fsst'")


def lift_memory_limit(connection: duckdb.DuckDBPyConnection) -> None:
    """An update of text needs this: DuckDB holds the old and the new text, and can put neither on disk."""
    connection.execute("RESET memory_limit")


@contextmanager
def unlimited_memory(connection: duckdb.DuckDBPyConnection) -> Iterator[None]:
    """Lift the limit for work whose needs are not known, such as reading a user's file."""
    lift_memory_limit(connection)
    yield
    limit_memory(connection)
