"""Clean a label file's bytes, in the format that it has. One with nothing to remove comes back as it is."""

import codecs
import csv
import io
import json

import openpyxl
import polars as pl
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

from judge_pipeline.labeling.returns.records import WORKBOOKS, decode, delimited_rows, workbook_tabs
from judge_pipeline.labeling.returns.unreadable import UnreadableFile
from judge_pipeline.privacy.records import RecordCleaner

# Other workbooks can be read and not written, so they come back as xlsx.
EDITABLE_WORKBOOKS = (".xlsx", ".xlsm")


def cleaned_content(content: bytes, ending: str, encoding: str, cleaner: RecordCleaner) -> bytes:
    """Raises UnreadableFile."""
    try:
        if ending in WORKBOOKS:
            return _workbook(content, ending, cleaner)
        if ending == ".parquet":
            return _parquet(content, cleaner)
        if ending in (".jsonl", ".ndjson"):
            return b"\n".join(_json_line(line, cleaner) for line in content.split(b"\n"))
        if ending == ".json":
            return _json_document(content, cleaner)
        return _delimited(content, encoding, cleaner)
    except (ValueError, RecursionError, pl.exceptions.PolarsError):
        raise UnreadableFile("it is damaged") from None


def _delimited(content: bytes, encoding: str, cleaner: RecordCleaner) -> bytes:
    rows, delimiter = delimited_rows(decode(content, encoding))
    cleaned = cleaner.grid(rows)
    if cleaned == rows:
        return content
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=csv.QUOTE_ALL).writerows(cleaned)
    return text.getvalue().encode("utf-8-sig" if content.startswith(codecs.BOM_UTF8) else encoding)


def _json_document(content: bytes, cleaner: RecordCleaner) -> bytes:
    document = json.loads(content)
    cleaned: object
    if isinstance(document, list):
        cleaned = [cleaner.record(each) for each in document]
    elif isinstance(document, dict) and isinstance(document.get("data"), list):
        cleaned = document | {"data": [cleaner.record(each) for each in document["data"]]}
    else:
        cleaned = cleaner.record(document)
    return content if cleaned == document else json.dumps(cleaned).encode()


def _json_line(line: bytes, cleaner: RecordCleaner) -> bytes:
    """Every line keeps its number. One that a crash cut short gives no label, and nothing says whose words it has."""
    try:
        return _json_document(line, cleaner)
    except ValueError:
        return b""


def _parquet(content: bytes, cleaner: RecordCleaner) -> bytes:
    frame = pl.read_parquet(content)
    records = frame.to_dicts()
    cleaned = [cleaner.record(each) for each in records]
    if cleaned == records:
        return content
    target = io.BytesIO()
    pl.DataFrame(cleaned, frame.schema).write_parquet(target)
    return target.getvalue()


def _workbook(content: bytes, ending: str, cleaner: RecordCleaner) -> bytes:
    tabs = workbook_tabs(content)
    if all(cleaner.grid(rows) == rows for rows in tabs.values()):
        return content
    if ending in EDITABLE_WORKBOOKS:
        # A formula gives way to its value, which may be a label.
        book = openpyxl.load_workbook(io.BytesIO(content), data_only=True, keep_vba=ending == ".xlsm")
    else:
        book = _as_xlsx(tabs)
    for tab in book.worksheets:
        cells = list(tab.iter_rows())
        rows = [["" if cell.value is None else str(cell.value) for cell in row] for row in cells]
        for own_cells, old_row, new_row in zip(cells, rows, cleaner.grid(rows), strict=True):
            for cell, old, new in zip(own_cells, old_row, new_row, strict=True):
                if new != old:
                    cell.value, cell.data_type = new, "s"
                if new_row != old_row and cell.comment:
                    cell.comment = None
    target = io.BytesIO()
    book.save(target)
    if book.vba_archive:
        book.vba_archive.close()
    return target.getvalue()


def _as_xlsx(tabs: dict[str, list[list[str]]]) -> openpyxl.Workbook:
    book = openpyxl.Workbook()
    book.remove(book.worksheets[0])
    for number, rows in enumerate(tabs.values(), 1):
        tab = book.create_sheet(f"Sheet{number}")
        for row in rows:
            tab.append([ILLEGAL_CHARACTERS_RE.sub("", cell) for cell in row])
        # Text that starts like a formula stays text.
        for cell in (cell for row in tab.iter_rows() for cell in row):
            cell.data_type = "s"
    return book
