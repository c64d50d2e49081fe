"""The pipeline's own database. Only the holder of the project's lock opens it."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, TypeAlias

import duckdb
from filelock import FileLock, Timeout

from judge_pipeline.project import Project
from judge_pipeline.schema.table import Table
from judge_pipeline.warehouse.memory import limit_memory
from judge_pipeline.warehouse.migrations import migrate
from judge_pipeline.warehouse.views import VIEWS

if TYPE_CHECKING:
    # It is imported late, since the commands that only read the warehouse do without it.
    import polars as pl

Row = dict[str, Any]
Rows: TypeAlias = "pl.DataFrame | Sequence[Mapping[str, Any]]"

CONNECTION_CONFIG: dict[str, Any] = {"autoinstall_known_extensions": False}
SESSION = "SET TimeZone = 'UTC'; SET enable_progress_bar = false"


class Store:
    """Queries take `$name` parameters, so that users' text stays text."""

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self.connection = connection
        self._in_transaction = False
        connection.execute(SESSION)

    def execute(self, sql: str, **parameters: Any) -> None:
        self.connection.execute(sql, parameters)

    def frame(self, sql: str, **parameters: Any) -> "pl.DataFrame":
        import polars as pl

        return pl.DataFrame(self.connection.sql(sql, params=parameters).pl())

    def rows(self, sql: str, **parameters: Any) -> list[Row]:
        result = self.connection.execute(sql, parameters)
        names = [column[0] for column in result.description]
        return [dict(zip(names, row, strict=True)) for row in result.fetchall()]

    def column(self, sql: str, **parameters: Any) -> list[Any]:
        return [row[0] for row in self.connection.execute(sql, parameters).fetchall()]

    def value(self, sql: str, **parameters: Any) -> Any:
        return next(iter(self.column(sql, **parameters)), None)

    def next_sequence(self, table: Table) -> int:
        return int(self.value(f"SELECT coalesce(max(sequence), 0) + 1 FROM {table.name}"))

    def append(self, table: Table, rows: Rows) -> None:
        import polars as pl

        if len(rows):
            frame = rows if isinstance(rows, pl.DataFrame) else pl.DataFrame(rows, infer_schema_length=None)
            with self.view("new_rows", frame):
                self.execute(f"INSERT INTO {table.name} BY NAME FROM new_rows")

    def append_large(self, table_name: str, frame: "pl.DataFrame") -> None:
        """A transaction holds on to every view that it has read, so these rows go in a stream, which ends up empty."""
        import pyarrow  # type: ignore[import-untyped, unused-ignore]

        rows = frame.to_arrow()
        stream = pyarrow.RecordBatchReader.from_batches(rows.schema, iter(rows.to_batches()))
        self.connection.register("streamed", stream)
        self.execute(f"INSERT INTO {table_name} BY NAME FROM streamed")
        self.connection.unregister("streamed")

    @contextmanager
    def view(self, name: str, frame: "pl.DataFrame") -> Iterator[None]:
        """Let the queries in the block read a frame under this name."""
        self.connection.register(name, frame.to_arrow())
        try:
            yield
        finally:
            # A transaction that has failed refuses this too, and its rollback drops the view.
            with suppress(duckdb.Error):
                self.connection.unregister(name)

    def replace(self, table: Table, rows: Rows, where: str = "true", **parameters: Any) -> None:
        with self.transaction():
            self.execute(f"DELETE FROM {table.name} WHERE {where}", **parameters)
            self.append(table, rows)

    def rebuild(self, table: Table, query: str, **parameters: Any) -> None:
        with self.transaction():
            self.execute(f"DELETE FROM {table.name}")
            self.execute(f"INSERT INTO {table.name} BY NAME {query}", **parameters)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """An inner transaction joins the outer one."""
        if self._in_transaction:
            yield
            return
        self.connection.begin()
        self._in_transaction = True
        try:
            yield
        except BaseException:
            # After a full disk the rollback fails too, and its error would hide the cause.
            with suppress(duckdb.Error):
                self.connection.rollback()
            raise
        else:
            self.connection.commit()
        finally:
            self._in_transaction = False


def now() -> datetime:
    """The time as TIMESTAMP columns hold it."""
    return datetime.now(UTC).replace(tzinfo=None)


@contextmanager
def locked(project: Project) -> Iterator[None]:
    """Hold the project's lock, which the operating system frees when a process dies. It is reentrant."""
    project.make_state()
    lock = FileLock(project.state / "lock", is_singleton=True)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        print("Waiting for another run of this project to finish.", file=sys.stderr)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def is_busy(project: Project) -> bool:
    """Return whether a run or a command holds the project's lock at this moment."""
    if not project.state.exists():
        return False
    try:
        with FileLock(project.state / "lock", is_singleton=True).acquire(timeout=0):
            return False
    except Timeout:
        return True


@contextmanager
def open_store(project: Project) -> Iterator[Store]:
    with locked(project):
        store = Store(connect(project))
        try:
            yield store
        finally:
            # It is another connection where the database was written anew.
            store.connection.close()


def connect(project: Project) -> duckdb.DuckDBPyConnection:
    """The caller holds the lock."""
    connection = duckdb.connect(project.database, config=CONNECTION_CONFIG)
    try:
        connection.execute(SESSION)
        migrate(connection)
        connection.execute(VIEWS)
        # The changes of a killed process are held in memory until they are written, and may not fit under the limit.
        connection.execute("CHECKPOINT")
        limit_memory(connection)
    except BaseException:
        connection.close()
        raise
    return connection
