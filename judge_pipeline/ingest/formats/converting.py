"""Stream an export's records into scratch files of spans, a batch at a time."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from judge_pipeline.ingest.errors import changed_meanwhile
from judge_pipeline.ingest.formats.span import Format
from judge_pipeline.ingest.formats.span_rows import Converter, Findings, RecordText
from judge_pipeline.ingest.formats.workers import in_parallel
from judge_pipeline.ingest.table import InputTable
from judge_pipeline.ingest.table_file import as_pattern
from judge_pipeline.warehouse.store import Store

BATCH_CHARACTERS = 4 * 2**20
BATCH_RECORDS = 20_000
FETCHED_ROWS = 50


@dataclass
class Conversion:
    # The folded names that the user's expressions mention.
    mentioned: set[str]
    scratch: Path
    format: Format = field(init=False)
    parts: list[str] = field(default_factory=list)
    found: Findings = field(default_factory=Findings)
    last_row: int = 0
    n_spans: int = 0
    n_calls: int = 0

    def write_spans(
        self,
        store: Store,
        table: InputTable,
        of_format: Format,
        only_traces: set[str] | None = None,
        only_records: list[int] | None = None,
    ) -> None:
        self.format = of_format
        converter = Converter(of_format, self.mentioned)
        with _converted(store, table, converter, only_records) as batches:
            for spans, found in batches:
                self.found.add(found)
                kept = spans if only_traces is None else spans.filter(pl.col("trace").is_in(only_traces))
                self._write(kept.with_columns(row=self._next_rows()))

    def write_spans_again(self, store: Store, table: InputTable, of_format: Format, places: pl.DataFrame) -> None:
        """Convert only the spans at these places, and give them the rows that they had in the whole file."""
        self.format = of_format
        converter = Converter(of_format, self.mentioned, set(places["trace"]))
        with _converted(store, table, converter, places["record"].unique().to_list()) as batches:
            for spans, _ in batches:
                own_places = places.slice(self.n_spans, len(spans))
                if not spans["trace"].equals(own_places["trace"]):
                    raise changed_meanwhile()
                self._write(spans.with_columns(own_places["row"]))

    def _next_rows(self) -> pl.Expr:
        """A span has its record's number, or the first after it that is free, since a record may hold many."""
        place = pl.int_range(pl.len())
        return place + (pl.col("record") - place).cum_max().clip(lower_bound=self.last_row + 1)

    def _write(self, spans: pl.DataFrame) -> None:
        part = self.scratch / f"spans-{len(self.parts)}.parquet"
        with part.open("wb") as file:
            spans.write_parquet(file, compression="lz4", statistics=False)
        self.parts.append(as_pattern(part))
        self.n_spans += len(spans)
        self.n_calls += len(spans.filter(pl.col("is_call") | pl.col("fault").is_not_null()))
        if len(spans):
            self.last_row = spans["row"][-1]


@contextmanager
def _converted(
    store: Store, table: InputTable, converter: Converter, only_records: list[int] | None
) -> Iterator[Iterator[tuple[pl.DataFrame, Findings]]]:
    """After an error the workers are stopped and the query is ended, so that the store can be used again."""
    with (
        closing(_records(store, table, only_records)) as records,
        closing(in_parallel(converter.convert, _batches(records))) as batches,
    ):
        yield batches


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
