"""Evaluate the user's SQL expression on traces. It can name any of their columns, the extra ones too."""

from collections.abc import Collection
from datetime import date
from typing import Any

import duckdb

from judge_pipeline.errors import InputError
from judge_pipeline.schema.table import identifier, literal
from judge_pipeline.schema.traces import PAIR_NAMES
from judge_pipeline.warehouse.store import Store
from judge_pipeline.warehouse.traffic_groups import as_users_see

# A file of pairs calls it so, and it is stored as `output`.
ANSWER_A = "output_a"
# CSV gives every value as text, so a column's type is the narrowest that all its values have. 00123 is no number, and
# a long id would lose digits as one with a point.
EXTRA_COLUMNS = r"""
SELECT (key, CASE
    WHEN bool_and(regexp_full_match(value, '[1-9]\d{{0,37}}')) AND max(length(value)) > 15 THEN 'HUGEINT'
    WHEN bool_and(try_cast(value AS DOUBLE) IS NOT NULL AND NOT regexp_matches(value, '^0\d')) THEN 'DOUBLE'
    WHEN bool_and(lower(value) IN ('true', 'false')) THEN 'BOOLEAN'
    ELSE 'VARCHAR' END)
FROM (SELECT key, nullif(value ->> '$', '') AS value FROM (SELECT extra FROM ({traces})), json_each(extra))
WHERE value IS NOT NULL GROUP BY key ORDER BY key
"""


def with_extra_columns(store: Store, traces: str, may_lack: Collection[str] = (), **parameters: Any) -> str:
    """A query for the traces with each key of their `extra` as a column. Those that they `may_lack` are NULL then."""
    types = dict(store.column(EXTRA_COLUMNS.format(traces=traces), **parameters))
    added = [f"NULL AS {identifier(name)}" for name in may_lack if name not in (*types, ANSWER_A)]
    if ANSWER_A not in types:
        added.append(f"IF(is_pair, output, NULL) AS {ANSWER_A}")
    replaced = []
    for name, kind in types.items():
        pointer = "/" + name.replace("~", "~0").replace("/", "~1")
        value = f"extra ->> {literal(pointer)}"
        # A single answer may have an extra column with the name of a pair's, which must not be hidden.
        if name in PAIR_NAMES and store.value(f"SELECT bool_or(is_pair) FROM ({traces})", **parameters):
            replaced.append(f"coalesce({value}, {name}::VARCHAR) AS {name}")
        elif name in PAIR_NAMES:
            replaced.append(f"try_cast({value} AS {kind}) AS {name}")
        else:
            added.append(f"try_cast({value} AS {kind}) AS {identifier(name)}")
    own = f"* REPLACE ({', '.join(replaced)})" if replaced else "*"
    return f"SELECT {', '.join([own, *added])} FROM ({as_users_see(traces)})"


def evaluate(store: Store, week: date, expression: str, setting: str) -> dict[str, Any]:
    """The expression's value by trace id, for the week's stored traces that are not erased."""
    traces = "FROM traces WHERE week = $week AND is_erased IS NOT true"
    if not store.value(f"SELECT count(*) {traces}", week=week):
        return {}
    source = with_extra_columns(store, traces, week=week)
    try:
        rows = store.rows(f"SELECT trace_id, ({expression}\n) AS value FROM ({source})", week=week)
    except duckdb.Error as error:
        raise InputError(f"pipeline.yaml: {setting} fails on the traces of {week}. {cause_of(error)}") from None
    return {row["trace_id"]: row["value"] for row in rows}


def cause_of(error: duckdb.Error) -> str:
    return " ".join(str(error).partition("\n\n")[0].splitlines())
