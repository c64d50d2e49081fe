"""Read what a row says beside its labels: each criterion's note and failure mode, and the time spent."""

import math
from collections.abc import Collection, Mapping
from functools import cache, cached_property

from judge_pipeline.config.settings import fold
from judge_pipeline.labeling.columns import BESIDE, WHOLE_ITEM, Beside, column_beside
from judge_pipeline.spreadsheets import without_text_mark


@cache
def _own_columns(criteria: tuple[str, ...]) -> dict[tuple[str, Beside], str]:
    return {(name, what): fold(column_beside(name, what, criteria)) for name in criteria for what in BESIDE}


@cache
def _general_columns(criteria: tuple[str, ...]) -> set[str]:
    """A criterion may itself be named `mode`."""
    return {str(what) for what in BESIDE} - {fold(name) for name in criteria}


class Remarks:
    """`criteria` are those that the row could answer."""

    def __init__(self, cells: Mapping[str, str], criteria: Collection[str]) -> None:
        self._cells = cells
        self._criteria = tuple(criteria)

    @property
    def columns(self) -> set[str]:
        """The folded names under which a remark may stand, and so no label."""
        return {*_own_columns(self._criteria).values(), *_general_columns(self._criteria)}

    def own(self, criterion: str, what: Beside) -> str:
        return self._cells.get(_own_columns(self._criteria)[criterion, what], "")

    @cached_property
    def _has_own_notes(self) -> bool:
        return any(self.own(name, "note") for name in self._criteria)

    def mode(self, criterion: str) -> str:
        general = self._cells.get("mode", "") if "mode" in _general_columns(self._criteria) else ""
        return without_text_mark(self.own(criterion, "mode") or general)

    def note(self, criterion: str, label: str) -> str | None:
        """A row's only note is stored with each of its labels, and `human_labels` says which it is about."""
        general = self._cells.get("note", "")
        if not self._has_own_notes:
            return general or None
        own = self.own(criterion, "note")
        if general and (own or label != "pass"):
            return f"{own} {WHOLE_ITEM}{general}".lstrip()
        return own or None

    @property
    def seconds(self) -> float | None:
        try:
            seconds = float(self._cells.get("seconds", ""))
        except ValueError:
            return None
        return seconds if 0 < seconds < math.inf else None
