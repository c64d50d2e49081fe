"""Change stored text in place, and write a database anew so that its free space holds nothing."""

from collections.abc import Callable
from pathlib import Path

import polars as pl

from judge_pipeline.schema.table import identifier, literal
from judge_pipeline.warehouse.store import Store

BATCH_ROWS = 2000


def rewrite_column(store: Store, table: str, column: str, change: Callable[[str], str], where: str = "true") -> int:
    """Return the number of values that changed."""
    name, n_changed = identifier(column), 0
    places = store.column(f"SELECT rowid FROM {table} WHERE {name} IS NOT NULL AND ({where}) ORDER BY rowid")
    for start in range(0, len(places), BATCH_ROWS):
        batch = places[start : start + BATCH_ROWS]
        found = store.column(
            f"""SELECT (rowid, {name}) FROM {table}
            WHERE rowid BETWEEN {batch[0]} AND {batch[-1]} AND {name} IS NOT NULL AND ({where})"""
        )
        changes = [(place, new) for place, old in found if (new := change(old)) != old]
        if changes:
            update = f"UPDATE {table} SET {name} = changes.new FROM changes WHERE {table}.rowid = changes.place"
            with store.view("changes", pl.DataFrame(changes, ["place", "new"], orient="row")):
                store.execute(update)
            n_changed += len(changes)
    return n_changed


def copy_database(store: Store, target: Path, options: str = "") -> None:
    """Only the rows are copied. A block that was freed keeps its bytes, which is why this is needed."""
    for leftover in (target, target.with_name(f"{target.name}.wal")):
        leftover.unlink(missing_ok=True)
    source = identifier(store.value("SELECT current_database()"))
    store.execute(f"ATTACH {literal(str(target))} AS fresh {options}")
    store.execute(f"COPY FROM DATABASE {source} TO fresh; CHECKPOINT fresh; DETACH fresh")
