"""CSV and TSV. Python's reader says how they split, as DuckDB's cannot number rows the way a spreadsheet does."""

import csv
import io
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from judge_pipeline.files import version_of
from judge_pipeline.ingest.errors import EmptyFileError, UnreadableFileError
from judge_pipeline.ingest.grid import Grid, GridFile, cell_columns, header_rank, without_empty_end
from judge_pipeline.ingest.limits import MAX_CELL_CHARACTERS, MAX_LINE_CHARACTERS, MAX_TITLE_ROWS
from judge_pipeline.ingest.notes import Notes, notes_on
from judge_pipeline.ingest.table import InputTable
from judge_pipeline.warehouse.store import Store

DELIMITERS = ",;\t|"
MAX_HEADER_CHARACTERS = 2**17


class Header(NamedTuple):
    """A row that may be the header, and how the file is split if it is."""

    names: list[str]
    delimiter: str
    n_lines_above: int
    # Whether a quoted cell above the header may go on in the next line. If not, a title may hold a stray quote.
    titles_span_lines: bool


class DelimitedFile(GridFile):
    def table(self, store: Store, scratch: Path) -> InputTable:
        notes = notes_on(self.path, self.name, self.layout, self.encoding)
        file = replace(self, path=self.unpacked_path(scratch))
        table = file._table_in_place(store, scratch, notes) or file.staged_table(scratch)
        return replace(table, notes=notes)

    def _table_in_place(self, store: Store, scratch: Path, notes: Notes) -> InputTable | None:
        """Return None unless the rows can be found without splitting them."""
        # Arrow and numpy are slow to import.
        from judge_pipeline.ingest.csv_batches import Splitter
        from judge_pipeline.ingest.csv_survey import codec_of, survey_rows
        from judge_pipeline.ingest.extents import Extents
        from judge_pipeline.ingest.streaming import RecordSource

        version = version_of(self.path)
        (grid,) = self.grids()
        columns = cell_columns(without_empty_end(grid.header), self.layout)
        delimiter, n_lines_above = self.header.delimiter, self.header.n_lines_above
        is_padded = _is_padded(next(islice(self._lines(), n_lines_above, None)), delimiter)
        # With one column, a blank line has as many cells as a row.
        if is_padded or len(columns) < 2 or self.layout.is_filled_in or self.content is not None:
            return None
        codec = codec_of(self.encoding)
        survey = notes.recall("rows", lambda: survey_rows(self.path, codec, delimiter, n_lines_above))
        if survey is None:
            return None
        _, example = next(grid.filled_rows(), (0, None))
        if example is None:
            raise EmptyFileError
        extents = Extents(grid.header_row + 1, survey.ends)
        splitter = Splitter(
            self.path, version, grid.header, delimiter, codec, extents.first_row, survey.widths, example
        )
        source = RecordSource(store, self.path, scratch, extents, splitter.schema, splitter.split)
        return InputTable("FROM source_rows", {}, columns, localised=True, source=source)

    def grids(self) -> list[Grid]:
        titles, rows = self.split()
        return [Grid(len(titles) + 1, next(rows), rows)]

    def split(self) -> tuple[list[list[str]], Iterator[list[str]]]:
        """Return the rows above the header, and all rows from the header on."""
        header = self.header
        lines = self._lines()
        above = list(islice(lines, header.n_lines_above))
        if header.titles_span_lines:
            titles = list(csv.reader(above, delimiter=header.delimiter, skipinitialspace=True))
        else:
            titles = [_split_line(line, header.delimiter) for line in above]
        return titles, _strict_rows(lines, header.delimiter, len(titles))

    @cached_property
    def header(self) -> Header:
        """The first row, split by whichever delimiter, that ranks highest as a header."""
        csv.field_size_limit(MAX_CELL_CHARACTERS)
        with closing(self._lines()) as lines:
            top = [line[:MAX_HEADER_CHARACTERS] for line in islice(lines, MAX_TITLE_ROWS + 1)]
        if top and "\0" in top[0]:
            raise self.undecodable(self.encoding)
        filled = [line for line in top if not _is_empty(line)]
        if not filled:
            raise EmptyFileError
        if not self.layout.is_filled_in:
            return max(_candidates(top), key=lambda each: (header_rank(each.names, self.layout), -each.n_lines_above))
        for candidate in _candidates(top):
            if self.layout.has_id_column(candidate.names):
                return candidate
        raise self._no_header(filled[0])

    def _no_header(self, first_line: str) -> UnreadableFileError:
        cause = (
            f"it has no {self.layout.shown_id_columns} column; it starts with {first_line.strip()[:120]!r}. "
            "Keep the sheet's header row."
        )
        if self.encoding != "utf-8":
            cause += f" It was read as {self.encoding}: set an encoding only for the files that need it."
        return UnreadableFileError(cause)

    def _lines(self) -> Generator[str, None, None]:
        """Lines are read up to a limit, since a small packed file can hold one that fills the memory."""
        line_ends = "" if self.layout.is_filled_in else None
        with io.TextIOWrapper(self.stream(), self.encoding, newline=line_ends) as text:
            number = 0
            try:
                while line := text.readline(MAX_LINE_CHARACTERS + 1):
                    number += 1
                    if len(line) > MAX_LINE_CHARACTERS:
                        raise UnreadableFileError(
                            f"line {number} is over the limit of {MAX_LINE_CHARACTERS // 2**20} MB. "
                            "Shorten it, or leave it out."
                        )
                    yield line.removeprefix("\ufeff") if number == 1 else line
            except UnicodeError:
                raise self.undecodable(self.encoding) from None


def _is_empty(line: str) -> bool:
    return not line.strip(DELIMITERS + " \r\n")


def _candidates(lines: list[str]) -> Iterator[Header]:
    """Yield the rows as a spreadsheet would split them, and then each line taken by itself."""
    text = "".join(lines)
    delimiters = [delimiter for delimiter in DELIMITERS if delimiter in text] or [","]
    for delimiter in delimiters:
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        start = 0
        for names in reader:
            if not _is_empty(lines[start]):
                yield Header(names, delimiter, start, titles_span_lines=True)
            start = reader.line_num
    for delimiter in delimiters:
        for start, line in enumerate(lines):
            if not _is_empty(line):
                yield Header(_split_line(line, delimiter), delimiter, start, titles_span_lines=False)


def _split_line(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))


def _is_padded(header_line: str, delimiter: str) -> bool:
    """Spaces after a delimiter are part of the text, unless the header has them too."""
    return f"{delimiter} " in header_line


def _strict_rows(lines: Iterator[str], delimiter: str, n_rows_above: int) -> Iterator[list[str]]:
    header_line = next(lines, "")
    is_padded = _is_padded(header_line, delimiter)
    reader = csv.reader(chain([header_line], lines), delimiter=delimiter, skipinitialspace=is_padded, strict=True)
    n_rows = n_rows_above
    try:
        for cells in reader:
            n_rows += 1
            yield cells
    except csv.Error as error:
        raise UnreadableFileError(
            f"its quotes do not pair up ({error}). Double each quote inside a cell. If the file was cut short, "
            "copy or export it again.",
            n_rows + 1,
        ) from None
