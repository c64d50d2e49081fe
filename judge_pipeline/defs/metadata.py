"""What the Dagster UI shows of a table."""

from base64 import b64encode
from collections.abc import Sequence
from datetime import date
from typing import Any

import dagster as dg
import vl_convert

from judge_pipeline.pages.charts import Chart
from judge_pipeline.schema.table import Table, identifier
from judge_pipeline.warehouse.store import Store

CHARTS_SHOWN = 4
PREVIEW_ROWS = 12
PREVIEW_CHARACTERS = 100


def column_schema(table: Table) -> dg.TableSchema:
    return dg.TableSchema([dg.TableColumn(column.name, column.type, column.description) for column in table.columns])


def counts_and_preview(store: Store, table: Table, week: date | None) -> dict[str, Any]:
    """For one week, or else for the whole table with its latest rows first."""
    source = table.name + (f" WHERE week = DATE '{week}'" if week else "")
    order = ", ".join(identifier(name) + " DESC" * (name in ("week", "sequence")) for name in table.key)
    # Dagster keeps its history for good, out of the reach of redaction.
    shown = ", ".join(identifier(column.name) for column in table.columns if not column.is_private)
    rows = store.rows(f"SELECT {shown} FROM {source} ORDER BY {order} LIMIT {PREVIEW_ROWS}")
    metadata: dict[str, Any] = {
        "dagster/partition_row_count" if week else "dagster/row_count": store.value(f"SELECT count(*) FROM {source}")
    }
    if rows:
        records = [dg.TableRecord({name: _shown(value) for name, value in row.items()}) for row in rows]
        schema = dg.TableSchema([dg.TableColumn(name) for name in rows[0]])
        metadata["preview"] = dg.MetadataValue.table(records, schema)
    return metadata


def pictures(charts: Sequence[Chart]) -> dict[str, dg.MarkdownMetadataValue]:
    """The first charts, which are the main ones."""
    images = {chart.title: b64encode(vl_convert.svg_to_png(chart.svg)).decode() for chart in charts[:CHARTS_SHOWN]}
    return {title: dg.MetadataValue.md(f"![chart](data:image/png;base64,{image})") for title, image in images.items()}


def _shown(value: object) -> str:
    if value is None:
        return ""
    return str(round(value, 4) if isinstance(value, float) else value)[:PREVIEW_CHARACTERS]
