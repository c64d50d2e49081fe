"""Recognise an export, and give its units to SQL. For a few of its rows, only their traces are converted."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import mkdtemp
from typing import NamedTuple

import polars as pl

from judge_pipeline.config.reading import ReadOptions
from judge_pipeline.config.settings import fold
from judge_pipeline.ingest.errors import EmptyFileError, NoTracesError
from judge_pipeline.ingest.formats.chat import CHAT
from judge_pipeline.ingest.formats.converting import Conversion
from judge_pipeline.ingest.formats.langfuse import LANGFUSE, is_other_table, is_traces_table
from judge_pipeline.ingest.formats.langsmith import LANGSMITH
from judge_pipeline.ingest.formats.litellm_logs import LITELLM
from judge_pipeline.ingest.formats.mlflow_traces import MLFLOW
from judge_pipeline.ingest.formats.otel import FLAT_SPANS, OTLP
from judge_pipeline.ingest.formats.span import Format
from judge_pipeline.ingest.formats.span_rows import Findings
from judge_pipeline.ingest.formats.units import gather_units
from judge_pipeline.ingest.json_files import pointers
from judge_pipeline.ingest.notes import Notes
from judge_pipeline.ingest.row_lists import listed_rows
from judge_pipeline.ingest.spelling import date_format_in
from judge_pipeline.ingest.table import InputTable, SourceColumn
from judge_pipeline.ingest.trace_columns import LAYOUT
from judge_pipeline.warehouse.store import Store

FORMATS = (OTLP, LITELLM, LANGFUSE, LANGSMITH, MLFLOW, FLAT_SPANS, CHAT)
RECORDS = """SELECT * EXCLUDE (fault, fields, lacks_content),
    coalesce(fault, CASE WHEN lacks_content THEN $no_content END) AS fault,
    json_extract(fields, $fields::VARCHAR[]) AS unit_fields FROM source_rows"""
# A step's place in its trace is told by the ids of all steps, so traces that share an id are converted together.
SHARES_IDS = """SELECT true FROM (SELECT trace, unnest([id, parent]) AS step FROM ({spans}))
    WHERE step IS NOT NULL GROUP BY step HAVING min(trace) <> max(trace) LIMIT 1"""


class Outline(NamedTuple):
    """What the reading of any row takes from the whole export."""

    format: Format
    found: Findings
    date_format: str | None
    # Each span's `row`, `record` and `trace`, where traces can be converted one by one.
    places: pl.DataFrame | None
    notes: Notes


def format_of(table: InputTable, options: ReadOptions) -> Format | None:
    """The tool that wrote the table, or None for a plain one. Raises NoTracesError."""
    columns, mapped = set(table.columns), set(map(fold, options.columns))
    # Whoever maps both texts, or all that Langfuse's table of traces lacks, is describing the file's own columns.
    is_described = {"input", "output"} <= mapped or ({"trace_id", "model"} <= mapped and is_traces_table(columns))
    if is_described or columns >= set(LAYOUT.required):
        return None
    if is_other_table(columns):
        raise NoTracesError("it holds Langfuse's scores or a manifest, and no traces.")
    return next((each for each in FORMATS if each.fits(columns)), None)


@dataclass
class Export:
    """One file of a tool's. It is converted whole only if this process has not done so before, or all rows are read."""

    store: Store
    table: InputTable
    format: Format
    options: ReadOptions
    conversion: Conversion

    def whole(self) -> Conversion:
        if not self.conversion.parts:
            self.conversion.write_spans(self.store, self.table, self.format)
        return self.conversion

    def as_table(self) -> InputTable:
        return _table_of(self._outline, self._units)

    @cached_property
    def _outline(self) -> Outline:
        read_as = self.format.name, self.options.model_dump_json()
        return self.table.notes.recall(read_as, lambda: _outline_of(self.store, self.whole(), self.options))

    @cached_property
    def _all_units(self) -> str:
        return gather_units(self.store, self.whole(), self.options.unit, self._outline.date_format)

    def _units(self, only_rows: str | None) -> str:
        places = self._outline.places
        if only_rows is None or places is None or self.conversion.parts:
            return self._all_units
        chosen = places.filter(pl.col("row").is_in(listed_rows(self.store, only_rows).implode()))
        # Spans of no trace are told apart only by their record.
        records = places.join(chosen.drop_nulls(), on="trace", how="semi").vstack(chosen)["record"]
        needed = places.filter(pl.col("record").is_in(records.implode())).join(
            chosen, on="trace", how="semi", nulls_equal=True, maintain_order="left"
        )
        conversion = Conversion(self.conversion.mentioned, Path(mkdtemp(dir=self.conversion.scratch)))
        conversion.write_spans_again(self.store, self.table, self.format, needed)
        return gather_units(self.store, conversion, self.options.unit, self._outline.date_format)


def read_export(store: Store, conversion: Conversion, options: ReadOptions) -> InputTable:
    """Give the units of spans that are converted already."""
    outline = _outline_of(store, conversion, options)
    units = gather_units(store, conversion, options.unit, outline.date_format)
    return _table_of(outline, lambda _: units)


def _outline_of(store: Store, conversion: Conversion, options: ReadOptions) -> Outline:
    if not conversion.n_calls:
        raise EmptyFileError(
            f"it holds no model call ({conversion.format.name}, steps found: {conversion.n_spans:,}). "
            "Export the spans of the model's calls too, or remove it."
        )
    spans = conversion.spans
    date_format = options.date_format or store.value(f"SELECT {date_format_in('start_text')} {spans}")
    places = None
    if not store.value(SHARES_IDS.format(spans=spans)):
        places = store.frame(f"SELECT row, record, trace {spans} ORDER BY row")
    return Outline(conversion.format, conversion.found, date_format, places, Notes())


def _table_of(outline: Outline, units: Callable[[str | None], str]) -> InputTable:
    names = sorted(outline.found.field_names)
    columns = {
        "trace_id": SourceColumn("unit_id"),
        "input": SourceColumn("asked"),
        "output": SourceColumn("answered"),
        "cost_usd": SourceColumn("unit_cost", "DOUBLE"),
        "latency_ms": SourceColumn("unit_latency", "DOUBLE"),
        "call_failed": SourceColumn("unit_failed", "BOOLEAN"),
        "metadata": SourceColumn("NULL::JSON", "JSON"),
        "tags": SourceColumn("NULL::JSON", "JSON"),
    }
    if outline.found.has_times:
        columns["timestamp"] = SourceColumn("moment")
    if outline.found.has_models:
        columns["model"] = SourceColumn("unit_model")
    for place, name in enumerate(names, 1):
        column = SourceColumn(f"unit_fields[{place}]", "JSON")
        columns[name] = column.as_text() if name in LAYOUT.known else column
    no_content = f"the call's input or output was not recorded. {outline.format.no_content}"
    parameters = {"fields": pointers(names), "no_content": no_content}
    return InputTable(RECORDS, parameters, columns, format_name=outline.format.name, source=units, notes=outline.notes)
