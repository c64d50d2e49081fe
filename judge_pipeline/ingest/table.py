"""An input file as SQL sees it, whatever its type."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from judge_pipeline.config.settings import fold
from judge_pipeline.errors import InputError

MAX_NAMES_SHOWN = 30


class Layout(NamedTuple):
    """The columns that a kind of input has."""

    required: tuple[str, ...]
    optional: tuple[str, ...]

    @property
    def known(self) -> tuple[str, ...]:
        return self.required + self.optional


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


class UnreadableFileError(InputError):
    """The message follows the file's name, and gives the cause and the remedy."""

    def __init__(self, cause: str, row: int | None = None, *, lasting: bool = True) -> None:
        super().__init__(cause)
        self.row = row
        # A fault of the disk or of permissions can pass while the file stays the same.
        self.lasting = lasting

    def describe(self, file: str) -> str:
        return f"{file}{f', row {self.row}' if self.row else ''}: {self}"


class EmptyFileError(UnreadableFileError):
    def __init__(self, cause: str = "the file has no rows. Export it again, or remove it.") -> None:
        super().__init__(cause)


class NoTracesError(EmptyFileError):
    """The file is another table of a tool's export, which lies beside the traces. That is no trouble."""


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

    def scan(self, only_rows: str | None = None) -> str:
        """A query over all rows, or over those whose numbers the given query lists."""
        records = self.records
        if only_rows:
            # Unless they are materialized, DuckDB works on every row first and filters last.
            # It takes a JSON file for small, and would hash all of it for a plain semi join. `coalesce` prevents that.
            is_chosen = f"row IN ({only_rows})" if self.is_columnar else f"coalesce(row IN ({only_rows}), false)"
            records = f"WITH chosen AS MATERIALIZED (FROM ({records}) WHERE {is_chosen}) FROM chosen"
        return f"SELECT {', '.join(['*', *self.unpacked])} FROM ({records})"

    def column(self, name: str) -> SourceColumn:
        return self.columns.get(name, SourceColumn("NULL::VARCHAR"))


def shown_names(found: Sequence[str]) -> str:
    shown = ", ".join(name.strip()[:40] for name in found[:MAX_NAMES_SHOWN]) or "none"
    return shown + (f" and {len(found) - MAX_NAMES_SHOWN} more" if len(found) > MAX_NAMES_SHOWN else "")


def name_columns(found: Sequence[str], layout: Layout) -> dict[str, int]:
    """Each named column's position, by its folded name."""
    positions: dict[str, int] = {}
    for position, name in enumerate(map(fold, found)):
        if name in positions and name in layout.known:
            raise UnreadableFileError(f"two columns are named '{name}'. Remove or rename one.")
        if name:
            positions[f"{name}_{position + 1}" if name in positions else name] = position
    if missing := [name for name in layout.required if name not in positions]:
        raise UnreadableFileError(
            f"no column is named {', '.join(missing)}. Columns found: {shown_names(found)}. "
            f"Rename or add columns so that it has {', '.join(layout.required)}."
        )
    return positions
