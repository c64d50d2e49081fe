"""Find the rows of a CSV file by counting its quotes, which is many times faster than splitting them."""

import codecs
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from judge_pipeline.ingest.extents import NEWLINE, Block, Numbers, blocks_of_lines, places_of, skip_byte_order_mark
from judge_pipeline.ingest.limits import MAX_LINE_CHARACTERS
from judge_pipeline.ingest.threads import map_ahead

QUOTE, RETURN = ord('"'), ord("\r")
# In these, a byte that looks like a quote, a delimiter or a line end is one.
PLAIN_CODECS = ("utf-8", "cp125", "iso8859-")


class Survey(NamedTuple):
    # Where the header ends, and each row below it.
    ends: Numbers
    # How many cells each row below the header has.
    widths: NDArray[np.int32]


class MarkedBlock(NamedTuple):
    place: int
    content: NDArray[np.uint8]
    # Where the content has its quotes, delimiters and line ends.
    marks: Numbers


def codec_of(encoding: str) -> str:
    """Return the codec for any part of a file but its start, which may have a byte order mark."""
    return codecs.lookup(encoding).name.removesuffix("-sig")


def survey_rows(path: Path, codec: str, delimiter: str, n_lines_above: int) -> Survey | None:
    """Return None for a file in which counting could go wrong, or that a reader might refuse."""
    if not codec.startswith(PLAIN_CODECS):
        return None
    counter = _Counter(ord(delimiter))
    with path.open("rb") as file:
        if codec == "utf-8":
            skip_byte_order_mark(file)
        for _ in range(n_lines_above):
            title = file.readline(MAX_LINE_CHARACTERS)
            if not (title.endswith(b"\n") and _is_plain_text(title, codec)):
                return None
        for marked in map_ahead(partial(_marked, codec, delimiter), blocks_of_lines(file, MAX_LINE_CHARACTERS)):
            if marked is None or not counter.add(marked):
                return None
        size = file.tell()
    if counter.is_quoted or not counter.ends:
        return None
    ends = np.minimum(np.concatenate(counter.ends), size)
    if np.diff(ends, prepend=0).max() > MAX_LINE_CHARACTERS:
        return None
    return Survey(ends, np.diff(np.concatenate(counter.cells_before)).astype(np.int32))


def _marked(codec: str, delimiter: str, block: Block) -> MarkedBlock | None:
    """Return None unless the block is plain text."""
    lines = block.lines if block.lines.endswith(b"\n") else block.lines + b"\n"
    if not _is_plain_text(lines, codec):
        return None
    content = np.frombuffer(lines, np.uint8)
    is_mark = content == ord(delimiter)
    is_mark |= content == NEWLINE
    is_mark |= content == QUOTE
    return MarkedBlock(block.place, content, np.flatnonzero(is_mark))


def _is_plain_text(lines: bytes, codec: str) -> bool:
    """Return whether the lines can be decoded, and none ends in a carriage return alone."""
    if not lines.isascii():
        try:
            lines.decode(codec)
        except UnicodeError:
            return False
    return bool((np.frombuffer(lines, np.uint8)[places_of(RETURN, lines) + 1] == NEWLINE).all())


class _Counter:
    """After an odd number of quotes, delimiters and line ends are part of a cell."""

    def __init__(self, delimiter: int) -> None:
        self.is_border = np.isin(np.arange(256), [delimiter, NEWLINE, RETURN, QUOTE])
        self.is_quoted = False
        self.n_cells = 0
        # For each block: where its rows end, and how many cells the file has up to there.
        self.ends: list[Numbers] = []
        self.cells_before: list[Numbers] = []

    def add(self, block: MarkedBlock) -> bool:
        """Count a block. Return whether each of its quotes opens a cell, closes one or is doubled."""
        place, content, marks = block
        is_quote = content[marks] == QUOTE
        quoted_after = np.logical_xor.accumulate(is_quote) ^ self.is_quoted
        cell_ends = marks[~(is_quote | quoted_after)]
        last_cells = np.flatnonzero(content[cell_ends] == NEWLINE)
        self.ends.append(place + cell_ends[last_cells] + 1)
        self.cells_before.append(self.n_cells + last_cells)
        self.n_cells += len(cell_ends)
        self.is_quoted = bool(quoted_after[-1])
        # The place before the first is the last, which holds a line end too.
        outer_sides = marks[is_quote] + np.where(quoted_after[is_quote], -1, 1)
        return bool(self.is_border[content[outer_sides]].all())
