"""Take in label files. Labels are only ever added, so a file that is later changed or removed loses none."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from judge_pipeline.labeling.entries import DRAWS, EarlierLabel, Entry, IssuedItem, Reading
from judge_pipeline.labeling.records import Record, read_bytes, read_records
from judge_pipeline.labeling.unreadable import UnreadableFile
from judge_pipeline.project import Project, input_files
from judge_pipeline.schema.labeling import LABEL_EVENTS, LABEL_FILES, WITHDRAWN
from judge_pipeline.schema.problems import REJECTED_ROWS
from judge_pipeline.spreadsheets import without_text_mark
from judge_pipeline.warehouse.problems import Problem, report_problems
from judge_pipeline.warehouse.store import Row, Store, now
from judge_pipeline.warehouse.wordings import stored_rubrics

STAGE = "labels"
# Raise this when a release reads the same file differently.
READING_RULES = 2
SHEET_ENDINGS = (".csv", ".tsv", ".xlsx")
PAGE_LOGS = "labels/page/"
OF_TRACES = "trace_id IN (SELECT unnest($traces::VARCHAR[]))"
ISSUED_ITEMS = """
SELECT item_id, trace_id, annotator, swapped, list((criterion, rubric_version) ORDER BY criterion) AS rubrics
FROM items JOIN sheet_criteria USING (week, sheet) GROUP BY ALL
"""


def label_files(project: Project) -> list[Path]:
    """Oldest first, so that the latest label is the one in the file saved last."""
    sheets = [path for path in input_files(project.sheets) if path.suffix.lower() in SHEET_ENDINGS]
    return sorted([*sheets, *input_files(project.labels)], key=lambda path: path.stat().st_mtime_ns)


def read_label_files(store: Store, project: Project) -> None:
    inbox, problems, rejected = _Inbox(store, project), [], []
    for path in label_files(project):
        file = project.name_of(path)
        try:
            bad_rows = inbox.take(path)
        except UnreadableFile as error:
            problems.append(Problem(f"{file} was not read: {error}.", "bad_input"))
            continue
        if bad_rows:
            row, cause = bad_rows[0]
            more = f" {len(bad_rows) - 1} more are in rejected_rows." if bad_rows[1:] else ""
            problems.append(Problem(f"{file}, row {row}: {cause}. The other labels were kept.{more}"))
        rejected += [{"stage": STAGE, "file": file, "row": row, "cause": cause} for row, cause in bad_rows]
    store.replace(REJECTED_ROWS, rejected, "stage = $stage", stage=STAGE)
    report_problems(store, STAGE, problems)


class _Inbox:
    def __init__(self, store: Store, project: Project) -> None:
        self.store, self.project = store, project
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
            )
            for row in self.store.rows(ISSUED_ITEMS)
        }

    def take(self, path: Path) -> list[tuple[int, str]]:
        """Store the file's new labels and return its bad rows."""
        file, content = self.project.name_of(path), read_bytes(path)
        # Tools' exports have no `drawn` column, so a folder can say it. Moving a file there makes it a new file.
        drawn = next((way for way in DRAWS if file.startswith(f"labels/{way}/")), None)
        sha256 = hashlib.sha256(content + (drawn or "").encode()).hexdigest()
        last = next((row for row in reversed(self.seen) if row["file"] == file), None)
        is_unchanged = last is not None and last["sha256"] == sha256
        was_misread = last is not None and is_unchanged and last["rules"] != READING_RULES
        if last and is_unchanged and last["is_clean"] and not was_misread:
            return []
        records = read_records(
            content, path.name, self.project.settings.labels.encoding, self.project.settings.traces.judges_single_calls
        )
        reading = Reading(self.items, self.project.settings, self.wordings, self._earlier(records), drawn)
        reading.take(records)
        # Content seen before, unless a file was changed back to it, is no correction of what came since.
        is_repeat = is_unchanged if last else any(row["sha256"] == sha256 for row in self.seen)
        state = {"file": file, "sha256": sha256, "is_clean": not reading.rejected, "rules": READING_RULES}
        with self.store.transaction():
            news = self._unheard(reading.entries) if is_repeat else self._changed(reading.entries, file)
            if was_misread:
                news += self._misread(reading, file)
            first = self.store.next_sequence(LABEL_EVENTS)
            events = [each._asdict() | {"sequence": first + n, "file": file} for n, each in enumerate(news)]
            self.store.append(LABEL_EVENTS, events)
            if state != last:
                stamp = {"sequence": self.store.next_sequence(LABEL_FILES), "read_at": now()}
                self.store.append(LABEL_FILES, [state | stamp])
                self.seen.append(state)
        return sorted(reading.rejected)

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

    def _misread(self, reading: Reading, file: str) -> list[Entry]:
        """Corrections of what earlier rules took from the same bytes. A label that is none is withdrawn."""
        stored = self._stored("file = $file AND item_id IS NULL", file=file)
        latest = self._stored(OF_TRACES, traces=[row["trace_id"] for row in stored.values()])
        read_now = {each.key: each for each in reading.entries}
        rejected_rows = {row for row, _ in reading.rejected}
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
            latest, before = history[-1], stored.get(key)
            if before is None:
                # An answer that was changed before anyone read it, as after a slip of the finger, is still blind.
                news += [latest] if latest.item_id else history
            elif (latest.label, latest.note, latest.drawn) != (before["label"], before["note"], before["drawn"]) or (
                is_log and latest.row > before["row"]
            ):
                news.append(latest)
        return news
