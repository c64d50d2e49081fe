"""JSON Lines for SQL: each line that is not blank is a record."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from judge_pipeline.ingest.errors import RECORD_TOO_LARGE, UnreadableFileError
from judge_pipeline.ingest.escapes import whole_json
from judge_pipeline.ingest.extents import (
    NEWLINE,
    Batch,
    Extents,
    Numbers,
    blocks_of_lines,
    places_of,
    skip_byte_order_mark,
)
from judge_pipeline.ingest.limits import MAX_RECORD_BYTES
from judge_pipeline.ingest.streaming import as_column

SCHEMA = pa.schema({"row": pa.int64(), "json": pa.large_string()})
# By the byte's value.
IS_SPACE = np.array([bytes([byte]).isspace() for byte in range(256)])


def extents_of_lines(path: Path) -> Extents:
    """A record runs up to the next one, since JSON may end in any amount of space."""
    with path.open("rb") as file:
        skip_byte_order_mark(file)
        starts = [place + _starts_in(block) for place, block in blocks_of_lines(file, MAX_RECORD_BYTES)]
        return Extents(1, np.concatenate([*starts, [file.tell()]]))


def _starts_in(block: bytes) -> Numbers:
    """Return where the lines start, past any space."""
    content = np.frombuffer(block, np.uint8)
    starts = np.concatenate(([0], places_of(NEWLINE, block) + 1))
    if np.diff(starts, append=len(block)).max() > MAX_RECORD_BYTES:
        raise UnreadableFileError(RECORD_TOO_LARGE)
    starts = starts[starts < len(block)]
    if not IS_SPACE[content[starts]].any():
        return starts
    filled = np.flatnonzero(~IS_SPACE[content])
    # A blank line leads on to the start of the next, or to the end of the block.
    following = np.unique(np.searchsorted(filled, starts))
    return filled[following[following < len(filled)]]


def as_lines(batch: Batch, columns: list[str]) -> pa.Table:
    """The text is not copied. Whether it is UTF-8 shows when SQL parses it."""
    buffers = [None, pa.py_buffer(batch.bounds), pa.py_buffer(batch.content)]
    lines = pa.Array.from_buffers(pa.large_string(), len(batch.rows), buffers)
    return pa.Table.from_arrays([as_column(batch.rows), lines], schema=SCHEMA).select(columns)


def as_mended_lines(batch: Batch, columns: list[str]) -> pa.Table:
    """What stands in for half an emoji is as long as that half, so the bounds hold."""
    return as_lines(batch._replace(content=whole_json(batch.content)), columns)
