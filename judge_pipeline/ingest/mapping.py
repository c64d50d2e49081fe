"""The user's `columns` and `where`, as SQL over a table."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import duckdb

from judge_pipeline.config.mappings import TableMapping
from judge_pipeline.config.settings import fold
from judge_pipeline.ingest.errors import UnreadableFileError, first_line, original_errors
from judge_pipeline.ingest.layout import shown_names
from judge_pipeline.ingest.table import InputTable, SourceColumn
from judge_pipeline.ingest.trace_columns import LAYOUT
from judge_pipeline.schema.table import identifier
from judge_pipeline.warehouse.store import Store

NAME = re.compile(r"""'(?:[^']|'')*'|"((?:[^"]|"")+)"|([^\W\d]\w*)""")
NO_ROWS = "SELECT 0 WHERE false"
JSON_KIND = """CASE json_type({0}) WHEN 'NULL' THEN NULL WHEN 'OBJECT' THEN 'JSON' WHEN 'ARRAY' THEN 'JSON'
    WHEN 'UBIGINT' THEN if(try_cast({0} AS BIGINT) IS NULL, 'VARCHAR', 'BIGINT') ELSE json_type({0}) END"""


def setting_error(setting: str, cause: str) -> UnreadableFileError:
    """Make the error for a file that cannot be read because of a setting."""
    return UnreadableFileError(f"pipeline.yaml: {setting} {cause}", setting=setting)


@contextmanager
def explained_expressions(table: InputTable, section: str, patterns: Sequence[str]) -> Iterator[None]:
    """Blame the mapping where a query on a mapped table fails. `patterns` are those of redaction."""
    try:
        with original_errors():
            yield
    except (duckdb.DataError, duckdb.InvalidInputException, duckdb.BinderException) as error:
        if not table.is_mapped:
            raise
        # DuckDB quotes the value, and may cut it where no pattern matches any more.
        cause = type(error).__name__ if patterns else first_line(error)
        raise setting_error(
            f"{section}.columns or {section}.where",
            f"fails on a row ({cause}). Correct the expression, or wrap it in try().",
        ) from None


def mentioned_names(options: TableMapping) -> set[str]:
    """Only these become identifiers, so that no name from a file is ever part of a query."""
    names = set()
    for expression in (*options.columns.values(), options.where or ""):
        for quoted, bare in NAME.findall(expression):
            if quoted or bare:
                names.add((quoted.replace('""', '"') or bare).lower())
    return names


def has_window(options: TableMapping) -> bool:
    """Return whether an expression may have a window function, with which a row's value depends on other rows."""
    return "over" in mentioned_names(options)


def apply_mapping(
    store: Store,
    table: InputTable,
    options: TableMapping,
    known: Collection[str] = LAYOUT.known,
    section: str = "traces",
) -> InputTable:
    """`known` are the columns that have a meaning in this kind of file, and `section` is its key in pipeline.yaml."""
    if not (options.columns or options.where):
        return table
    mentioned = sorted(mentioned_names(options))
    named = {name: table.columns[fold(name)] for name in mentioned if fold(name) in table.columns}
    visible = [f"{_typed(store, table, column)} AS {identifier(name)}" for name, column in named.items()]
    kept = {name: column for name, column in table.columns.items() if name not in map(fold, options.columns)}
    carried = [f"{column.sql} AS kept_{place}" for place, column in enumerate(kept.values())]
    own = ["row AS source_row", "fault AS source_fault"]
    if table.format_name:
        # An id that the user has mapped is not ours to replace.
        gateway_id = "NULL::VARCHAR" if "trace_id" in map(fold, options.columns) else "gateway_id"
        own += ["span_trace AS source_trace", f"{gateway_id} AS source_gateway_id", "is_broken AS source_is_broken"]
    rows = f"SELECT {', '.join([*own, *visible, *carried])} FROM ({table.inner_scan()})"

    def type_of(setting: str, expression: str) -> str:
        tried = replace(table, records=f"SELECT ({expression}\n), source_row AS row FROM ({rows})", unpacked=())
        query = tried.scan(NO_ROWS)
        try:
            described = store.rows(f"DESCRIBE {query}", **table.parameters)
        except duckdb.Error as error:
            raise setting_error(
                f"{section}.{setting}",
                f"is not valid here ({str(error).splitlines()[0]}). Columns found: "
                f"{shown_names(list(table.columns))}. Correct it: a constant goes in single quotes, and text needs "
                "a cast such as ::DOUBLE.",
            ) from None
        return str(described[0]["column_type"])

    # A column that was only renamed would otherwise be stored twice.
    renamed = {fold(each.strip('"')) for each in options.columns.values()} - set(known)
    columns = {
        name: SourceColumn(f"kept_{place}", column.type)
        for place, (name, column) in enumerate(kept.items())
        if name not in renamed
    }
    selected = ["source_row AS row", "source_fault AS fault"]
    if table.format_name:
        selected += ["source_trace AS span_trace", "source_gateway_id AS gateway_id"]
    selected += [column.sql for column in columns.values()]
    for place, (name, expression) in enumerate(options.columns.items()):
        column = SourceColumn(f"mapped_{place}", type_of(f"columns.{name}", expression))
        columns[fold(name)] = column.as_text() if fold(name) in known else column
        selected.append(f"({expression}\n) AS {column.sql}")
    condition = "true"
    if options.where:
        if type_of("where", options.where) != "BOOLEAN":
            raise setting_error(f"{section}.where", "is not a condition. Write one, as in env = 'prod'.")
        # A record that could not be split has nothing to filter by, and must still be reported.
        broken = "source_is_broken" if table.format_name else "source_fault IS NOT NULL"
        condition = f"({options.where}\n) OR ({broken})"
    records = f"SELECT {', '.join(selected)} FROM ({rows}) WHERE {condition}"
    mapped = replace(table, records=records, columns=columns, unpacked=(), is_mapped=True)
    return mapped.with_whole_source() if has_window(options) else mapped


def _typed(store: Store, table: InputTable, column: SourceColumn) -> str:
    """A JSON field has the type that all of its values have, so that `seconds * 1000` and `meta.policy` work."""
    if column.type != "JSON":
        return column.sql
    found = table.ask(store, f"SELECT DISTINCT {JSON_KIND.format(column.sql)} AS kind FROM all_rows")
    kinds = {each["kind"] for each in found} - {None}
    if kinds <= {"JSON"}:
        return column.sql
    if len(kinds) == 1:
        kind = kinds.pop()
    elif kinds == {"BIGINT", "DOUBLE"}:
        kind = "DOUBLE"
    else:
        kind = "VARCHAR"
    return f"({column.sql} ->> '$')::{kind}"
