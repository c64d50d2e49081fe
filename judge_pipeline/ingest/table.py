"""An input file as SQL sees it, whatever its type."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from judge_pipeline.ingest.notes import Notes
from judge_pipeline.warehouse.store import Row, Store


class SourceColumn(NamedTuple):
    sql: str
    type: str = "VARCHAR"

    @property
    def text(self) -> str:
        nested = self.type.endswith("]") or self.type.startswith(("STRUCT", "MAP"))
        return f"to_json({self.sql})::VARCHAR" if nested else f"{self.sql}::VARCHAR"

    def as_text(self) -> "SourceColumn":
        """A JSON value without its quotes, and any other column as it is."""
        return SourceColumn(f"({self.sql} ->> '$')") if self.type == "JSON" else self


@dataclass(frozen=True)
class InputTable:
    """The file's path and column names are parameters, so that they never become SQL."""

    # A query with `row`, and `fault` where a record cannot be split into columns.
    records: str
    parameters: dict[str, Any]
    # By folded name.
    columns: dict[str, SourceColumn]
    # What the columns need worked out for each record; it is done only for the rows that are asked for.
    unpacked: Sequence[str] = ()
    # Whether a spreadsheet may have written the numbers in its own locale.
    localised: bool = False
    # SQL for a whole record as JSON, where the file holds it so.
    record: str | None = None
    # Whether a query that names no text reads none.
    is_columnar: bool = False
    # The tool whose export this was converted from. Its conversations are readable already, and its records
    # also have `span_trace`, the id that the spans of a trace share, and `gateway_id`.
    format_name: str | None = None
    is_mapped: bool = False
    # Whether each row is two answers to compare.
    has_pairs: bool = False
    # How dates are written, as for strptime, where that is known before the rows are read.
    date_format: str | None = None
    # Gives the query that `records` reads as `source_rows`. It may leave out what the listed rows do not need.
    source: Callable[[str | None], str] | None = None
    notes: Notes = field(default_factory=Notes)

    def scan(self, only_rows: str | None = None) -> str:
        """A query over all rows, or over those whose numbers the given query lists. That query may be run at once."""
        if self.source is None:
            return self.inner_scan(only_rows)
        return f"WITH source_rows AS NOT MATERIALIZED ({self.source(only_rows)}) {self.inner_scan(only_rows)}"

    def with_whole_source(self) -> "InputTable":
        """Return the table with a source that leaves nothing out, however few rows are asked for."""
        source = self.source
        return replace(self, source=lambda _: source(None)) if source else self

    def ask(self, store: Store, question: str) -> list[Row]:
        """Run a query on `all_rows`, unless it was run when the same file was opened before."""
        return self.notes.recall(
            (question, self.inner_scan(), repr(self.parameters)),
            lambda: store.rows(f"WITH all_rows AS ({self.scan()}) {question}", **self.parameters),
        )

    def inner_scan(self, only_rows: str | None = None) -> str:
        """The same query without its source, for the `records` of a table that is made from this one."""
        records = self.records
        if only_rows:
            # DuckDB would move a plain semi join up, and work on every row first. `coalesce` keeps it here.
            records = f"FROM ({records}) WHERE coalesce(row IN ({only_rows}), false)"
        return f"SELECT {', '.join(['*', *self.unpacked])} FROM ({records})"

    def column(self, name: str) -> SourceColumn:
        return self.columns.get(name, SourceColumn("NULL::VARCHAR"))
