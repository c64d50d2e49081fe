"""Excel's and OpenDocument's workbooks. They are read whole, with every cell as text."""

import io
import re
import zlib
from zipfile import BadZipFile, ZipFile, is_zipfile

import fastexcel

from judge_pipeline.config.settings import fold
from judge_pipeline.ingest.errors import EmptyFileError, UnreadableFileError
from judge_pipeline.ingest.grid import Grid, GridFile, header_rank, without_empty_end
from judge_pipeline.ingest.limits import FILE_TOO_LARGE, MAX_CELLS, MAX_FILE_BYTES, MAX_TITLE_ROWS, TOO_MANY_CELLS

EXCEL_CELL = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>/]*>')
OPENDOCUMENT_TAG = re.compile(rb"<table:(?:covered-)?table-(row|cell)\b([^>]*)>")
OPENDOCUMENT_REPEATS = re.compile(rb'-repeated="(\d{1,20})"')


class WorkbookFile(GridFile):
    def tabs(self) -> list[list[list[str]]]:
        """Return all rows of each tab."""
        content = self.whole()
        if not content:
            raise EmptyFileError
        try:
            if is_zipfile(io.BytesIO(content)):
                _check_size(ZipFile(io.BytesIO(content)))
            book = fastexcel.read_excel(content)
            tabs = [book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string") for name in book.sheet_names]
            return [[[cell or "" for cell in row] for row in tab.to_polars().iter_rows()] for tab in tabs]
        except (BadZipFile, zlib.error, fastexcel.FastExcelError):
            raise UnreadableFileError(
                "it is not a whole xlsx file or other workbook, or has a password. Copy it again."
            ) from None

    def grids(self) -> list[Grid]:
        """Return every tab that has an id column. Others hold such things as a rubric or a summary."""
        grids = [self._grid(rows) for rows in self.tabs() if rows]
        with_ids = [grid for grid in grids if self.layout.has_id_column(grid.header)]
        if with_ids:
            return with_ids
        if self.layout.is_filled_in:
            raise UnreadableFileError(
                f"no tab has an {self.layout.shown_id_columns} column. Keep the sheet's header row."
            )
        if not grids:
            raise EmptyFileError
        # The columns have names of their own, which the settings may map. The widest tab is taken for the data, and
        # so is any that starts with the same column.
        widest = max(grids, key=lambda grid: len(without_empty_end(grid.header)))
        return [grid for grid in grids if _first_name(grid) == _first_name(widest)]

    def _grid(self, rows: list[list[str]]) -> Grid:
        ranks = [header_rank(row, self.layout) for row in rows[: MAX_TITLE_ROWS + 1]]
        start = ranks.index(max(ranks))
        return Grid(start + 1, rows[start], rows[start + 1 :])


def _first_name(grid: Grid) -> str:
    return next((fold(name) for name in grid.header if name.strip()), "")


def _check_size(archive: ZipFile) -> None:
    """The library fills in the whole rectangle, so one stray cell in a far corner would take all memory."""
    if sum(part.file_size for part in archive.infolist()) > MAX_FILE_BYTES:
        raise UnreadableFileError(FILE_TOO_LARGE)
    for name in archive.namelist():
        if name.startswith("xl/worksheets/") and _excel_cells(archive.read(name)) > MAX_CELLS:
            raise UnreadableFileError(TOO_MANY_CELLS)
        if name == "content.xml" and _opendocument_cells(archive.read(name)) > MAX_CELLS:
            raise UnreadableFileError(TOO_MANY_CELLS)


def _excel_cells(tab: bytes) -> int:
    """Return an upper bound on the cells in the rectangle that holds a tab's values."""
    cells = EXCEL_CELL.findall(tab)
    n_letters = max((len(column) for column, _ in cells), default=0)
    last_row = max((int(row) for _, row in cells), default=0)
    return int(26**n_letters * last_row)


def _opendocument_cells(content: bytes) -> int:
    """Count the cells in the rectangles that hold a value, over all tabs. One tag may stand for a million."""
    n_cells = 0
    for tab in content.split(b"</table:table>"):
        row = column = last_row = last_column = 0
        for kind, attributes in OPENDOCUMENT_TAG.findall(tab):
            repeated = OPENDOCUMENT_REPEATS.search(attributes)
            repeats = int(repeated[1]) if repeated else 1
            if kind == b"row":
                row += repeats
                column = 0
            else:
                column += repeats
            if b"value-type" in attributes:
                last_row = row
                last_column = max(last_column, column)
        n_cells += last_row * last_column
    return n_cells
