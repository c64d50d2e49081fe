"""Give analysts a snapshot, so that they never block a run and never see half of one."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import duckdb

from judge_pipeline.errors import InputError
from judge_pipeline.project import Project
from judge_pipeline.schema import TABLES
from judge_pipeline.schema.problems import PROBLEMS, REJECTED_ROWS
from judge_pipeline.schema.results import HISTORIES
from judge_pipeline.schema.shared import SHOWN_MODEL
from judge_pipeline.schema.table import identifier, literal
from judge_pipeline.warehouse.store import CONNECTION_CONFIG, Store, now
from judge_pipeline.warehouse.traffic_groups import as_users_see
from judge_pipeline.warehouse.views import PUBLISHED_VIEWS
from judge_pipeline.warehouse.writers import Writer

# The logs are written by every stage. They are shown here, where they are complete.
OWN_TABLES = (*HISTORIES.values(), PROBLEMS, REJECTED_ROWS)
WRITER = Writer(
    writes=OWN_TABLES, reads=tuple(table.name for table in TABLES if table.published and table not in OWN_TABLES)
)

SNAPSHOTS_KEPT = 3
# BI tools lag behind DuckDB, so this is its oldest format. One core writes a group of rows, so they are small.
SNAPSHOT_OPTIONS = "(STORAGE_VERSION 'v1.0.0', ROW_GROUP_SIZE 32768)"


def publish(store: Store, project: Project) -> None:
    _record_history(store)
    swap_in_snapshot(project, lambda path: _write_snapshot(store, path))


def swap_in_snapshot(project: Project, write: Callable[[Path], None], n_kept: int = SNAPSHOTS_KEPT) -> None:
    """Write a new snapshot and swap the link to it in one step.

    Renaming over the file would break on an analyst's leftover WAL, and a notebook would keep its cached old copy.
    """
    snapshots = project.state / "snapshots"
    snapshot = snapshots / f"{now():%Y%m%dT%H%M%S%f}" / project.warehouse.name
    snapshot.parent.mkdir(parents=True)
    try:
        write(snapshot)
    except BaseException:
        shutil.rmtree(snapshot.parent)
        raise
    link = project.state / "next-warehouse"
    link.unlink(missing_ok=True)
    link.symlink_to(os.path.relpath(snapshot, project.root))
    link.replace(project.warehouse)
    older = sorted((folder for folder in snapshots.iterdir() if folder != snapshot.parent), reverse=True)
    for folder in older[n_kept - 1 :]:
        shutil.rmtree(folder, ignore_errors=True)


def _write_snapshot(store: Store, path: Path) -> None:
    store.execute(f"ATTACH {literal(str(path))} AS snapshot {SNAPSHOT_OPTIONS}")
    with store.transaction():
        for table in TABLES:
            if table.published:
                rows = f"FROM {table.name}"
                if SHOWN_MODEL in table.columns:
                    rows = as_users_see(rows)
                store.execute(table.ddl("snapshot."))
                store.execute(table.comments("snapshot."))
                store.execute(f"INSERT INTO snapshot.{table.name} BY NAME {rows}")
    store.execute("CHECKPOINT snapshot; DETACH snapshot")


def _record_history(store: Store) -> None:
    for table, history in HISTORIES.items():
        columns = ", ".join(column.name for column in history.columns if column.name != "published_at")
        store.execute(
            f"""
            INSERT INTO {history.name} BY NAME
            SELECT *, $now AS published_at FROM (
                SELECT {columns} FROM {table.name}
                EXCEPT
                SELECT {columns} FROM {history.name}
                QUALIFY published_at = max(published_at) OVER (PARTITION BY {", ".join(table.key)})
            )
            """,
            now=now(),
        )


@contextmanager
def read_warehouse(project: Project) -> Iterator[Store]:
    """The published result, read-only. It needs no lock, so it can be read during a run."""
    if not project.warehouse.exists():
        project.require_state()
        raise InputError(f"Nothing is published in {project.root} yet. Run `judge-pipeline run` or `demo` first.")
    snapshot = project.warehouse.resolve()
    with ExitStack() as stack:
        try:
            connection = duckdb.connect(snapshot, read_only=True, config=CONNECTION_CONFIG)
        except (duckdb.IOException, duckdb.ConnectionException):
            # Someone has it open for writing, which is what DuckDB's own tools do by default.
            copy = shutil.copy(snapshot, stack.enter_context(tempfile.TemporaryDirectory()))
            connection = duckdb.connect(copy, read_only=True, config=CONNECTION_CONFIG)
        warehouse = Store(stack.enter_context(connection))
        _fill_in_newer_columns(warehouse)
        warehouse.execute(PUBLISHED_VIEWS)
        yield warehouse


def _fill_in_newer_columns(warehouse: Store) -> None:
    """Let the snapshot of an earlier release be read until the next run: what it lacks is empty."""
    database = warehouse.value("SELECT current_database()")
    found = dict(
        warehouse.column(
            "SELECT (table_name, list(column_name)) FROM duckdb_columns WHERE NOT internal GROUP BY table_name"
        )
    )
    for table in TABLES:
        lacking = [column for column in table.columns if column.name not in found.get(table.name, ())]
        if not table.published or not lacking:
            continue
        nulls = ", ".join(f"NULL::{column.type} AS {identifier(column.name)}" for column in lacking)
        if table.name in found:
            query = f"SELECT *, {nulls} FROM {identifier(database)}.main.{table.name}"
        else:
            query = f"SELECT {nulls} WHERE false"
        warehouse.execute(f"CREATE TEMP VIEW {table.name} AS {query}")
