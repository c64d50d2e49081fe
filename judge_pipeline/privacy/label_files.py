"""Take text out of issued and returned sheets, and out of all other label files. Their labels stay."""

import os
import re
from pathlib import Path

from judge_pipeline.config.section import encoding_of
from judge_pipeline.files import write_whole
from judge_pipeline.ingest.errors import UnreadableFileError
from judge_pipeline.ingest.files import FILE_TYPES, open_file
from judge_pipeline.ingest.packing import packed_for
from judge_pipeline.ingest.table_file import ending_of, read_whole
from judge_pipeline.labeling.returns.inbox import digest_of, page_lock
from judge_pipeline.labeling.returns.listing import TASKS
from judge_pipeline.labeling.returns.records import LAYOUT
from judge_pipeline.privacy.cleaner import Cleaner
from judge_pipeline.privacy.file_contents import becomes_xlsx, cleaned_content
from judge_pipeline.privacy.records import RecordCleaner
from judge_pipeline.project import Project, input_files
from judge_pipeline.spreadsheets import LONG_TEXTS
from judge_pipeline.warehouse.rubrics import stored_rubrics
from judge_pipeline.warehouse.store import Store

ITEM_ID = re.compile(rb"k[0-9a-f]{12}")


def scrub_label_files(store: Store, project: Project, cleaner: Cleaner, changed_since: float = 0) -> list[str]:
    """Return the files that could not be cleaned."""
    wordings = [(name, rubric) for (name, _), rubric in stored_rubrics(store).items()]
    modes = store.column("SELECT mode FROM failure_modes")
    modes += [mode for criterion in project.settings.criteria.values() for mode in criterion.failure_modes]
    records = RecordCleaner(cleaner, [*wordings, *project.settings.rubrics.items()], modes)
    for folder in (project.sheets, project.labels, project.reports):
        for unfinished in folder.rglob(".*.tmp"):
            unfinished.unlink()
    label_files = [*input_files(project.sheets), *input_files(project.labels)]
    unreached = [
        project.name_of(path) for path in _ignored_files(project, set(label_files)) if _has_item(path, cleaner)
    ]
    for path in [*label_files, *project.reports.glob("*/[!.]*.csv")]:
        if path.stat().st_ctime < changed_since or (path.parent.name, path.suffix) == (TASKS, ".xml"):
            continue
        try:
            if path.parent.name == LONG_TEXTS:
                _scrub_long_text(path, cleaner)
            else:
                # An answer that the labelling page saved meanwhile would be overwritten.
                with page_lock(project):
                    _scrub_file(store, project, path, records)
        except (UnreadableFileError, PermissionError):
            unreached.append(project.name_of(path))
    return unreached


def _ignored_files(project: Project, label_files: set[Path]) -> list[Path]:
    """Such as an editor's hidden copy of a sheet."""
    paths = [*project.sheets.rglob("*"), *project.labels.rglob("*")]
    return [path for path in paths if path not in label_files and path.is_file()]


def _has_item(path: Path, cleaner: Cleaner) -> bool:
    return bool(cleaner.item_ids) and any(
        found.decode() in cleaner.item_ids for found in ITEM_ID.findall(path.read_bytes())
    )


def _scrub_long_text(path: Path, cleaner: Cleaner) -> None:
    if path.name.partition("-")[0] in cleaner.item_ids:
        path.unlink()
        return
    text = path.read_bytes().decode(errors="replace")
    if (cleaned := cleaner.text(text)) != text:
        write_whole(path, cleaned.encode())


def _scrub_file(store: Store, project: Project, path: Path, records: RecordCleaner) -> None:
    file = project.name_of(path)
    ending = ending_of(path.name)
    if ending and ending not in FILE_TYPES:
        raise UnreadableFileError("it is of a type that is not read.")
    before = path.stat()
    content = read_whole(path)
    opened = open_file(path, file, LAYOUT, _encoding(store, project, file, content), content)
    cleaned = cleaned_content(opened, records)
    if cleaned == content:
        return
    is_converted = becomes_xlsx(opened)
    target = path.with_name(f"{path.name}.xlsx") if is_converted else path
    _carry_over(store, file, project.name_of(target), digest_of(file, content), digest_of(file, cleaned))
    # A link is followed, so that the text does not stay where it leads.
    write_whole(target.resolve(), packed_for(target, cleaned))
    # The file that was saved last gives the latest label.
    os.utime(target, ns=(before.st_atime_ns, before.st_mtime_ns))
    if is_converted:
        path.unlink()


def _encoding(store: Store, project: Project, file: str, content: bytes) -> str:
    """A sheet that nobody has saved yet is as we wrote it."""
    first = store.value("SELECT arg_min(sha256, sequence) FROM label_files WHERE file = $file", file=file)
    is_untouched = file.startswith("sheets/") and first == digest_of(file, content)
    return "utf-8" if is_untouched else encoding_of(file, project.settings.labels.encoding)


def _carry_over(store: Store, file: str, new_file: str, digest: str, new_digest: str) -> None:
    """A file that was read stays read. Otherwise an old copy of a sheet could undo later corrections."""
    with store.transaction():
        store.execute(
            "UPDATE label_files SET sha256 = $new WHERE file = $file AND sha256 = $old",
            new=new_digest,
            file=file,
            old=digest,
        )
        if new_file != file:
            for table in ("label_files", "label_events"):
                store.execute(f"UPDATE {table} SET file = $new WHERE file = $file", new=new_file, file=file)
