"""Open a source file as a table with a trace's columns, whatever its format."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from judge_pipeline.config.reading import ReadOptions
from judge_pipeline.config.settings import fold
from judge_pipeline.ingest.errors import UnreadableFileError, explained_errors
from judge_pipeline.ingest.files import open_file, scratch_folder
from judge_pipeline.ingest.formats.converting import Conversion
from judge_pipeline.ingest.formats.exports import Export, format_of, read_export
from judge_pipeline.ingest.layout import Layout
from judge_pipeline.ingest.mapping import apply_mapping, explained_expressions, mentioned_names
from judge_pipeline.ingest.table import InputTable
from judge_pipeline.ingest.trace_columns import LAYOUT, read_as_pairs
from judge_pipeline.project import Project
from judge_pipeline.redaction import redact
from judge_pipeline.traces.files.proposal import MissingColumnsError
from judge_pipeline.traces.files.sources import SourceFile
from judge_pipeline.warehouse.store import Store

ANY_TABLE = Layout(required=(), optional=LAYOUT.known)


# It is given the Parquet files that one file's spans were converted to.
SpanListener = Callable[[list[str]], None]


@contextmanager
def open_source(
    store: Store, project: Project, source_file: SourceFile, on_spans: SpanListener | None = None
) -> Iterator[InputTable]:
    """Queries on the table belong inside the block: their errors too become UnreadableFileError."""
    options = source_file.options
    patterns = project.settings.traces.redact
    try:
        with scratch_folder(project) as scratch, explained_errors():
            conversion = Conversion(set(map(fold, mentioned_names(options))), scratch)
            if source_file.members:
                found = _convert_members(store, source_file, conversion)
                table = read_export(store, conversion, options)
            else:
                table = _plain_table(store, source_file, scratch)
                found = list(table.columns)
                if known := format_of(table, options):
                    export = Export(store, table, known, options, conversion)
                    if on_spans:
                        on_spans(export.whole().parts)
                    table = export.as_table()
            table = as_traces(store, table, options, found)
            with explained_expressions(table, "traces", patterns):
                yield table
    except UnreadableFileError as error:
        error.args = (redact(str(error), patterns),)
        raise


def as_traces(store: Store, table: InputTable, options: ReadOptions, found: list[str]) -> InputTable:
    """Apply the options. `found` are the file's own columns, for the message if a trace's are missing."""
    table = read_as_pairs(apply_mapping(store, table, options))
    if missing := [name for name in LAYOUT.required if name not in table.columns]:
        raise MissingColumnsError(missing, found, table.format_name)
    return replace(table, date_format=options.date_format)


def _plain_table(store: Store, source_file: SourceFile, scratch: Path) -> InputTable:
    file = open_file(source_file.fetch(scratch), source_file.name, ANY_TABLE, source_file.encoding)
    return file.table(store, scratch)


def _convert_members(store: Store, source_file: SourceFile, conversion: Conversion) -> list[str]:
    """Convert the spans that each file has of the joined traces. Return the names of the files' columns."""
    found: list[str] = []
    for number, (member, find_part) in enumerate(source_file.members):
        folder = conversion.scratch / f"member-{number}"
        folder.mkdir()
        table = _plain_table(store, member, folder)
        found += [name for name in table.columns if name not in found]
        if known := format_of(table, source_file.options):
            conversion.write_spans(store, table, known, *find_part())
    return found
