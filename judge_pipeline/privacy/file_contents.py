"""Clean a label file's bytes, in the format that it has. One with nothing to remove comes back as it is."""

import codecs
import csv
import io
import json
from typing import Any

import openpyxl
import polars as pl
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

from judge_pipeline.ingest.delimited import DelimitedFile
from judge_pipeline.ingest.errors import UnreadableFileError
from judge_pipeline.ingest.json_files import JsonFile, records_in
from judge_pipeline.ingest.parquet import ParquetFile
from judge_pipeline.ingest.table_file import TableFile, ending_of
from judge_pipeline.ingest.workbooks import WorkbookFile
from judge_pipeline.privacy.records import RecordCleaner

# Other workbooks can be read and not written, so they come back as xlsx.
EDITABLE_WORKBOOKS = (".xlsx", ".xlsm")


def cleaned_content(file: TableFile, cleaner: RecordCleaner) -> bytes:
    """Return the file's unpacked bytes without the text that has to go. Raises UnreadableFileError."""
    try:
        match file:
            case DelimitedFile():
                return _delimited(file, cleaner)
            case WorkbookFile():
                return _workbook(file, cleaner)
            case ParquetFile():
                return _parquet(file, cleaner)
            case JsonFile():
                return _json(file, cleaner)
    except (ValueError, RecursionError, pl.exceptions.PolarsError):
        raise UnreadableFileError("it is damaged.") from None
    raise UnreadableFileError("it is of a type that cannot be written.")


def becomes_xlsx(file: TableFile) -> bool:
    return isinstance(file, WorkbookFile) and ending_of(file.name) not in EDITABLE_WORKBOOKS


def _delimited(file: DelimitedFile, cleaner: RecordCleaner) -> bytes:
    titles, from_header_on = file.split()
    rows = [*titles, *from_header_on]
    cleaned = cleaner.grid(rows)
    if cleaned == rows:
        return file.whole()
    text = io.StringIO()
    csv.writer(text, delimiter=file.header.delimiter, quoting=csv.QUOTE_ALL).writerows(cleaned)
    return text.getvalue().encode("utf-8-sig" if file.whole().startswith(codecs.BOM_UTF8) else file.encoding)


def _json(file: JsonFile, cleaner: RecordCleaner) -> bytes:
    document = file.document()
    if document is None:
        return b"\n".join(_json_line(line, cleaner) for line in file.whole().split(b"\n"))
    return _json_document(document, cleaner) or file.whole()


def _json_line(line: bytes, cleaner: RecordCleaner) -> bytes:
    """Every line keeps its number. One that a crash cut short gives no label, and nothing says whose words it has."""
    try:
        return _json_document(json.loads(line), cleaner) or line
    except ValueError:
        return b""


def _json_document(document: Any, cleaner: RecordCleaner) -> bytes | None:
    """Clean the document's records in place and return it as JSON, or None if they have nothing to remove."""
    records = records_in(document)
    cleaned = [cleaner.record(each) for each in records]
    if cleaned == records:
        return None
    for record, new in zip(records, cleaned, strict=True):
        if isinstance(record, dict):
            record.update(new)
    return json.dumps(document).encode()


def _parquet(file: ParquetFile, cleaner: RecordCleaner) -> bytes:
    frame = file.frame()
    records = frame.to_dicts()
    cleaned = [cleaner.record(each) for each in records]
    if cleaned == records:
        return file.whole()
    target = io.BytesIO()
    pl.DataFrame(cleaned, frame.schema).write_parquet(target)
    return target.getvalue()


def _workbook(file: WorkbookFile, cleaner: RecordCleaner) -> bytes:
    tabs = file.tabs()
    if all(cleaner.grid(rows) == rows for rows in tabs):
        return file.whole()
    if becomes_xlsx(file):
        book = _as_xlsx(tabs)
    else:
        # A formula gives way to its value, which may be a label.
        has_macros = ending_of(file.name) == ".xlsm"
        book = openpyxl.load_workbook(io.BytesIO(file.whole()), data_only=True, keep_vba=has_macros)
    for tab in book.worksheets:
        cells = list(tab.iter_rows())
        rows = [["" if cell.value is None else str(cell.value) for cell in row] for row in cells]
        for own_cells, old_row, new_row in zip(cells, rows, cleaner.grid(rows), strict=True):
            for cell, old, new in zip(own_cells, old_row, new_row, strict=True):
                if new != old:
                    cell.value = new
                    cell.data_type = "s"
                if new_row != old_row and cell.comment:
                    cell.comment = None
    target = io.BytesIO()
    book.save(target)
    if book.vba_archive:
        book.vba_archive.close()
    return target.getvalue()


def _as_xlsx(tabs: list[list[list[str]]]) -> openpyxl.Workbook:
    book = openpyxl.Workbook()
    book.remove(book.worksheets[0])
    for number, rows in enumerate(tabs, 1):
        tab = book.create_sheet(f"Sheet{number}")
        for row in rows:
            tab.append([ILLEGAL_CHARACTERS_RE.sub("", cell) for cell in row])
        # Text that starts like a formula stays text.
        for cells in tab.iter_rows():
            for cell in cells:
                cell.data_type = "s"
    return book
