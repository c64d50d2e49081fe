"""Split a surveyed CSV file's rows. Polars takes those that need no rule, and Python's reader has the others."""

import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from judge_pipeline.files import Version, version_of
from judge_pipeline.ingest.errors import changed_meanwhile
from judge_pipeline.ingest.extents import Batch
from judge_pipeline.ingest.grid import cells_schema, filled_rows, staged_frame, staged_row, without_empty_end

# A character that `str.strip` leaves.
NO_SPACE = r"[^\s\x1c-\x1f]"


@dataclass
class Splitter:
    path: Path
    # The version of the file that was surveyed.
    version: Version
    header: list[str]
    delimiter: str
    codec: str
    first_row: int
    # How many cells each row has.
    widths: NDArray[np.int32]
    # The first row that holds data. The others are likely to fill the same cells.
    example: list[str]

    @cached_property
    def width(self) -> int:
        return len(without_empty_end(self.header))

    @cached_property
    def schema(self) -> pa.Schema:
        return _as_arrow(pl.DataFrame(schema=cells_schema(self.width))).schema

    @cached_property
    def _usual_cells(self) -> list[str]:
        """An exporter may end every row in empty cells that the header lacks."""
        usual_width = max(self.width, int(np.median(self.widths)))
        return [f"c{position}" for position in range(usual_width)]

    def split(self, batch: Batch, columns: list[str]) -> pa.Table:
        """A file that was exported again since its survey is cut in the wrong places, which a reader may refuse."""
        try:
            return self._split(batch, columns)
        except (pl.exceptions.PolarsError, csv.Error, ValueError):
            if version_of(self.path) != self.version:
                raise changed_meanwhile() from None
            raise

    def _split(self, batch: Batch, columns: list[str]) -> pa.Table:
        frame = self._plain_rows(batch, columns)
        if len(frame) < len(batch.rows):
            others = batch.only(~np.isin(batch.rows, frame["row"].to_numpy()))
            filled = filled_rows(self._numbered_cells(others), self.header)
            if staged := [staged_row(number, cells, self.width) for number, cells in filled]:
                frame = pl.concat([frame, staged_frame(staged, self.width)[frame.columns]]).sort("row")
        return _as_arrow(frame).select(columns)

    def _plain_rows(self, batch: Batch, columns: list[str]) -> pl.DataFrame:
        """Return the rows that are surely not empty, not the header again, and not too long or too short."""
        cells = self._usual_cells
        usual = batch.only(self.widths[batch.rows - self.first_row] == len(cells))
        telling = next((position for position, cell in enumerate(self.example[: self.width]) if cell.strip()), 0)
        wanted = [name for name in cells if name in columns]
        frame = self._read(usual, {*wanted, cells[telling], *cells[self.width :]})
        is_plain = pl.all_horizontal(
            pl.col(cells[telling]).str.contains(NO_SPACE),
            pl.col(cells[telling]) != self.header[telling],
            *(pl.col(name).fill_null("") == "" for name in cells[self.width :]),
        )
        numbered = frame.insert_column(0, pl.Series("row", usual.rows)).lazy()
        return numbered.filter(is_plain).select("row", pl.lit(None, pl.String).alias("fault"), *wanted).collect()

    def _read(self, batch: Batch, names: set[str]) -> pl.DataFrame:
        # A line end inside a cell is the same, whichever system wrote it.
        content = batch.content.replace(b"\r", b"")
        if self.codec != "utf-8":
            content = content.decode(self.codec).encode()
        # Below a header of ours, no row is taken for a byte order mark or for the start of a packed file.
        header = self.delimiter.join(self._usual_cells).encode()
        end = b"" if batch.content[-1:] in b"\n" else b"\n"
        return pl.read_csv(
            b"".join((header, b"\n", content, end)), separator=self.delimiter, infer_schema=False, columns=sorted(names)
        )

    def _numbered_cells(self, batch: Batch) -> Iterator[tuple[int, list[str]]]:
        lines = io.StringIO(batch.content.decode(self.codec), newline=None)
        return zip(batch.rows.tolist(), csv.reader(lines, delimiter=self.delimiter), strict=True)


def _as_arrow(frame: pl.DataFrame) -> pa.Table:
    """The newest form of text is the one that needs no copy."""
    return frame.to_arrow(compat_level=pl.CompatLevel.newest())
