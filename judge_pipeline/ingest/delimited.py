"""CSV and TSV. Python's reader splits them, as DuckDB's cannot number rows the way a spreadsheet does."""

import csv
from collections.abc import Iterator
from itertools import count, islice
from typing import NamedTuple, TextIO

import polars as pl

from judge_pipeline.config.settings import fold
from judge_pipeline.ingest.source import Source
from judge_pipeline.ingest.table import (
    EmptyFileError,
    InputTable,
    SourceColumn,
    UnreadableFileError,
    name_columns,
)

DELIMITERS = ",;\t|"
MAX_TITLE_ROWS = 100
MAX_CELL_CHARACTERS = 64 * 2**20
MAX_LINE_CHARACTERS = 32 * 2**20
MAX_HEADER_CHARACTERS = 2**17
BATCH_CHARACTERS = 64 * 2**20
BATCH_ROWS = 20_000


class Header(NamedTuple):
    row: int
    delimiter: str
    names: list[str]


def read_delimited(source: Source) -> InputTable:
    csv.field_size_limit(MAX_CELL_CHARACTERS)
    header = _find_header(source)
    positions = name_columns(header.names, source.layout)
    schema = {"row": pl.Int64, "fault": pl.String} | {f"c{each}": pl.String for each in range(len(header.names))}
    records = _records(source, header)
    parts: list[str] = []
    while batch := _next_batch(records):
        part = source.scratch / f"part-{len(parts)}.parquet"
        frame = pl.DataFrame(list(zip(*batch, strict=True)), schema, orient="col")
        with part.open("wb") as file:
            frame.write_parquet(file, compression="lz4", statistics=False)
        parts.append(source._replace(path=part).pattern)
    if not parts:
        raise EmptyFileError
    return InputTable(
        "FROM read_parquet($parts, hive_partitioning = false)",
        {"parts": parts},
        {name: SourceColumn(f"nullif(c{position}, '')") for name, position in positions.items()},
        localised=True,
    )


def _next_batch(records: Iterator[list[int | str | None]]) -> list[list[int | str | None]]:
    batch, size = [], 0
    for record in islice(records, BATCH_ROWS):
        batch.append(record)
        size += sum(len(cell) for cell in record if isinstance(cell, str))
        if size > BATCH_CHARACTERS:
            break
    return batch


def _lines(file: TextIO) -> Iterator[str]:
    """A small packed file can hold one line that fills the memory."""
    for number in count(1):
        line = file.readline(MAX_LINE_CHARACTERS + 1)
        if len(line) > MAX_LINE_CHARACTERS:
            raise UnreadableFileError(
                f"line {number} is over the limit of {MAX_LINE_CHARACTERS // 2**20} MB. Shorten it, or leave it out."
            )
        if not line:
            return
        yield line


def _find_header(source: Source) -> Header:
    """The first line, split by whichever delimiter, that names the most required columns."""
    with source.open_text() as file:
        lines = [line[:MAX_HEADER_CHARACTERS] for line in islice(_lines(file), MAX_TITLE_ROWS + 1)]
    if lines and "\0" in lines[0]:
        raise UnicodeError
    candidates = [
        Header(row, delimiter, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
        for row, line in enumerate(lines, 1)
        if line.strip(DELIMITERS + " \n")
        for delimiter in DELIMITERS
    ]
    if not candidates:
        raise EmptyFileError
    required = set(source.layout.required or source.layout.known)
    best = max(candidates, key=lambda each: (len(required & set(map(fold, each.names))), len(each.names) > 1))
    while best.names and not best.names[-1].strip():
        best.names.pop()
    return best


def _records(source: Source, header: Header) -> Iterator[list[int | str | None]]:
    width = len(header.names)
    row = header.row
    with source.open_text() as file:
        lines = _lines(file)
        header_line = next(islice(lines, header.row - 1, None))
        # Spaces after a delimiter are part of the text, unless the header has them too.
        padded = f"{header.delimiter} " in header_line
        try:
            for cells in csv.reader(lines, delimiter=header.delimiter, skipinitialspace=padded, strict=True):
                row += 1
                if not any(map(str.strip, cells)) or cells[:width] == header.names:
                    continue
                if len(cells) < width or any(map(str.strip, cells[width:])):
                    fault = f"it has {len(cells)} cells and the header has {width}. Quote text that holds a delimiter"
                    yield [row, fault, *[None] * width]
                else:
                    yield [row, None, *cells[:width]]
        except csv.Error as error:
            raise UnreadableFileError(
                f"its quotes do not pair up ({error}). Double each quote inside a cell, or export it again.", row + 1
            ) from None
