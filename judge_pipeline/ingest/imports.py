"""Find the tables that verdicts or labels are imported from, and open each under its mapping."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from judge_pipeline.config.imports import ImportMapping, Imports
from judge_pipeline.config.section import encoding_of
from judge_pipeline.config.settings import fold
from judge_pipeline.files import version_of
from judge_pipeline.ingest.errors import EmptyFileError, UnreadableFileError, explained_errors
from judge_pipeline.ingest.files import open_file, scratch_folder
from judge_pipeline.ingest.layout import Layout, shown_names
from judge_pipeline.ingest.mapping import apply_mapping, explained_expressions, mentioned_names
from judge_pipeline.ingest.table import InputTable, SourceColumn
from judge_pipeline.project import Project, files_at
from judge_pipeline.schema.table import literal
from judge_pipeline.warehouse.problems import Problem
from judge_pipeline.warehouse.store import Store


class TraceTable(NamedTuple):
    """A source of traces, whose other columns may hold verdicts or labels."""

    name: str
    # Changes when the content does.
    version: object
    open: Callable[[Store], AbstractContextManager[InputTable]]


# The stage of traces gives these. They are listed only if a source is `in_traces`, as that may call a server.
TraceTables = Callable[[], Sequence[TraceTable]]


class NotInTheseTraces(EmptyFileError):
    """A file of traces lacks the column, or cannot be read, which the stage of traces reports."""


class MissingImportColumns(UnreadableFileError):
    def __init__(self, section: str, missing: Sequence[str], found: list[str]) -> None:
        self.found = found
        example = ", ".join(f"{name}: COLUMN" for name in missing)
        super().__init__(
            f"no column is named {', '.join(missing)}. Columns found: {shown_names(found)}. "
            f"Say where to find them in pipeline.yaml: `{section}: {{columns: {{{example}}}}}`."
        )


class ImportKind(NamedTuple):
    """Verdicts or labels. `defaults` are the values of required columns that a mapping may leave out."""

    # Its key in pipeline.yaml.
    section: str
    layout: Layout
    defaults: dict[str, str]

    @property
    def answer(self) -> str:
        return self.layout.required[-1]


class Import(NamedTuple):
    """One table of verdicts or labels: a file at `path`, or else columns of `traces`."""

    name: str
    version: object
    mapping: ImportMapping
    path: Path | None = None
    encoding: str = "utf-8"
    traces: TraceTable | None = None


def file_import(project: Project, path: Path, mapping: ImportMapping, encodings: dict[str, str]) -> Import:
    name = project.name_of(path)
    return Import(name, version_of(path), mapping, path, encoding_of(name, encodings))


def list_imports(
    project: Project, section: str, encodings: dict[str, str], trace_tables: TraceTables
) -> tuple[list[Import], list[Problem]]:
    """Return the tables of the section's sources, and a warning for each path that matches no file.

    A table that is listed again, as for a second judge or annotator, is read with each mapping.
    """
    settings: Imports = getattr(project.settings, section)
    found = []
    unmatched = []
    for source in settings.sources:
        mapping = settings.mapping_of(source)
        if source.path is None:
            found += [Import(each.name, each.version, mapping, traces=each) for each in trace_tables()]
        elif paths := files_at(project, source.path):
            found += [file_import(project, path, mapping, encodings) for path in paths]
        else:
            unmatched.append(Problem(f"{source.path}: no file matches this source. Check `{section}.sources`."))
    return list(_told_apart(found)), unmatched


def missing_from_traces(section: str) -> Problem:
    return Problem(f"No file of traces has {section} in the column that `{section}.sources` names. Check its name.")


def _told_apart(imports: Iterable[Import]) -> Iterator[Import]:
    n_seen = Counter[str]()
    for each in imports:
        n_seen[each.name] += 1
        yield each if n_seen[each.name] == 1 else each._replace(name=f"{each.name} (mapping {n_seen[each.name]})")


@contextmanager
def open_import(store: Store, project: Project, wanted: Import, kind: ImportKind) -> Iterator[InputTable]:
    """Open the table with the kind's columns. Queries belong inside the block, which explains their errors too."""
    opening = partial(_open_traces, wanted.traces) if wanted.traces else partial(_open_file, project)
    with opening(store, wanted, kind) as own:
        table = apply_mapping(store, own, wanted.mapping, kind.layout.known, kind.section)
        # A column of verdicts is often called `judge`, and then it does not name one.
        taken = _names_behind_answer(wanted, kind) - {"trace_id", kind.answer, *map(fold, wanted.mapping.columns)}
        table = replace(table, columns={name: each for name, each in table.columns.items() if name not in taken})
        missing = [name for name in kind.layout.required if name not in table.columns]
        if missing and not (wanted.mapping.columns and kind.defaults.keys() >= set(missing)):
            raise MissingImportColumns(kind.section, missing, list(own.columns))
        with explained_expressions(table, kind.section, project.settings.traces.redact):
            yield _with_defaults(store, table, kind, missing) if missing else table


def _names_behind_answer(wanted: Import, kind: ImportKind) -> set[str]:
    """Return the folded names that the mapping of the verdict or the label mentions."""
    answer = {name: each for name, each in wanted.mapping.columns.items() if fold(name) == kind.answer}
    return set(map(fold, mentioned_names(ImportMapping(columns=answer))))


def _with_defaults(store: Store, table: InputTable, kind: ImportKind, missing: Sequence[str]) -> InputTable:
    """Two answers for one trace show that the table does tell several criteria, judges or people apart."""
    *keys, answer = (table.column(name).text for name in (*kind.layout.required[:-1], "order", kind.answer))
    clash = store.value(
        f"""SELECT max(row) FROM ({table.scan()}) WHERE {keys[0]} NOTNULL
        GROUP BY {", ".join(keys)} HAVING count(DISTINCT {answer}) > 1 ORDER BY 1 LIMIT 1""",
        **table.parameters,
    )
    if clash:
        raise UnreadableFileError(
            f"its trace has another {kind.answer} in an earlier row. Say whose each is in pipeline.yaml: give "
            f"{' and '.join(missing)} under the `columns` of `{kind.section}`.",
            clash,
        )
    constants = {name: SourceColumn(literal(kind.defaults[name])) for name in missing}
    return replace(table, columns=table.columns | constants)


@contextmanager
def _open_file(project: Project, store: Store, wanted: Import, kind: ImportKind) -> Iterator[InputTable]:
    assert wanted.path is not None
    layout = kind.layout
    # The header is known by the names that the mapping mentions, too.
    mentioned = tuple(fold(name) for name in sorted(mentioned_names(wanted.mapping)))
    in_file = layout._replace(required=(), optional=layout.known, mapped=mentioned)
    file = open_file(wanted.path, project.name_of(wanted.path), in_file, wanted.encoding)
    with scratch_folder(project) as scratch, explained_errors():
        yield file.table(store, scratch)


@contextmanager
def _open_traces(traces: TraceTable, store: Store, wanted: Import, kind: ImportKind) -> Iterator[InputTable]:
    """Of the traces' columns, only `trace_id` counts without being mapped. Another may be anybody's `label`."""
    is_open = False
    try:
        with traces.open(store) as table:
            if table.columns.keys().isdisjoint(_names_behind_answer(wanted, kind)):
                raise NotInTheseTraces
            is_open = True
            mentioned = set(map(fold, mentioned_names(wanted.mapping)))
            columns = {
                name: column for name, column in table.columns.items() if name == "trace_id" or name in mentioned
            }
            # Records that could not be split are reported with the traces.
            records = f"FROM ({table.records}) WHERE fault IS NULL"
            yield replace(table, records=records, columns=columns, format_name=None)
    except UnreadableFileError as error:
        if is_open:
            raise
        passed_over = NotInTheseTraces()
        passed_over.lasting = error.lasting
        raise passed_over from None
