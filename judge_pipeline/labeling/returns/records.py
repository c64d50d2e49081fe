"""Read a label file, as people and tools save it, into numbered rows of text."""

import csv
import gzip
import io
import json
import re
import zlib
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile, ZipFile, is_zipfile

import fastexcel
import polars as pl

from judge_pipeline.config.section import encoding_remedy
from judge_pipeline.config.settings import fold
from judge_pipeline.labeling.returns.exports import FAULT, Numbered, as_labels
from judge_pipeline.labeling.returns.unreadable import UnreadableFile

MAX_FILE_BYTES = 200_000_000
MAX_CELLS = 20_000_000
ROWS_ABOVE_HEADER = 30
MAX_LINE_CHARACTERS = 32_000_000
LINE = re.compile(r"[^\r\n]+")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
ENDINGS_READ = (*WORKBOOKS, ".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".parquet")
NOT_READ = (".numbers", ".fods", ".gsheet", ".pdf", ".zip")
ID_COLUMNS = {"item_id", "trace_id", "traceid"}
TOO_LARGE = f"it is larger than {MAX_FILE_BYTES // 10**6} MB, packed or unpacked. Split it"
TOO_MANY_CELLS = f"it spans more than {MAX_CELLS:,} cells. Delete stray cells far from the table, or split it"
csv.field_size_limit(MAX_FILE_BYTES)


class NoHeader(UnreadableFile):
    """The text is no table of labels."""


class Record(NamedTuple):
    """A row's cells by folded column name."""

    row: int
    cells: dict[str, str]
    fault: str | None = None


def read_bytes(path: Path) -> bytes:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            content = b"" if path.stat().st_size > MAX_FILE_BYTES else file.read(MAX_FILE_BYTES + 1)
        if max(len(content), path.stat().st_size) > MAX_FILE_BYTES:
            raise UnreadableFile(TOO_LARGE)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise UnreadableFile("it is not a whole gzip file. Copy it again") from None
    except OSError as error:
        raise UnreadableFile(f"{error.strerror}. Check the file and its permissions") from None
    return content


def ending_of(name: str) -> str:
    return Path(name.lower().removesuffix(".gz")).suffix


def read_records(content: bytes, name: str, encoding: str, judges_single_calls: bool = False) -> list[Record]:
    objects = _objects(content, name, encoding)
    return [
        Record(row, {key: _text(value) for key, value in fields.items()}, fields.get(FAULT))
        for row, fields in as_labels(objects, judges_single_calls)
    ]


def _objects(content: bytes, name: str, encoding: str) -> list[Numbered]:
    suffix = ending_of(name)
    if suffix == ".parquet":
        try:
            return [
                _folded(row, fields) for row, fields in enumerate(pl.read_parquet(content).iter_rows(named=True), 1)
            ]
        except pl.exceptions.PolarsError:
            raise UnreadableFile("it is not a whole Parquet file. Copy it again") from None
    if suffix in WORKBOOKS:
        return _from_workbook(content)
    if suffix in NOT_READ:
        raise UnreadableFile(f"{suffix} files are not read. Save it as xlsx or CSV UTF-8")
    if suffix in (".jsonl", ".ndjson"):
        return _from_lines(decode(content, "utf-8", "Save it as UTF-8"))
    if suffix == ".json":
        return _from_document(decode(content, "utf-8", "Save it as UTF-8"))
    remedy = encoding_remedy("labels: {{encoding: {{{}: cp1252}}}}", name)
    try:
        return _from_grid(delimited_rows(decode(content, encoding, remedy))[0])
    except NoHeader as error:
        if encoding == "utf-8":
            raise
        raise UnreadableFile(
            f"{error}. It was read as {encoding}: set labels.encoding only for the files that need it"
        ) from None


def decode(content: bytes, encoding: str, remedy: str = "") -> str:
    try:
        return content.decode(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise UnreadableFile(f"line {line} is not {encoding} text. {remedy}".strip(". ")) from None


def _json(text: str, first_line: int = 1) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise UnreadableFile(f"line {first_line + error.lineno - 1} is not JSON ({error.msg}). Mend it") from None
    except (RecursionError, ValueError):
        raise UnreadableFile("its JSON is nested too deeply, or holds a huge number. Export only the labels") from None


def _folded(row: int, fields: Any) -> Numbered:
    if not isinstance(fields, dict):
        raise UnreadableFile(f"record {row} is not a JSON object. Write one object for each label")
    return row, {fold(key): value for key, value in fields.items()}


def _text(value: object) -> str:
    return "" if value is None else str(value).strip().encode(errors="replace").decode()


def _from_document(text: str) -> list[Numbered]:
    """A list, or a page of one as an API returns it."""
    document = _json(text)
    if isinstance(document, dict):
        document = document["data"] if isinstance(document.get("data"), list) else [document]
    return [
        _folded(row, fields) for row, fields in enumerate(document if isinstance(document, list) else [document], 1)
    ]


def _from_lines(text: str) -> list[Numbered]:
    """A line that a crash cut short must not cost the lines around it."""
    objects = []
    for row, line in enumerate(text.split("\n"), start=1):
        try:
            objects += [_folded(row, _json(line, row))] if line.strip() else []
        except UnreadableFile as error:
            objects.append((row, {FAULT: str(error)}))
    if objects and all(FAULT in fields for _, fields in objects):
        raise UnreadableFile(objects[0][1][FAULT])
    return objects


def workbook_tabs(content: bytes) -> dict[str, list[list[str]]]:
    """The rows of each tab, whether the workbook is Excel's or OpenDocument's."""
    try:
        if is_zipfile(io.BytesIO(content)):
            _check_size(ZipFile(io.BytesIO(content)))
        book = fastexcel.read_excel(content)
        tabs = {name: book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string") for name in book.sheet_names}
        return {
            name: [[_text(cell) for cell in row] for row in tab.to_polars().iter_rows()] for name, tab in tabs.items()
        }
    except (BadZipFile, zlib.error, fastexcel.FastExcelError):
        raise UnreadableFile(
            "it is not a whole xlsx file or other workbook, or has a password. Copy it again"
        ) from None


def _from_workbook(content: bytes) -> list[Numbered]:
    """Every tab that has an id column."""
    grids = [grid for grid in workbook_tabs(content).values() if any(map(is_header, grid[:ROWS_ABOVE_HEADER]))]
    if not grids:
        raise UnreadableFile("no tab has an item_id or trace_id column. Keep the sheet's header row")
    return [each for grid in grids for each in _from_grid(grid)]


def _check_size(archive: ZipFile) -> None:
    """The reader fills in the whole rectangle, so one stray cell in a far corner would take all memory."""
    if sum(part.file_size for part in archive.infolist()) > MAX_FILE_BYTES:
        raise UnreadableFile(TOO_LARGE)
    for name in (name for name in archive.namelist() if name.startswith("xl/worksheets/")):
        cells = re.findall(rb'<c r="([A-Z]+)(\d+)"[^>/]*>', archive.read(name))
        if cells and 26 ** max(len(column) for column, _ in cells) * max(int(row) for _, row in cells) > MAX_CELLS:
            raise UnreadableFile(TOO_MANY_CELLS)
    if "content.xml" in archive.namelist() and _opendocument_cells(archive.read("content.xml")) > MAX_CELLS:
        raise UnreadableFile(TOO_MANY_CELLS)


def _opendocument_cells(content: bytes) -> int:
    """The rectangles that hold a value, over all tabs. One tag may stand for a million rows or cells."""
    n_cells = 0
    for tab in content.split(b"</table:table>"):
        row = column = last_row = last_column = 0
        for kind, attributes in re.findall(rb"<table:(?:covered-)?table-(row|cell)\b([^>]*)>", tab):
            repeats = int(found[1]) if (found := re.search(rb'-repeated="(\d{1,20})"', attributes)) else 1
            row, column = (row + repeats, 0) if kind == b"row" else (row, column + repeats)
            if b"value-type" in attributes:
                last_row, last_column = row, max(last_column, column)
        n_cells += last_row * last_column
    return n_cells


def delimited_rows(text: str) -> tuple[list[list[str]], str]:
    """The rows, and their separator: the one under which a row names an id column."""
    if any(line.end() - line.start() > MAX_LINE_CHARACTERS for line in LINE.finditer(text)):
        raise UnreadableFile(f"one of its lines is over {MAX_LINE_CHARACTERS // 10**6} MB. Export only the labels")
    for delimiter in ",;\t|":
        top = list(islice(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter), ROWS_ABOVE_HEADER))
        if header := next(filter(is_header, top), None):
            rows: list[list[str]] = []
            padded = all(cell.startswith(" ") for cell in header[1:])
            try:
                rows.extend(
                    csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True, skipinitialspace=padded)
                )
            except csv.Error:
                raise UnreadableFile(
                    f"row {len(rows) + 1} has a quote that is stray or never closed. If it was cut short, copy it again"
                ) from None
            return rows, delimiter
    first_line = text.strip().partition("\n")[0].strip()[:120]
    raise NoHeader(
        f"it has no item_id or trace_id column; it starts with {first_line!r}. Keep the sheet's header row"
        if first_line
        else "it is empty. Copy it again, or remove it"
    )


def is_header(row: Sequence[str]) -> bool:
    return any(len(cell) < 40 and fold(cell) in ID_COLUMNS for cell in row)


def _from_grid(rows: Sequence[Sequence[str]]) -> list[Numbered]:
    start = next(index for index, row in enumerate(rows) if is_header(row))
    header = [fold(cell) for cell in rows[start]]
    if len(header) * len(rows) > MAX_CELLS:
        raise UnreadableFile(TOO_MANY_CELLS)
    if twice := [name for name, n in Counter(header).items() if name and n > 1]:
        raise UnreadableFile(f"it has two columns named '{twice[0]}'. Rename or remove one")
    return [
        (number, dict.fromkeys(header, "") | dict(zip(header, row, strict=False)))
        for number, row in enumerate(rows[start + 1 :], start=start + 2)
        if any(cell.strip() for cell in row) and row != rows[start]
    ]
