"""Rebuild a table of results from the first week whose inputs changed, so that old weeks cost nothing."""

from collections.abc import Callable, Iterable
from datetime import date
from functools import cache
from pathlib import Path

import numpy as np

from judge_pipeline.config.settings import Settings
from judge_pipeline.hashing import digest, seed_of
from judge_pipeline.schema.results import BUILT_WEEKS
from judge_pipeline.schema.table import Table
from judge_pipeline.stats.estimate import Estimate
from judge_pipeline.warehouse.store import Row, Store


@cache
def _code_digest() -> str:
    """A new release may compute otherwise, and then rebuilds every week."""
    return digest([path.read_text("utf-8") for path in sorted(Path(__file__).parent.parent.rglob("*.py"))])


def week_digests(store: Store, settings: Settings, sources: Iterable[str], *everywhere: object) -> dict[date, str]:
    """A digest for each week of the `sources`, which are queries with a `week` column.

    A week's results may rest on earlier weeks, so each digest covers those too.
    """
    hashes = " UNION ALL ".join(f"SELECT week, hash(source) AS hash FROM ({query}) source" for query in sources)
    chain, digests = digest(_code_digest(), settings.model_dump(mode="json"), everywhere), {}
    for row in store.rows(f"SELECT week, sum(hash) AS hash FROM ({hashes}) GROUP BY week ORDER BY week"):
        digests[row["week"]] = chain = digest(chain, row)
    return digests


def refresh(store: Store, table: Table, digests: dict[date, str], rows_of: Callable[[date], Iterable[Row]]) -> None:
    built = store.rows("SELECT week, digest FROM built_weeks WHERE table_name = $name", name=table.name)
    changed = {(row["week"], row["digest"]) for row in built} ^ set(digests.items())
    if not changed:
        return
    first = min(week for week, _ in changed)
    rows = [{"week": week} | row for week in digests if week >= first for row in rows_of(week)]
    with store.transaction():
        store.replace(table, rows, "week >= $first", first=first)
        marks = [{"table_name": table.name, "week": week, "digest": each} for week, each in digests.items()]
        store.replace(BUILT_WEEKS, marks, "table_name = $name", name=table.name)


def generator(*key: object) -> np.random.Generator:
    return np.random.default_rng(seed_of(*key))


def interval(estimate: Estimate, name: str) -> Row:
    """As the columns `name`, `ci_low` and `ci_high`."""
    return {name: estimate.value, "ci_low": estimate.low, "ci_high": estimate.high}


def bounds(estimate: Estimate, name: str) -> Row:
    """As the columns `name`, `name_low` and `name_high`."""
    return {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}


def joined(*reasons: str | None) -> str | None:
    return "; ".join(dict.fromkeys(filter(None, reasons))) or None


def probe(name: str, estimate: Estimate, n_items: int, fired: bool, reason: str) -> Row:
    """As a row of `judge_probes`."""
    return {"probe": name, "n_items": n_items, "fired": fired, "reason": estimate.reason or reason} | interval(
        estimate, "value"
    )
