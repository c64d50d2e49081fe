"""JSON: an object on each line, an array of objects, or one object. No type is inferred, so 00123 stays as it is."""

import io
import json
from collections.abc import Iterator
from dataclasses import replace
from enum import Enum
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from judge_pipeline.config.settings import fold
from judge_pipeline.ingest.errors import EmptyFileError, UnreadableFileError
from judge_pipeline.ingest.escapes import whole_json, whole_json_file
from judge_pipeline.ingest.layout import name_columns
from judge_pipeline.ingest.limits import MAX_RECORD_BYTES
from judge_pipeline.ingest.notes import Notes, notes_on
from judge_pipeline.ingest.table import InputTable, SourceColumn
from judge_pipeline.ingest.table_file import FileRow, TableFile, as_pattern, ending_of
from judge_pipeline.schema.table import literal
from judge_pipeline.warehouse.store import Store

NOT_AN_OBJECT = "it is not a JSON object, or not UTF-8. Write one object on each line"
SAVE_AS_UTF8 = "Save it as UTF-8, as JSON has to be"

# Each order of keys that some record has. None stands for the lines that are not JSON.
KeyLists = list[list[str] | None]


class Shape(Enum):
    """How a file's start looks. The value is DuckDB's name for it."""

    ARRAY = "array"
    INDENTED = "unstructured"
    LINES = "newline_delimited"


class JsonFile(TableFile):
    @cached_property
    def shape(self) -> Shape:
        with io.TextIOWrapper(self.stream(), "utf-8-sig", errors="replace") as text:
            start = text.read(4096).lstrip()
        if start.startswith("["):
            return Shape.ARRAY
        first_line, line_end, _ = start.partition("\n")
        if line_end and first_line.rstrip().endswith(("{", "[")):
            return Shape.INDENTED
        return Shape.LINES

    @cached_property
    def text(self) -> str:
        try:
            return whole_json(self.whole()).decode("utf-8-sig")
        except UnicodeError:
            raise self.undecodable("utf-8", SAVE_AS_UTF8) from None

    def document(self) -> Any:
        """Return the one value that the file holds, or None if it has one on each line."""
        is_named_for_lines = ending_of(self.path.name) != ".json"
        if is_named_for_lines and self.shape is Shape.LINES:
            return None
        try:
            return _parse(self.text)
        except UnreadableFileError:
            # A log's first line may have been cut where it looks like the start of a document.
            if is_named_for_lines or not any(row.fault for row in self._lines()):
                return None
            raise

    def rows(self) -> list[FileRow]:
        self.whole()
        document = self.document()
        if document is not None:
            return [_row(number, record) for number, record in enumerate(records_in(document), 1)]
        rows = list(self._lines())
        if rows and all(row.fault for row in rows):
            raise UnreadableFileError(f"{rows[0].fault}.")
        if not rows and ending_of(self.path.name) == ".json":
            raise EmptyFileError
        return rows

    def _lines(self) -> Iterator[FileRow]:
        """A line that a crash cut short must not cost the lines around it."""
        for number, line in enumerate(self.text.split("\n"), 1):
            if line.strip():
                try:
                    yield _row(number, _parse(line, number))
                except UnreadableFileError as error:
                    yield FileRow(number, {}, str(error).removesuffix("."))

    def table(self, store: Store, scratch: Path) -> InputTable:
        notes = notes_on(self.path, self.name, self.layout)
        path = self.unpacked_path(scratch)
        with self.stream() as stream:
            if b"\0" in stream.read(4096):
                raise self.undecodable("utf-8", SAVE_AS_UTF8)
        if self.shape is Shape.LINES:
            table, key_lists = _table_of_lines(store, path, scratch, notes)
        else:
            table = _table_of_document(whole_json_file(path, scratch), self.shape, notes)
            key_lists = _key_lists(store, table)
        keys = self._checked_keys(key_lists)
        known = [key for key in keys if fold(key) in self.layout.known]
        others = [key for key in keys if key not in known]
        columns = {}
        for name in name_columns(list(dict.fromkeys(map(fold, keys))), self.layout):
            if name in self.layout.known:
                columns[name] = SourceColumn(_first_of("texts", known, name))
            else:
                columns[name] = SourceColumn(_first_of("others", others, name), "JSON")
        return replace(
            table,
            parameters=table.parameters | {"known": pointers(known), "others": pointers(others)},
            columns=columns,
            unpacked=(
                "json_extract_string(record, $known::VARCHAR[]) AS texts",
                "json_extract(record, $others::VARCHAR[]) AS others",
            ),
            record="record",
        )

    def _checked_keys(self, key_lists: KeyLists) -> list[str]:
        """Return the keys of all records. They may spell a key in several ways, but none may hold two of those."""
        if not key_lists:
            raise EmptyFileError
        keys = sorted({key for key_list in key_lists for key in key_list or ()})
        if not keys:
            raise UnreadableFileError(f"{NOT_AN_OBJECT}.", 1)
        none_required = self.layout._replace(required=(), optional=self.layout.known)
        for key_list in key_lists:
            name_columns(key_list or (), none_required)
        return keys


def _table_of_document(path: Path, shape: Shape, notes: Notes) -> InputTable:
    values = f"""SELECT ordinality AS row, json FROM read_json_objects($path, format = '{shape.value}',
        compression = 'uncompressed', hive_partitioning = false, maximum_object_size = {MAX_RECORD_BYTES})
        WITH ORDINALITY"""
    return InputTable(_records(values), {"path": as_pattern(path)}, {}, notes=notes)


def _table_of_lines(store: Store, path: Path, scratch: Path, notes: Notes) -> tuple[InputTable, KeyLists]:
    # Arrow and numpy are slow to import.
    from judge_pipeline.ingest.json_lines import SCHEMA, as_lines, as_mended_lines, extents_of_lines
    from judge_pipeline.ingest.streaming import RecordSource

    extents = notes.recall("extents", lambda: extents_of_lines(path))
    source = partial(RecordSource, store, path, scratch, extents, SCHEMA)
    table = InputTable(_records("FROM source_rows"), {}, {}, source=source(as_lines), notes=notes)
    key_lists = _key_lists(store, table)
    if None not in key_lists:
        return table, key_lists
    # Mending and checking each line take time, so they are left to a file in which some line is not JSON.
    checked = "SELECT row, CASE WHEN json_valid(json) THEN json END AS json FROM source_rows"
    table = replace(table, records=_records(checked), source=source(as_mended_lines))
    return table, _key_lists(store, table)


def _records(values: str) -> str:
    fault = f"CASE WHEN json IS NULL OR NOT starts_with(json, '{{') THEN {literal(NOT_AN_OBJECT)} END"
    return f"SELECT row, json AS record, {fault} AS fault FROM ({values})"


def _key_lists(store: Store, table: InputTable) -> KeyLists:
    return [each["keys"] for each in table.ask(store, "SELECT DISTINCT try(json_keys(record)) AS keys FROM all_rows")]


def records_in(document: Any) -> list[Any]:
    """Return a document's own list of records, also from a page of one as an API returns it."""
    if isinstance(document, dict) and isinstance(document.get("data"), list):
        document = document["data"]
    return document if isinstance(document, list) else [document]


def pointers(keys: list[str]) -> list[str]:
    return ["/" + key.replace("~", "~0").replace("/", "~1") for key in keys]


def _parse(text: str, first_line: int = 1) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise UnreadableFileError(f"line {first_line + error.lineno - 1} is not JSON ({error.msg}). Mend it.") from None
    except (RecursionError, ValueError):
        raise UnreadableFileError("its JSON is nested too deeply, or holds a huge number. Export less of it.") from None


def _row(number: int, record: Any) -> FileRow:
    if not isinstance(record, dict):
        raise UnreadableFileError(f"record {number} is not a JSON object. Write one object for each row.")
    return FileRow(number, {fold(key): value for key, value in record.items()})


def _first_of(values: str, keys: list[str], name: str) -> str:
    spellings = [f"{values}[{position}]" for position, key in enumerate(keys, 1) if fold(key) == name]
    return f"coalesce({', '.join(spellings)})"
