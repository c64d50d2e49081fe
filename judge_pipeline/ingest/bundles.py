"""Small files of one make are read as one table, because a query takes longer to start than to read such a file.

The table's rows are numbered through the files. A file that could disturb those beside it is left to be read alone.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from judge_pipeline.ingest.delimited import DelimitedFile, Header
from judge_pipeline.ingest.errors import UnreadableFileError, explained_errors
from judge_pipeline.ingest.grid import header_rank
from judge_pipeline.ingest.json_files import JsonFile, Shape
from judge_pipeline.ingest.limits import MAX_TITLE_ROWS
from judge_pipeline.ingest.packing import is_packed
from judge_pipeline.ingest.parquet import ParquetFile, describe_parquet, parquet_table
from judge_pipeline.ingest.table import InputTable
from judge_pipeline.ingest.table_file import TableFile, ending_of
from judge_pipeline.warehouse.store import Store

MAX_SMALL_BYTES = 8 * 2**20


class SmallFile(NamedTuple):
    """A file that can be read together with others of the same `make`."""

    file: TableFile
    make: Hashable
    n_rows: int
    n_bytes: int
    # A text file's header line, which has the row number 1, and the whole lines below it.
    header: bytes = b""
    body: bytes = b""

    @property
    def first_row(self) -> int:
        return 2 if self.header else 1


@dataclass
class Sorter:
    """It looks at files without a query."""

    # By make. A header takes long to find, so it is found once for all files that start with the same line.
    _headers: dict[Hashable, Header] = field(default_factory=dict)

    def small_file(self, file: TableFile) -> SmallFile | None:
        """Return None for a file that has to be read alone. Whatever is wrong with it is told then."""
        try:
            with explained_errors():
                if file.path.stat().st_size > MAX_SMALL_BYTES:
                    return None
                if isinstance(file, ParquetFile):
                    return _of_parquet(file)
                if isinstance(file, JsonFile):
                    return _of_json_lines(file)
                if isinstance(file, DelimitedFile):
                    return self._of_delimited(file)
        except UnreadableFileError:
            return None
        return None

    def _of_delimited(self, file: DelimitedFile) -> SmallFile | None:
        content = _small_text(file)
        first_line, _, body = content.partition(b"\n")
        if not body or first_line.count(b'"') % 2 or b"\r" in first_line[:-1]:
            return None
        make = ending_of(file.path.name), file.encoding, first_line
        held = replace(file, content=content)
        if make not in self._headers:
            self._headers[make] = held.header
        held.header = self._headers[make]
        if held.header.n_lines_above:
            return None
        names, *rows = held.split()[1]
        # A row near the top may be a fuller header, which makes titles of those above it.
        rank = partial(header_rank, layout=file.layout)
        rivals = filter(set(names).intersection, rows[:MAX_TITLE_ROWS])
        if any(rank(row) > rank(names) for row in rivals):
            return None
        return SmallFile(file, make, len(rows), len(body), first_line + b"\n", body)


def _of_parquet(file: ParquetFile) -> SmallFile | None:
    footer = None if is_packed(file.path) else describe_parquet(file.path)
    if footer is None or not footer.n_rows:
        return None
    return SmallFile(file, footer.columns, footer.n_rows, footer.n_bytes)


def _of_json_lines(file: JsonFile) -> SmallFile | None:
    """Lines and records are the same in number only where each line starts an object."""
    body = _small_text(file).rstrip() + b"\n"
    n_lines = body.count(b"\n")
    if not body.startswith(b"{") or body.count(b"\n{") != n_lines - 1:
        return None
    if replace(file, content=body).shape is not Shape.LINES:
        return None
    return SmallFile(file, ending_of(file.path.name), n_lines, len(body), body=body)


def _small_text(file: TableFile) -> bytes:
    """Return the unpacked bytes with a final line end, or none if they are too many or may be UTF-16."""
    with file.stream() as stream:
        content = stream.read(MAX_SMALL_BYTES + 1)
    if len(content) > MAX_SMALL_BYTES or b"\0" in content:
        return b""
    return content if content.endswith(b"\n") else content + b"\n"


def bundled_table(store: Store, files: Sequence[SmallFile], scratch: Path) -> InputTable:
    """Give the rows of files of one make to SQL, numbered on from the `first_row` of the first."""
    first = files[0]
    if isinstance(first.file, ParquetFile):
        paths = [each.file.path for each in files]
        return parquet_table(store, paths, first.file.layout, [each.n_rows for each in files])
    path = scratch / f"bundle{ending_of(first.file.path.name)}"
    with path.open("wb") as bundle:
        bundle.write(first.header)
        bundle.writelines(each.body for each in files)
    return replace(first.file, path=path).table(store, scratch)
