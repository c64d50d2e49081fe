"""Turn a file's rows into labels: rows of a returned sheet, or one imported label a row."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from judge_pipeline.config.failure_modes import find_mode
from judge_pipeline.config.rubrics import Rubric
from judge_pipeline.config.settings import SHEET_COLUMNS, Settings, fold
from judge_pipeline.criteria.pairwise import OTHER_WAY_ROUND
from judge_pipeline.criteria.pass_fail import LABEL_WORDS
from judge_pipeline.ingest.errors import UnreadableFileError
from judge_pipeline.labeling.returns.records import Record
from judge_pipeline.labeling.returns.remarks import Remarks
from judge_pipeline.spreadsheets import without_text_mark

IMPORT_COLUMNS = ("trace_id", "criterion", "annotator", "label")
ROLES = ("annotator", "adjudicator")
DRAWS = ("hand_picked", "random", "by_label")
# What a cell may hold under any kind of criterion: a word, a score or a side.
ANY_ANSWER = (*LABEL_WORDS, "2", "3", "4", "5", "6", "7", "8", "a", "b")


class IssuedItem(NamedTuple):
    trace_id: str
    annotator: str
    rubrics: Mapping[str, Rubric]
    swapped: bool = False
    sheet: str = ""
    position: int = 0


class EarlierLabel(NamedTuple):
    rubric_version: str
    label: str


class Entry(NamedTuple):
    item_id: str | None
    trace_id: str
    criterion: str
    annotator: str
    role: str
    rubric_version: str
    label: str
    drawn: str | None
    row: int
    score: float | None
    note: str | None = None
    mode: str | None = None
    seconds: float | None = None

    @property
    def key(self) -> tuple[str | None, ...]:
        return self[:6]


class BadRow(Exception):
    """The message gives the cause and the remedy."""


@dataclass
class FileLabels:
    """A file's labels, and its rows that could not be used. One bad cell costs no other label."""

    items: Mapping[str, IssuedItem]
    settings: Settings
    wordings: Mapping[tuple[str, str], Rubric]
    # By trace, criterion and annotator; with None for the annotator, anyone's.
    earlier: Mapping[tuple[str, str, str | None], EarlierLabel]
    # For rows that do not say.
    drawn: str | None = None
    # By criterion, every failure mode that it has listed.
    modes: Mapping[str, Sequence[str]] = field(default_factory=dict)
    entries: list[Entry] = field(default_factory=list)
    rejected: list[tuple[int, str]] = field(default_factory=list)

    def take(self, records: Sequence[Record]) -> None:
        self.rejected += [(record.row, record.fault) for record in records if record.fault]
        records = [record for record in records if not record.fault]
        columns = {name for record in records for name in record.cells}
        missing = set(IMPORT_COLUMNS) - columns
        if records and "item_id" not in columns and missing:
            raise UnreadableFileError(
                f"it lacks {', '.join(sorted(missing))}. Imported labels need the columns {', '.join(IMPORT_COLUMNS)}."
            )
        if {"criterion", "label"} <= columns:
            for record in records:
                criterion = record.cells.get("criterion", "")
                # In a tool's export, a mode or a note is an answer like any other.
                if fold(criterion) not in self._remarks(record).columns:
                    self._take_label(record, criterion, record.cells.get("label", ""))
        else:
            for record in records:
                for criterion, value in self._sheet_cells(record):
                    self._take_label(record, criterion, value)
                self._reject_modes_without_labels(record)
            self._reject_contradictions()

    def _criteria_of(self, record: Record) -> Collection[str]:
        item = self.items.get(record.item_id)
        return item.rubrics if item else self.settings.criteria

    def _remarks(self, record: Record) -> Remarks:
        return Remarks(record.cells, self._criteria_of(record))

    def _sheet_cells(self, record: Record) -> Iterator[tuple[str, str]]:
        asked = [fold(name) for name in self._criteria_of(record)]
        if not any(name in record.cells for name in asked):
            raise UnreadableFileError(f"it has no column for {' or '.join(asked)}. Keep the sheet's header row.")
        # People add columns of their own. One that holds labels is more likely a misspelt criterion, above all
        # where a criterion's column is gone.
        has_all_columns = all(name in record.cells for name in asked)
        words = ("pass", "fail") if has_all_columns else ANY_ANSWER
        ours = SHEET_COLUMNS | self._remarks(record).columns
        for column, value in record.cells.items():
            if column in asked or (column not in ours and value.casefold() in words):
                yield column, value

    def _take_label(self, record: Record, criterion: str, value: str) -> None:
        if value:
            try:
                entry = self._entry(record, criterion, value)
            except BadRow as error:
                self.rejected.append((record.row, str(error)))
            else:
                remarks = self._remarks(record)
                note = remarks.note(entry.criterion, entry.label)
                mode = self._mode(entry, remarks.mode(entry.criterion))
                self.entries.append(entry._replace(note=note, mode=mode, seconds=remarks.seconds))

    def _mode(self, entry: Entry, written: str) -> str | None:
        """Only a listed name is stored, so a mode holds nobody's words and outlasts erasure."""
        if not written or entry.label != "fail":
            return None
        mode = find_mode(written, self.modes.get(entry.criterion, ()))
        criterion = self.settings.criteria.get(entry.criterion)
        if mode is None and criterion and criterion.failure_modes:
            cause = (
                f"'{written[:40]}' is not a failure mode of {entry.criterion}, so the Fail counts without one. "
                f"List it in pipeline.yaml, or write one of: {', '.join(criterion.failure_modes)}"
            )
            self.rejected.append((entry.row, cause))
        return mode

    def _reject_modes_without_labels(self, record: Record) -> None:
        for name in self._criteria_of(record):
            if name in self.modes and self._remarks(record).own(name, "mode") and not record.cells.get(fold(name)):
                self.rejected.append((record.row, f"it has a failure mode, and no label for {name}. Write Fail there"))

    def _entry(self, record: Record, criterion: str, value: str) -> Entry:
        cells = record.cells
        if record.item_id in self.items:
            return self._from_sheet(record, record.item_id, criterion, value)
        if "trace_id" not in cells:
            raise BadRow(f"item '{cells.get('item_id', '')}' is on no sheet of this project. Restore its item_id")
        return self._imported(record, _named(criterion, self.settings.rubrics), value)

    def _from_sheet(self, record: Record, item_id: str, criterion: str, value: str) -> Entry:
        item = self.items[item_id]
        name = _named(criterion, item.rubrics)
        rubric = item.rubrics[name]
        label = _label(name, rubric, value)
        if item.swapped:
            label = OTHER_WAY_ROUND.get(label, label)
        return Entry(
            item_id=item_id,
            trace_id=item.trace_id,
            criterion=name,
            annotator=item.annotator,
            role="annotator",
            rubric_version=rubric.version,
            label=label,
            drawn=None,
            row=record.row,
            score=rubric.score_of(label),
        )

    def _imported(self, record: Record, name: str, value: str) -> Entry:
        cells = record.cells
        if missing := [column for column in ("trace_id", "annotator") if not cells.get(column)]:
            raise BadRow(f"its {missing[0]} is empty. Fill it in")
        known = {fold(each): each for each in self.settings.annotators}
        trace_id = without_text_mark(cells["trace_id"])
        annotator = known.get(fold(cells["annotator"]), cells["annotator"])
        role = _choice(cells, "role", ROLES) or "annotator"
        rubric = self._wording(name, cells.get("rubric_version", ""))
        label = _label(name, rubric, value)
        earlier = self.earlier.get((trace_id, name, annotator if role == "annotator" else None))
        if earlier and earlier.rubric_version != rubric.version and not cells.get("rubric_version"):
            # An export that is made again still holds the old labels, and they must not pass for new ones.
            if role == "annotator" and label != earlier.label:
                raise BadRow(
                    f"{annotator} labelled this trace under another wording of {name}. Add a rubric_version column, "
                    f"with v{earlier.rubric_version} for a correction or v{rubric.version} for a new label"
                )
            rubric = self.wordings[name, earlier.rubric_version]
        return Entry(
            item_id=None,
            trace_id=trace_id,
            criterion=name,
            annotator=annotator,
            role=role,
            rubric_version=rubric.version,
            label=label,
            drawn=_choice(cells, "drawn", DRAWS) or self.drawn,
            row=record.row,
            score=rubric.score_of(label),
        )

    def _wording(self, name: str, version: str) -> Rubric:
        # The "v" keeps a spreadsheet from reading a version as a number.
        rubric = self.wordings.get((name, version.removeprefix("v"))) if version else self.settings.rubrics[name]
        if rubric is None:
            raise BadRow(f"'{version}' is not a rubric_version of {name}. See the table rubric_versions")
        return rubric

    def _reject_contradictions(self) -> None:
        """A sheet may be sorted, so of two rows for one item neither is the later."""
        first_by_key: dict[object, Entry] = {}
        clashing = set()
        for each in self.entries:
            first = first_by_key.setdefault(each.key, each)
            if first.label != each.label:
                clashing.add(each.key)
                cause = f"item {each.item_id} has another {each.criterion} label in row {first.row}. Remove one"
                self.rejected.append((each.row, cause))
        self.entries = [each for each in self.entries if each.key not in clashing]


def _named(criterion: str, rubrics: Mapping[str, Rubric]) -> str:
    for name in rubrics:
        if fold(name) == fold(criterion):
            return name
    raise BadRow(f"'{criterion}' is not a criterion here. Use one of: {', '.join(rubrics)}")


def _label(name: str, rubric: Rubric, value: str) -> str:
    if (label := rubric.read_label(value)) is None:
        raise BadRow(f"'{value[:40]}' is not a label for {name}. Write {', '.join(rubric.choices)} or unsure")
    return label


def _choice(cells: Mapping[str, str], column: str, choices: Sequence[str]) -> str | None:
    value = fold(cells.get(column, ""))
    if value and value not in choices:
        raise BadRow(f"'{cells[column]}' is not a value for {column}. Use one of: {', '.join(choices)}")
    return value or None
