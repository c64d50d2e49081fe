"""Take in label files. Labels are only ever added, so a file that is later changed or removed loses none."""

import hashlib
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from filelock import FileLock

from judge_pipeline.config.imports import ImportMapping
from judge_pipeline.hashing import digest
from judge_pipeline.ingest.errors import UnreadableFileError
from judge_pipeline.ingest.files import FILE_TYPES
from judge_pipeline.ingest.imports import (
    Import,
    NotInTheseTraces,
    TraceTables,
    file_import,
    list_imports,
    missing_from_traces,
)
from judge_pipeline.ingest.rejections import forget_rejections, record_rejected_rows
from judge_pipeline.ingest.table_file import ending_of, read_whole
from judge_pipeline.labeling.returns.label_log import PAGE_LOGS, LabelLog, drawn_by_folder
from judge_pipeline.labeling.returns.listing import label_files
from judge_pipeline.labeling.returns.mapped import mapped_records, plain_records
from judge_pipeline.project import Project
from judge_pipeline.redaction import redact
from judge_pipeline.schema.labeling import LABEL_EVENTS, LABEL_FILES, SHEET_ORDERS
from judge_pipeline.warehouse.problems import Problem, report_problems
from judge_pipeline.warehouse.store import Store
from judge_pipeline.warehouse.writers import Writer

WRITER = Writer(
    writes=(LABEL_EVENTS, LABEL_FILES, SHEET_ORDERS),
    reads=("rubric_versions", "failure_modes", "erased_traces"),
    # The sheets that come back were issued by an earlier run.
    reads_earlier=("items", "sheet_criteria"),
)

STAGE = "labels"
WERE_READ = "SELECT count(*) FROM label_events WHERE list_contains($files, file)"


def page_lock(project: Project) -> FileLock:
    """Held while a log of the labelling page is written to. The page takes no other lock."""
    return FileLock(project.state / "page.lock")


def digest_of(file: str, content: bytes) -> str:
    """Moving a file into a folder that says how it was drawn makes it a new file."""
    return hashlib.sha256(content + (drawn_by_folder(file) or "").encode()).hexdigest()


def read_label_files(store: Store, project: Project, trace_tables: TraceTables = list) -> None:
    """Append the new labels of every label file, and report the files and rows that could not be used."""
    log = LabelLog(store, project)
    sources, problems = list_imports(project, "labels", project.settings.labels.encoding, trace_tables)
    # The sources come first, so that a correction in labels/ has the last word.
    takers = {each.name: partial(_take_source, log, each) for each in sources}
    for path in label_files(project):
        if stray := _stray_document(project, path):
            problems.append(_not_read(project.name_of(stray)))
        else:
            takers.setdefault(project.name_of(path), partial(_take_file, log, path))
    rejected_by_file = {}
    for file, take in takers.items():
        try:
            rejected = take()
        except NotInTheseTraces:
            # The stage of traces says why the file cannot be read just now.
            continue
        except UnreadableFileError as error:
            cause = f"row {error.row}: {error}" if error.row else str(error)
            problems.append(
                Problem(redact(f"{file} was not read: {cause}", project.settings.traces.redact), "bad_input")
            )
            continue
        if rejected:
            rejected_by_file[file] = [{"row": row, "cause": cause} for row, cause in rejected]
            problems.append(_partly_read(file, rejected))
    in_traces = [each.name for each in sources if each.traces]
    if in_traces and not store.value(WERE_READ, files=in_traces):
        problems.append(missing_from_traces("labels"))
    with store.transaction():
        forget_rejections(store, STAGE)
        for file, rows in rejected_by_file.items():
            record_rejected_rows(store, STAGE, file, rows)
        report_problems(store, STAGE, problems)


def _stray_document(project: Project, path: Path) -> Path | None:
    """Return the document that the file is or belongs to, if that is of a type that only calls for a warning."""
    # Numbers can save a document as a folder.
    for folder in path.parents:
        if folder.suffix == ".numbers":
            return folder
    if path.is_relative_to(project.sheets) and ending_of(path.name) not in FILE_TYPES:
        return path
    return None


def _not_read(file: str) -> Problem:
    kind = ending_of(file) or "such"
    return Problem(f"{file} was not read: {kind} files are not read. If it holds labels, save it as xlsx or CSV UTF-8.")


def _partly_read(file: str, rejected: Sequence[tuple[int, str]]) -> Problem:
    row, cause = rejected[0]
    message = f"{file}, row {row}: {cause}. The other labels were kept."
    if len(rejected) > 1:
        message += f" {len(rejected) - 1} more are in rejected_rows."
    return Problem(message)


def _take_file(log: LabelLog, path: Path) -> list[tuple[int, str]]:
    """Store the new labels of a file in sheets/ or labels/, and return its bad rows."""
    project = log.project
    labels = project.settings.labels
    content = read_whole(path)
    wanted = file_import(project, path, labels.mapping_of(), labels.encoding)
    sha256 = digest_of(wanted.name, content)
    # A mapping is for other tools' tables, and never for what was issued here.
    if wanted.mapping == ImportMapping() or _is_our_own(log, wanted, content):
        return log.take(wanted.name, sha256, partial(plain_records, project, wanted, content))
    return log.take(wanted.name, digest(sha256, wanted.mapping), partial(mapped_records, log.store, project, wanted))


def _take_source(log: LabelLog, wanted: Import) -> list[tuple[int, str]]:
    """Do the same for a listed source. It may be large, so it is known by its version and not by its bytes."""
    version = digest(wanted.name, wanted.version, wanted.mapping, wanted.encoding)
    return log.take(wanted.name, version, partial(mapped_records, log.store, log.project, wanted))


def _is_our_own(log: LabelLog, wanted: Import, content: bytes) -> bool:
    if wanted.name.startswith(("sheets/", PAGE_LOGS)):
        return True
    try:
        records = plain_records(log.project, wanted, content)
    except UnreadableFileError:
        return False
    return bool(log.items_in(records))
