"""Stream an export's records into scratch files of spans, a batch at a time."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

import polars as pl

from judge_pipeline.ingest.errors import changed_meanwhile
from judge_pipeline.ingest.formats.span import Format
from judge_pipeline.ingest.formats.span_rows import Converter, Findings, RecordText
from judge_pipeline.ingest.formats.workers import in_parallel
from judge_pipeline.ingest.table import InputTable
from judge_pipeline.ingest.table_file import as_pattern
from judge_pipeline.schema.table import literal
from judge_pipeline.warehouse.store import Store

BATCH_CHARACTERS = 4 * 2**20
BATCH_RECORDS = 20_000
FETCHED_ROWS = 50


class Job(NamedTuple):
    converter: Converter
    # Gives the spans their `row`.
    number: Callable[[pl.DataFrame], pl.DataFrame]
    records: list[RecordText]


class Part(NamedTuple):
    """A scratch file of spans, as the process that wrote it reports it."""

    path: Path
    found: Findings
    n_spans: int
    n_calls: int
    # The last of its own numbers for them, which know nothing of the parts before it.
    last_row: int


@dataclass
class Conversion:
    # The folded names that the user's expressions mention.
    mentioned: set[str]
    scratch: Path
    format: Format = field(init=False)
    parts: list[str] = field(default_factory=list)
    # For each part, the first row that those before it have left free.
    free_rows: list[int] = field(default_factory=list)
    found: Findings = field(default_factory=Findings)
    last_row: int = 0
    n_spans: int = 0
    n_calls: int = 0

    @property
    def spans(self) -> str:
        """A query for all spans, numbered through the parts."""
        parts = ", ".join(map(literal, self.parts))
        row = f"greatest(row, {self.free_rows}[file_index::BIGINT + 1] + file_row_number)"
        return f"FROM (SELECT * REPLACE ({row} AS row) FROM read_parquet([{parts}], hive_partitioning = false))"

    def write_spans(
        self,
        store: Store,
        table: InputTable,
        of_format: Format,
        only_traces: set[str] | None = None,
        only_records: list[int] | None = None,
    ) -> None:
        self.format = of_format
        kept = None
        if only_traces is not None:
            # In a file, these need not be sent along with each batch.
            kept = self.scratch / f"traces-{uuid4()}.parquet"
            pl.DataFrame({"trace": list(only_traces)}, {"trace": pl.String}).write_parquet(kept)
        job = partial(Job, Converter(of_format, self.mentioned), partial(_numbered, kept))
        self._write(_records(store, table, only_records), job)

    def write_spans_again(self, store: Store, table: InputTable, of_format: Format, places: pl.DataFrame) -> None:
        """Convert only the spans at these places, and give them the rows that they had in the whole file."""

        def job(records: list[RecordText]) -> Job:
            own_places = places.filter(pl.col("record").is_in([number for number, _, _ in records]))
            converter = Converter(of_format, self.mentioned, set(own_places["trace"]))
            return Job(converter, partial(_numbered_as, own_places), records)

        self.format = of_format
        self._write(_records(store, table, places["record"].unique().to_list()), job)

    def _write(self, records: Generator[RecordText, None, None], job: Callable[[list[RecordText]], Job]) -> None:
        parts = in_parallel(partial(_write_part, self.scratch), map(job, _batches(records)))
        # After an error the workers are stopped and the query is ended, so that the store can be used again.
        with closing(records), closing(parts):
            for part in parts:
                self._add(part)

    def _add(self, part: Part) -> None:
        self.parts.append(as_pattern(part.path))
        self.free_rows.append(self.last_row + 1)
        self.last_row = max(part.last_row, self.last_row + part.n_spans)
        self.found.add(part.found)
        self.n_spans += part.n_spans
        self.n_calls += part.n_calls


def _write_part(scratch: Path, job: Job) -> Part:
    """A worker writes its spans itself, since handing text back through a pipe takes longer."""
    spans, found = job.converter.convert(job.records)
    spans = job.number(spans)
    # A worker that outlives a killed run must not write over the next run's part.
    path = scratch / f"spans-{uuid4()}.parquet"
    with path.open("wb") as file:
        spans.write_parquet(file, compression="lz4", statistics=False)
    n_calls = int((spans["is_call"] | spans["fault"].is_not_null()).sum())
    return Part(path, found, len(spans), n_calls, spans["row"][-1] if len(spans) else 0)


def _numbered(kept_traces: Path | None, spans: pl.DataFrame) -> pl.DataFrame:
    """A span has its record's number, or the first after it that is free, since a record may hold many."""
    if kept_traces:
        spans = spans.join(pl.read_parquet(kept_traces, glob=False), on="trace", how="semi", maintain_order="left")
    place = pl.int_range(pl.len())
    return spans.with_columns(row=place + (pl.col("record") - place).cum_max())


def _numbered_as(places: pl.DataFrame, spans: pl.DataFrame) -> pl.DataFrame:
    if not spans["trace"].equals(places["trace"]):
        raise changed_meanwhile()
    return spans.with_columns(places["row"])


def _batches(records: Iterable[RecordText]) -> Iterator[list[RecordText]]:
    """The last batch may be empty, so that there is at least one."""
    batch: list[RecordText] = []
    size = 0
    for number, fault, text in records:
        batch.append((number, fault, text))
        size += len(text or "")
        if size > BATCH_CHARACTERS or len(batch) == BATCH_RECORDS:
            yield batch
            batch, size = [], 0
    yield batch


def _records(store: Store, table: InputTable, only: list[int] | None) -> Generator[RecordText, None, None]:
    names: dict[str, str] = {}
    record = table.record
    if record is None:
        names = {f"name_{place}": name for place, name in enumerate(table.columns)}
        pairs = [f"${parameter}::VARCHAR, {table.columns[name].sql}" for parameter, name in names.items()]
        record = f"json_object({', '.join(pairs)})"
    if only is None:
        rows_wanted = table.scan()
    else:
        store.connection.register("wanted_records", pl.DataFrame({"row": only}, {"row": pl.Int64}).to_arrow())
        rows_wanted = f"{table.scan('FROM wanted_records')} ORDER BY row"
    result = store.connection.execute(f"SELECT row, fault, {record} FROM ({rows_wanted})", table.parameters | names)
    try:
        while rows := result.fetchmany(FETCHED_ROWS):
            yield from rows
    finally:
        result.abort()
