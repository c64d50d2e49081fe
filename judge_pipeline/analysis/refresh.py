"""Rebuild only the weeks of a table whose inputs changed, so that old weeks cost nothing."""

from collections.abc import Callable, Collection, Iterable
from datetime import date

from judge_pipeline.config.settings import Settings
from judge_pipeline.hashing import code_digest, digest
from judge_pipeline.schema import TABLES
from judge_pipeline.schema.results import BUILT_WEEKS
from judge_pipeline.schema.table import Table, identifier, literal
from judge_pipeline.warehouse.store import Row, Store
from judge_pipeline.warehouse.writers import Writer

Digests = dict[date, str]
# Text is slow to hash. Only redaction changes it, which clears `built_weeks`. Erasing it moves no figure.
TEXT_COLUMNS = {column.name for table in TABLES for column in table.columns if column.is_private} | {"is_erased"}
# The rows of these never change, and count only through the rows of other tables that refer to them.
NEVER_CHANGE = ("judge_versions", "trace_measures", "erased_slices")
# This table is small, and its marks change with any earlier week, which its rows seldom do.
HASHED_BY_ROW = ("label_values",)


def own_digests(store: Store, settings: Settings, writer: Writer, *everywhere: object) -> Digests:
    """Return a digest for each week of all that the writer reads, with the settings and the code.

    Rows without a week count for every week, and so does whatever is given as `everywhere`.
    """
    queries = [_row_hashes(store, name) for name in writer.reads if name not in NEVER_CHANGE]
    sums = dict(store.column(f"SELECT (week, sum(hash)) FROM ({' UNION ALL '.join(queries)}) GROUP BY week"))
    common = digest(code_digest(), settings.model_dump(mode="json"), sums.pop(None, 0), everywhere)
    return {week: digest(common, week, sums[week]) for week in sorted(sums)}


def week_digests(store: Store, settings: Settings, writer: Writer, *everywhere: object) -> Digests:
    """Return digests for results that may rest on earlier weeks: each covers those weeks too."""
    chain = ""
    digests = {}
    for week, own in own_digests(store, settings, writer, *everywhere).items():
        chain = digest(chain, own)
        digests[week] = chain
    return digests


def _row_hashes(store: Store, name: str) -> str:
    """Return a query for the `week` and `hash` of each row of a table or view."""
    columns = [column for column in store.connection.sql(f"FROM {name}").columns if column not in TEXT_COLUMNS]
    marks = f"FROM built_weeks WHERE table_name = {literal(name)}"
    # A table of single traces is large, so its marks stand for it where it has any.
    if "trace_id" in columns and name not in HASHED_BY_ROW and store.value(f"SELECT count(*) {marks}"):
        return f"SELECT week, hash(table_name, digest) AS hash {marks}"
    week = "week" if "week" in columns else "NULL::DATE"
    values = ", ".join(map(identifier, columns))
    return f"SELECT {week} AS week, hash({literal(name)}, {values}) AS hash FROM {name}"


def stale_weeks(store: Store, table: Table, digests: Digests) -> list[date]:
    """Return the weeks that are new, changed or gone since the table was built."""
    built = store.column("SELECT (week, digest) FROM built_weeks WHERE table_name = $name", name=table.name)
    return sorted({week for week, _ in set(built) ^ set(digests.items())})


def in_weeks(weeks: Collection[date]) -> str:
    """Return a condition with the dates written out, which lets DuckDB skip other weeks inside views too."""
    dates = ", ".join(f"DATE '{week}'" for week in weeks)
    return f"week IN ({dates})"


def mark_as_built(store: Store, table: Table, digests: Digests) -> None:
    marks = [{"table_name": table.name, "week": week, "digest": each} for week, each in digests.items()]
    store.replace(BUILT_WEEKS, marks, "table_name = $name", name=table.name)


def refresh(store: Store, table: Table, digests: Digests, rows_of: Callable[[date], Iterable[Row]]) -> None:
    """Replace the rows of the stale weeks by those that `rows_of` gives."""
    stale = stale_weeks(store, table, digests)
    if not stale:
        return
    rows = [{"week": week, **row} for week in stale if week in digests for row in rows_of(week)]
    with store.transaction():
        store.replace(table, rows, in_weeks(stale))
        mark_as_built(store, table, digests)
