"""Rows of cells under a header, as CSV and workbooks have them: finding the header, and reading what is below it."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import polars as pl

from judge_pipeline.config.settings import fold
from judge_pipeline.ingest.errors import EmptyFileError, UnreadableFileError
from judge_pipeline.ingest.layout import Layout, name_columns
from judge_pipeline.ingest.limits import MAX_CELLS, TOO_MANY_CELLS
from judge_pipeline.ingest.table import InputTable, SourceColumn
from judge_pipeline.ingest.table_file import FileRow, TableFile, as_pattern
from judge_pipeline.warehouse.store import Store

BATCH_CHARACTERS = 64 * 2**20
BATCH_ROWS = 20_000

# A row's number, its fault and its cells.
Staged = list[int | str | None]


class Grid(NamedTuple):
    """A CSV file or a workbook's tab, from its header on."""

    header_row: int
    header: list[str]
    below: Iterable[list[str]]

    def filled_rows(self) -> Iterator[tuple[int, list[str]]]:
        return filled_rows(enumerate(self.below, self.header_row + 1), self.header)


def filled_rows(rows: Iterable[tuple[int, list[str]]], header: Sequence[str]) -> Iterator[tuple[int, list[str]]]:
    """Yield the rows with their numbers, without those that are empty or repeat the header."""
    names = without_empty_end(header)
    width = len(names)
    for number, cells in rows:
        if any(map(str.strip, cells)) and cells[:width] != names:
            yield number, cells


def header_rank(row: Sequence[str], layout: Layout) -> tuple[int, bool]:
    """Rank a row as a header. Of the rows that rank highest, the first is the header.

    Where no row names a column that we know, that is the first with several cells, as a title has only one.
    """
    if layout.is_filled_in:
        return layout.has_id_column(row), False
    n_filled = sum(bool(cell.strip()) for cell in row)
    return layout.count_names(row), n_filled > 1


def without_empty_end(header: Sequence[str]) -> list[str]:
    names = list(header)
    while names and not names[-1].strip():
        names.pop()
    return names


class GridFile(TableFile):
    @abstractmethod
    def grids(self) -> list[Grid]:
        """Return the grids that hold data. There is at least one."""

    def rows(self) -> list[FileRow]:
        self.whole()
        rows = []
        for grid in self.grids():
            name_columns(grid.header, self.layout)
            # A column with no name is kept, so that a label in it can be reported.
            names = [fold(name) for name in grid.header]
            for number, cells in grid.filled_rows():
                if number * len(names) > MAX_CELLS:
                    raise UnreadableFileError(TOO_MANY_CELLS)
                missing = [""] * (len(names) - len(cells))
                rows.append(FileRow(number, dict(zip(names, cells + missing, strict=False))))
        return rows

    def table(self, store: Store, scratch: Path) -> InputTable:
        return replace(self, path=self.unpacked_path(scratch)).staged_table(scratch)

    def staged_table(self, scratch: Path) -> InputTable:
        """Write the cells to Parquet files in the scratch folder, a batch at a time."""
        grids = self.grids()
        names = without_empty_end(grids[0].header)
        columns = cell_columns(names, self.layout)
        parts: list[str] = []
        for batch in _batches(grids, names):
            part = scratch / f"part-{len(parts)}.parquet"
            frame = staged_frame(batch, len(names))
            with part.open("wb") as file:
                frame.write_parquet(file, compression="lz4", statistics=False)
            parts.append(as_pattern(part))
        if not parts:
            raise EmptyFileError
        records = "FROM read_parquet($parts, hive_partitioning = false)"
        return InputTable(records, {"parts": parts}, columns, localised=True)


def cell_columns(names: Sequence[str], layout: Layout) -> dict[str, SourceColumn]:
    """Return the columns of a table of cells by their folded names. Raises UnreadableFileError."""
    return {name: SourceColumn(f"nullif(c{position}, '')") for name, position in name_columns(names, layout).items()}


def cells_schema(width: int) -> pl.Schema:
    cells = {f"c{position}": pl.String() for position in range(width)}
    return pl.Schema({"row": pl.Int64(), "fault": pl.String(), **cells})


def staged_frame(rows: Sequence[Staged], width: int) -> pl.DataFrame:
    return pl.DataFrame(list(zip(*rows, strict=True)), cells_schema(width), orient="col")


def _batches(grids: Sequence[Grid], names: Sequence[str]) -> Iterator[list[Staged]]:
    """A row is found again by its number, so the numbers of a further tab go on from those of the tab before."""
    width = len(names)
    batch: list[Staged] = []
    n_characters = 0
    last_number = 0
    for grid in grids:
        if list(map(fold, without_empty_end(grid.header))) != list(map(fold, names)):
            raise UnreadableFileError("its tabs have different columns. Give them one header, or a file each.")
        rows_before = last_number
        for number, cells in grid.filled_rows():
            last_number = rows_before + number
            batch.append(staged_row(last_number, cells, width))
            n_characters += sum(map(len, cells))
            if n_characters > BATCH_CHARACTERS or len(batch) == BATCH_ROWS:
                yield batch
                batch = []
                n_characters = 0
    if batch:
        yield batch


def staged_row(number: int, cells: list[str], width: int) -> Staged:
    if len(cells) == width:
        return [number, None, *cells]
    if len(cells) > width and not any(map(str.strip, cells[width:])):
        return [number, None, *cells[:width]]
    fault = (
        f"it has {len(cells)} cells and the header has {width}. Quote text that holds a delimiter, and name "
        "every column"
    )
    return [number, fault, *[None] * width]
