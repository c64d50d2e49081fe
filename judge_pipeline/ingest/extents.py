"""Where each record of a text file lies, so that any of them can be read without those before it."""

import codecs
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from judge_pipeline.ingest.errors import changed_meanwhile

Numbers = NDArray[np.int64]
NEWLINE = ord("\n")
# A block stays in the processor's cache while it is searched. A batch makes up for the calls that split it.
BLOCK_BYTES = 2**20
BATCH_BYTES = 2**22


class Batch(NamedTuple):
    """Whole records, one after the other."""

    rows: Numbers
    content: bytes
    # Where each record starts in the content, and where the last one ends.
    bounds: Numbers

    def only(self, is_kept: NDArray[np.bool_]) -> "Batch":
        if is_kept.all():
            return self
        places = np.flatnonzero(is_kept)
        content = b"".join(self.content[start:end] for start, end in _stretches(self.bounds, places))
        return Batch(self.rows[places], content, _bounds_of(np.diff(self.bounds)[places]))


class Block(NamedTuple):
    """Whole lines, and where they start in their file."""

    place: int
    lines: bytes


class Extents(NamedTuple):
    first_row: int
    # Where each record starts in the file, and where the last one ends.
    bounds: Numbers

    @property
    def rows(self) -> Numbers:
        return np.arange(self.first_row, self.first_row + len(self.bounds) - 1)

    def sizes(self, rows: Numbers) -> Numbers:
        return self.bounds[rows - self.first_row + 1] - self.bounds[rows - self.first_row]

    def batches(self, path: Path, rows: Numbers) -> Iterator[Batch]:
        """Read the records with these numbers, which are in order."""
        sizes = self.sizes(rows)
        with path.open("rb") as file:
            for first, after in _runs(np.diff(np.cumsum(sizes) // BATCH_BYTES) > 0, len(rows)):
                stretches = _stretches(self.bounds, rows[first:after] - self.first_row)
                content = b"".join(_read(file, start, end) for start, end in stretches)
                yield Batch(rows[first:after], content, _bounds_of(sizes[first:after]))


def _bounds_of(sizes: Numbers) -> Numbers:
    return np.concatenate(([0], np.cumsum(sizes)))


def _stretches(bounds: Numbers, places: Numbers) -> Iterator[tuple[int, int]]:
    """Yield where each run of neighbouring records starts and ends."""
    for first, after in _runs(np.diff(places) > 1, len(places)):
        yield bounds[places[first]], bounds[places[after - 1] + 1]


def _runs(is_break: NDArray[np.bool_], length: int) -> Iterator[tuple[int, int]]:
    """Cut a sequence wherever there is a break between two neighbours."""
    if length:
        yield from pairwise([0, *(np.flatnonzero(is_break) + 1).tolist(), length])


def _read(file: IO[bytes], start: int, end: int) -> bytes:
    file.seek(start)
    content = file.read(end - start)
    if len(content) < end - start:
        raise changed_meanwhile()
    return content


def skip_byte_order_mark(file: IO[bytes]) -> None:
    if file.read(len(codecs.BOM_UTF8)) != codecs.BOM_UTF8:
        file.seek(0)


def blocks_of_lines(file: IO[bytes], longest_line: int) -> Iterator[Block]:
    """Yield the rest of a file. A line over the limit ends the blocks."""
    place = file.tell()
    while block := file.read(BLOCK_BYTES):
        block += file.readline(longest_line + 1)
        yield Block(place, block)
        place += len(block)
        if not block.endswith(b"\n"):
            return


def places_of(byte: int, block: bytes) -> Numbers:
    if byte not in block:
        return np.empty(0, np.int64)
    return np.flatnonzero(np.frombuffer(block, np.uint8) == byte)
