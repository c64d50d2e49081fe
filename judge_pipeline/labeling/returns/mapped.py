"""Read imported labels through the user's mapping, from a file of their own or from columns of the traces."""

from collections.abc import Sequence

from judge_pipeline.config.settings import Settings, fold
from judge_pipeline.criteria.values import value_key
from judge_pipeline.ingest import values
from judge_pipeline.ingest.imports import Import, ImportKind, NotInTheseTraces, open_import
from judge_pipeline.ingest.layout import Layout
from judge_pipeline.ingest.table_file import read_whole
from judge_pipeline.labeling.returns.entries import IMPORT_COLUMNS
from judge_pipeline.labeling.returns.records import LAYOUT, Record, read_records
from judge_pipeline.project import Project
from judge_pipeline.warehouse.memory import unlimited_memory
from judge_pipeline.warehouse.store import Store

MAPPED = Layout(
    IMPORT_COLUMNS, ("drawn", "role", "note", "mode", "rubric_version"), encoding_setting=LAYOUT.encoding_setting
)


def plain_records(project: Project, wanted: Import, content: bytes) -> list[Record]:
    """Read the bytes of a file that has our own columns, or those of a tool that we know."""
    assert wanted.path is not None
    name = project.name_of(wanted.path)
    return read_records(content, name, wanted.encoding, project.settings.traces.judges_single_calls)


def mapped_records(store: Store, project: Project, wanted: Import) -> list[Record]:
    """Raises UnreadableFileError."""
    if wanted.path and not (wanted.mapping.columns or wanted.mapping.where):
        return _with_values(plain_records(project, wanted, read_whole(wanted.path)), wanted.mapping.values)
    try:
        return _with_values(_labelled_rows(store, project, wanted), wanted.mapping.values)
    except NotInTheseTraces as error:
        if error.lasting:
            return []
        raise


def _labelled_rows(store: Store, project: Project, wanted: Import) -> list[Record]:
    with (
        unlimited_memory(store.connection),
        open_import(store, project, wanted, _kind(project.settings, wanted)) as table,
    ):
        # Most rows of a wide table have no label, and a data frame or a database has its own words for that.
        cells = {"label": values.name(table.column("label"), values.MORE_NULL_WORDS)}
        for name in table.columns.keys() & set(MAPPED.known) - {"label"}:
            cells[name] = values.name(table.column(name))
        selected = ", ".join(f"{sql} AS own_{name}" for name, sql in cells.items())
        rows = store.rows(
            f"SELECT row, fault, {selected} FROM ({table.scan()}) WHERE fault NOTNULL OR own_label NOTNULL ORDER BY 1",
            **table.parameters,
        )
    return [Record(row["row"], {name: row[f"own_{name}"] or "" for name in cells}, row["fault"]) for row in rows]


def _kind(settings: Settings, wanted: Import) -> ImportKind:
    """Without an annotator, the labels go by their column's name, so that two columns are two people."""
    columns = {fold(name): expression for name, expression in wanted.mapping.columns.items()}
    defaults = {"annotator": columns.get("label", "label").strip('"')}
    if len(settings.criteria) == 1:
        defaults["criterion"] = settings.only_criterion()
    return ImportKind("labels", MAPPED, defaults)


def _with_values(records: Sequence[Record], meanings: dict[str, str]) -> list[Record]:
    """Put what the user says that a label means in its place."""
    translated = []
    for record in records:
        meant = meanings.get(value_key(record.cells.get("label", "")))
        meant = "unsure" if meant == "unscored" else meant
        translated.append(record if meant is None else record._replace(cells=record.cells | {"label": meant}))
    return translated
