"""Add a file's labels to the log: those that are new, and those that correct what the file said before."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property

from judge_pipeline.labeling.returns.entries import DRAWS, EarlierLabel, Entry, FileLabels, IssuedItem
from judge_pipeline.labeling.returns.records import Record
from judge_pipeline.labeling.returns.row_order import note_row_order
from judge_pipeline.project import Project
from judge_pipeline.redaction import redact
from judge_pipeline.schema.labeling import LABEL_EVENTS, LABEL_FILES, WITHDRAWN
from judge_pipeline.spreadsheets import without_text_mark
from judge_pipeline.warehouse.rubrics import stored_rubrics
from judge_pipeline.warehouse.store import Row, Store, now

# Raise this when a release reads the same file differently.
READING_RULES = 2
PAGE_LOGS = "labels/page/"
OF_TRACES = "trace_id IN (SELECT unnest($traces::VARCHAR[]))"
ISSUED_ITEMS = """
SELECT item_id, trace_id, annotator, swapped, (week, sheet)::VARCHAR AS sheet, position,
    list((criterion, rubric_version) ORDER BY criterion) AS rubrics
FROM items JOIN sheet_criteria USING (week, sheet)
WHERE item_id IN (SELECT unnest($item_ids::VARCHAR[])) GROUP BY ALL
"""
# Such a file may name a mode that was not listed yet.
READ_BEFORE_A_MODE = """
SELECT file FROM label_files GROUP BY file HAVING max(read_at) < (SELECT max(listed_at) FROM failure_modes)
"""


def drawn_by_folder(file: str) -> str | None:
    """Tools' exports have no `drawn` column, so a folder can say it."""
    return next((way for way in DRAWS if file.startswith(f"labels/{way}/")), None)


class LabelLog:
    """The table `label_events`, and which files it has taken in."""

    def __init__(self, store: Store, project: Project) -> None:
        self.store = store
        self.project = project
        self.wordings = stored_rubrics(store)
        self.seen = store.rows("SELECT file, sha256, is_clean, rules FROM label_files ORDER BY sequence")
        self.read_before_a_mode = set(store.column(READ_BEFORE_A_MODE))

    def items_in(self, records: Sequence[Record]) -> dict[str, IssuedItem]:
        """Return the items of our own sheets that these records name."""
        item_ids = list({record.item_id for record in records if record.item_id})
        # Every run asks this of each file that a mapping reads, and other tools' files name none.
        if not item_ids:
            return {}
        return {
            row["item_id"]: IssuedItem(
                row["trace_id"],
                row["annotator"],
                {key[0]: self.wordings[key] for key in row["rubrics"]},
                row["swapped"],
                row["sheet"],
                row["position"],
            )
            for row in self.store.rows(ISSUED_ITEMS, item_ids=item_ids)
        }

    def take(self, file: str, sha256: str, read: Callable[[], list[Record]]) -> list[tuple[int, str]]:
        """Store the file's new labels and return its bad rows. It is read if `sha256`, a rule or a mode is new."""
        last = next((row for row in reversed(self.seen) if row["file"] == file), None)
        is_unchanged = last is not None and last["sha256"] == sha256
        was_misread = last is not None and is_unchanged and last["rules"] != READING_RULES
        has_new_modes = file in self.read_before_a_mode
        if last and is_unchanged and last["is_clean"] and not was_misread and not has_new_modes:
            return []
        settings = self.project.settings
        records = read()
        earlier = self._earlier(records)
        items = self.items_in(records)
        labels = FileLabels(items, settings, self.wordings, earlier, drawn_by_folder(file), self._modes)
        labels.take(records)
        labels.entries = [each._replace(note=self._storable_note(each)) for each in labels.entries]
        labels.rejected = [(row, redact(cause, settings.traces.redact)) for row, cause in labels.rejected]
        # Content seen before, unless a file was changed back to it, is no correction of what came since.
        is_repeat = is_unchanged if last else any(row["sha256"] == sha256 for row in self.seen)
        state = {"file": file, "sha256": sha256, "is_clean": not labels.rejected, "rules": READING_RULES}
        with self.store.transaction():
            news = self._unheard(labels.entries) if is_repeat else self._changed(labels.entries, file)
            if is_repeat and has_new_modes:
                news += self._with_new_modes(labels.entries, file)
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
            if state != last or has_new_modes:
                stamp = {"sequence": self.store.next_sequence(LABEL_FILES), "read_at": now()}
                self.store.append(LABEL_FILES, [state | stamp])
                self.seen.append(state)
        return sorted(labels.rejected)

    @cached_property
    def _modes(self) -> dict[str, list[str]]:
        return dict(
            self.store.column("SELECT (criterion, list(mode ORDER BY mode)) FROM failure_modes GROUP BY criterion")
        )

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

    def _with_new_modes(self, entries: Sequence[Entry], file: str) -> list[Entry]:
        """Return the Fails that were stored without their mode, unless another file has corrected them since."""
        latest = {each.key: each for each in entries}
        stored = self._stored(OF_TRACES, traces=[each.trace_id for each in entries if each.mode])
        without = {
            key for key, row in stored.items() if (row["file"], row["label"], row["mode"]) == (file, "fail", None)
        }
        return [each for key, each in latest.items() if each.mode and key in without]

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
            differs = any(getattr(latest, name) != before[name] for name in ("label", "note", "mode", "drawn"))
            is_later_line = is_log and latest.row > before["row"]
            if differs or is_later_line:
                news.append(latest)
        return news
