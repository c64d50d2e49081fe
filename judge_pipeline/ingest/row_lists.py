"""The rows that a reader is asked for."""

import polars as pl

from judge_pipeline.warehouse.store import Store


def listed_rows(store: Store, query: str) -> pl.Series:
    """Return the row numbers that a query lists, in order and once each."""
    listed = store.frame(f"SELECT DISTINCT row::BIGINT FROM ({query}) AS listed(row) WHERE row NOTNULL ORDER BY 1")
    return listed.to_series()
