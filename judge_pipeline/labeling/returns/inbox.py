"""Take in label files. Labels are only ever added, so a file that is later changed or removed loses none."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from filelock import FileLock

from judge_pipeline.config.section import encoding_of
from judge_pipeline.ingest.errors import UnreadableFileError
from judge_pipeline.ingest.files import FILE_TYPES
from judge_pipeline.ingest.rejections import forget_rejections, record_rejected_rows
from judge_pipeline.ingest.table_file import ending_of, read_whole
from judge_pipeline.labeling.returns.entries import DRAWS, EarlierLabel, Entry, FileLabels, IssuedItem
from judge_pipeline.labeling.returns.records import Record, read_records
from judge_pipeline.labeling.returns.row_order import note_row_order
from judge_pipeline.project import Project, input_files
from judge_pipeline.redaction import redact
from judge_pipeline.schema.labeling import LABEL_EVENTS, LABEL_FILES, SHEET_ORDERS, WITHDRAWN
from judge_pipeline.spreadsheets import without_text_mark
from judge_pipeline.warehouse.problems import Problem, report_problems
from judge_pipeline.warehouse.rubrics import stored_rubrics
from judge_pipeline.warehouse.store import Row, Store, now
from judge_pipeline.warehouse.writers import Writer

WRITER = Writer(
    writes=(LABEL_EVENTS, LABEL_FILES, SHEET_ORDERS),
    reads=("rubric_versions", "erased_traces"),
    # The sheets that come back were issued by an earlier run.
    reads_earlier=("items", "sheet_criteria"),
)

STAGE = "labels"
# Raise this when a release reads the same file differently.
READING_RULES = 2
LONG_TEXTS, TASKS = "long-texts", "label-studio"
PAGE_LOGS = "labels/page/"
OF_TRACES = "trace_id IN (SELECT unnest($traces::VARCHAR[]))"
ISSUED_ITEMS = """
SELECT item_id, trace_id, annotator, swapped, (week, sheet)::VARCHAR AS sheet, position,
    list((criterion, rubric_version) ORDER BY criterion) AS rubrics
FROM items JOIN sheet_criteria USING (week, sheet) GROUP BY ALL
"""


def label_files(project: Project) -> list[Path]:
    """Oldest first, so that the latest label is the one in the file saved last."""
    sheets = [path for path in input_files(project.sheets) if not _is_beside_a_sheet(path)]
    return sorted([*sheets, *input_files(project.labels)], key=lambda path: path.stat().st_mtime_ns)


def _is_beside_a_sheet(path: Path) -> bool:
    """Whether it is one of the other files that we write to sheets/. Label Studio's tasks have no annotations."""
    if path.parent.name == TASKS and path.suffix == ".json":
        return b'"annotations"' not in path.read_bytes()
    return (path.parent.name, path.suffix) in ((LONG_TEXTS, ".txt"), (TASKS, ".xml"))


def page_lock(project: Project) -> FileLock:
    """Held while a log of the labelling page is written to. The page takes no other lock."""
    return FileLock(project.state / "page.lock")


def digest_of(file: str, content: bytes) -> str:
    """Moving a file into a folder that says how it was drawn makes it a new file."""
    return hashlib.sha256(content + (_drawn_by_folder(file) or "").encode()).hexdigest()


def _drawn_by_folder(file: str) -> str | None:
    """Tools' exports have no `drawn` column, so a folder can say it."""
    return next((way for way in DRAWS if file.startswith(f"labels/{way}/")), None)


def read_label_files(store: Store, project: Project) -> None:
    """Append the new labels of every label file, and report the files and rows that could not be used."""
    inbox = _Inbox(store, project)
    problems = []
    rejected_by_file = {}
    for path in label_files(project):
        if stray := _stray_document(project, path):
            problems.append(_not_read(project.name_of(stray)))
            continue
        file = project.name_of(path)
        try:
            rejected = inbox.take(path)
        except UnreadableFileError as error:
            cause = f"row {error.row}: {error}" if error.row else str(error)
            problems.append(
                Problem(redact(f"{file} was not read: {cause}", project.settings.traces.redact), "bad_input")
            )
            continue
        if rejected:
            rejected_by_file[file] = [{"row": row, "cause": cause} for row, cause in rejected]
            problems.append(_partly_read(file, rejected))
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


class _Inbox:
    def __init__(self, store: Store, project: Project) -> None:
        self.store = store
        self.project = project
        self.wordings = stored_rubrics(store)
        self.seen = store.rows("SELECT file, sha256, is_clean, rules FROM label_files ORDER BY sequence")

    @cached_property
    def items(self) -> dict[str, IssuedItem]:
        return {
            row["item_id"]: IssuedItem(
                row["trace_id"],
                row["annotator"],
                {key[0]: self.wordings[key] for key in row["rubrics"]},
                row["swapped"],
                row["sheet"],
                row["position"],
            )
            for row in self.store.rows(ISSUED_ITEMS)
        }

    def take(self, path: Path) -> list[tuple[int, str]]:
        """Store the file's new labels and return its bad rows."""
        file = self.project.name_of(path)
        content = read_whole(path)
        sha256 = digest_of(file, content)
        last = next((row for row in reversed(self.seen) if row["file"] == file), None)
        is_unchanged = last is not None and last["sha256"] == sha256
        was_misread = last is not None and is_unchanged and last["rules"] != READING_RULES
        if last and is_unchanged and last["is_clean"] and not was_misread:
            return []
        settings = self.project.settings
        encoding = encoding_of(file, settings.labels.encoding)
        records = read_records(content, file, encoding, settings.traces.judges_single_calls)
        labels = FileLabels(self.items, settings, self.wordings, self._earlier(records), _drawn_by_folder(file))
        labels.take(records)
        labels.entries = [each._replace(note=self._storable_note(each)) for each in labels.entries]
        labels.rejected = [(row, redact(cause, settings.traces.redact)) for row, cause in labels.rejected]
        # Content seen before, unless a file was changed back to it, is no correction of what came since.
        is_repeat = is_unchanged if last else any(row["sha256"] == sha256 for row in self.seen)
        state = {"file": file, "sha256": sha256, "is_clean": not labels.rejected, "rules": READING_RULES}
        with self.store.transaction():
            news = self._unheard(labels.entries) if is_repeat else self._changed(labels.entries, file)
            if was_misread:
                news += self._misread(labels, file)
            first = self.store.next_sequence(LABEL_EVENTS)
            events = [each._asdict() | {"sequence": first + n, "file": file} for n, each in enumerate(news)]
            self.store.append(LABEL_EVENTS, events)
            if not is_repeat or was_misread:
                note_row_order(self.store, records, labels)
            if last and was_misread:
                self.store.execute(f"UPDATE label_files SET rules = {READING_RULES} WHERE file = $file", file=file)
                last["rules"] = READING_RULES
            if state != last:
                stamp = {"sequence": self.store.next_sequence(LABEL_FILES), "read_at": now()}
                self.store.append(LABEL_FILES, [state | stamp])
                self.seen.append(state)
        return sorted(labels.rejected)

    @cached_property
    def _erased(self) -> set[str]:
        return set(self.store.column("SELECT trace_id FROM erased_traces"))

    def _storable_note(self, entry: Entry) -> str | None:
        if not entry.note or entry.trace_id in self._erased:
            return None
        return redact(entry.note, self.project.settings.traces.redact)

    def _earlier(self, records: Sequence[Record]) -> dict[tuple[str, str, str | None], EarlierLabel]:
        traces = [without_text_mark(record.cells["trace_id"]) for record in records if "trace_id" in record.cells]
        rows = self.store.rows(f"FROM label_events WHERE {OF_TRACES} ORDER BY sequence", traces=traces)
        return {
            (row["trace_id"], row["criterion"], annotator): EarlierLabel(row["rubric_version"], row["label"])
            for row in rows
            for annotator in (row["annotator"], None)
        }

    def _stored(self, where: str, **parameters: object) -> dict[object, Row]:
        rows = self.store.rows(f"FROM label_events WHERE {where} ORDER BY sequence", **parameters)
        return {tuple(row[name] for name in Entry._fields[:6]): row for row in rows}

    def _unheard(self, entries: Sequence[Entry]) -> list[Entry]:
        traces = list({each.trace_id for each in entries})
        stored = self._stored(OF_TRACES, traces=traces)
        return [each for each in entries if each.key not in stored]

    def _misread(self, labels: FileLabels, file: str) -> list[Entry]:
        """Corrections of what earlier rules took from the same bytes. A label that is none is withdrawn."""
        stored = self._stored("file = $file AND item_id IS NULL", file=file)
        latest = self._stored(OF_TRACES, traces=[row["trace_id"] for row in stored.values()])
        read_now = {each.key: each for each in labels.entries}
        rejected_rows = {row for row, _ in labels.rejected}
        corrections = []
        for key, row in stored.items():
            before = Entry(*(row[name] for name in Entry._fields))
            now_read = read_now.get(before.key, before._replace(label=WITHDRAWN, score=None))
            if latest[key] == row and now_read.label != before.label and before.row not in rejected_rows:
                corrections.append(now_read)
        return corrections

    def _changed(self, entries: Sequence[Entry], file: str) -> list[Entry]:
        """What differs from this file's last reading, so that saving an old copy again undoes no correction."""
        stored = self._stored("file = $file", file=file)
        # In the page's log a later line is a new answer, even if it says what an earlier line said.
        is_log = file.startswith(PAGE_LOGS)
        histories: dict[object, list[Entry]] = defaultdict(list)
        for each in entries:
            histories[each.key].append(each)
        news = []
        for key, history in histories.items():
            latest = history[-1]
            before = stored.get(key)
            if before is None:
                # An answer that was changed before anyone read it, as after a slip of the finger, is still blind.
                news += [latest] if latest.item_id else history
                continue
            differs = (latest.label, latest.note, latest.drawn) != (before["label"], before["note"], before["drawn"])
            is_later_line = is_log and latest.row > before["row"]
            if differs or is_later_line:
                news.append(latest)
        return news
