"""Does the answer's SQL return the reference query's rows on a fixture database?"""

import re
import threading
from collections import Counter
from decimal import Decimal
from pathlib import Path

import duckdb

from judge_pipeline.config.checks import SqlCheck
from judge_pipeline.judging.checks.builtin import CannotCheck
from judge_pipeline.schema.table import literal

MAX_ROWS = 100_000
FENCED_SQL = re.compile(r"```(?:sql)?\s*(.*?)```", re.DOTALL | re.IGNORECASE)
# A model wrote the query, so it may read the fixture and nothing else.
SANDBOX = """
SET temp_directory = ''; SET memory_limit = '512MB'; SET threads = 1; SET python_enable_replacements = false;
SET autoinstall_known_extensions = false; SET autoload_known_extensions = false;
SET enable_external_access = false; SET lock_configuration = true
"""


def sql_fault(check: SqlCheck, database: Path, output: str, reference: str | None) -> str | None:
    if not reference:
        raise CannotCheck("the trace has no reference query")
    with duckdb.connect() as connection:
        connection.execute(f"ATTACH {literal(str(database))} AS fixture (READ_ONLY); USE fixture; {SANDBOX}")
        try:
            expected = _rows(connection, reference, MAX_ROWS + 1, check.timeout_seconds)
        except duckdb.Error as error:
            raise CannotCheck(f"the reference query fails: {_cause(error)}") from None
        if len(expected) > MAX_ROWS:
            raise CannotCheck(f"the reference query returns more than {MAX_ROWS:,} rows")
        try:
            given = _rows(connection, output, len(expected) + 1, check.timeout_seconds)
        except duckdb.Error as error:
            return f"its SQL fails: {_cause(error)}"
    is_same = given == expected if check.ordered else Counter(given) == Counter(expected)
    return None if is_same else "its SQL returns other rows than the reference"


def _rows(connection: duckdb.DuckDBPyConnection, text: str, limit: int, seconds: float) -> list[tuple[str, ...]]:
    query = fenced[1] if (fenced := FENCED_SQL.search(text)) else text
    timer = threading.Timer(seconds, connection.interrupt)
    timer.start()
    try:
        if [each.type for each in connection.extract_statements(query)] != [duckdb.StatementType.SELECT]:
            raise duckdb.InvalidInputException("it is not a single SELECT")
        return [tuple(map(_comparable, row)) for row in connection.sql(query).limit(limit).fetchall()]
    finally:
        timer.cancel()


def _comparable(value: object) -> str:
    """2, 2.0 and 2.0000000000001 are the same answer."""
    if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        return str(int(value)) if isinstance(value, int) or value % 1 == 0 else f"{float(value):.10g}"
    return repr(value)


def _cause(error: duckdb.Error) -> str:
    return "it ran out of time" if isinstance(error, duckdb.InterruptException) else str(error).partition("\n")[0][:200]
