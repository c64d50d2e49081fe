"""One declaration drives a table's DDL, its comments, Dagster's metadata and the docs page."""

from dataclasses import dataclass
from typing import NamedTuple


class Column(NamedTuple):
    name: str
    type: str
    description: str
    # It may hold or quote a trace's words. Such columns are redacted and erased, and never shown to Dagster.
    is_private: bool = False


@dataclass(frozen=True)
class Table:
    name: str
    description: str
    key: tuple[str, ...]
    columns: tuple[Column, ...]
    # A fact cannot be rebuilt, so changing its columns takes a migration. Other tables are dropped and rebuilt.
    fact: bool = False
    published: bool = False
    # The query of a view, which stores nothing and so has no writer. In a snapshot it is a table like any other.
    view: str | None = None

    @property
    def is_derived(self) -> bool:
        """Whether it is stored, and can be made again from the facts."""
        return not self.fact and self.view is None

    def ddl(self, prefix: str = "") -> str:
        columns = ", ".join(f"{identifier(column.name)} {column.type}" for column in self.columns)
        return f"CREATE TABLE {prefix}{self.name} ({columns})"

    def comments(self, prefix: str = "") -> str:
        """Return the statements that describe it. They take five times as long as creating it."""
        name = f"{prefix}{self.name}"
        statements = [f"COMMENT ON TABLE {name} IS {literal(self.description)}"]
        statements += [
            f"COMMENT ON COLUMN {name}.{identifier(column.name)} IS {literal(column.description)}"
            for column in self.columns
        ]
        return ";\n".join(statements)


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def text(name: str, description: str) -> Column:
    return Column(name, "VARCHAR", description)


def words(name: str, description: str, type: str = "VARCHAR") -> Column:
    return Column(name, type, description, is_private=True)


def count(name: str, description: str) -> Column:
    return Column(name, "BIGINT", description)


def number(name: str, description: str) -> Column:
    return Column(name, "DOUBLE", description)


def flag(name: str, description: str) -> Column:
    return Column(name, "BOOLEAN", description)


def day(name: str, description: str) -> Column:
    return Column(name, "DATE", description)


def moment(name: str, description: str) -> Column:
    return Column(name, "TIMESTAMP", f"{description} In UTC.")
