"""One person's cards on the labelling page, and the rule for changing an answer."""

import threading
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, Field

from judge_pipeline.labeling.returns.inbox import page_lock
from judge_pipeline.pages.queues import Card, adjudicators_cards, annotators_cards
from judge_pipeline.project import Project
from judge_pipeline.warehouse.publish import read_warehouse

LONGEST_NOTE = 10_000


class Person(NamedTuple):
    name: str
    adjudicates: bool


class Change(BaseModel):
    """Only what the person changed, with what the page showed them in its place."""

    key: str
    answers: dict[str, str] = Field(default_factory=dict)
    answers_before: dict[str, str] = Field(default_factory=dict)
    note: str | None = Field(None, max_length=LONGEST_NOTE)
    note_before: str = ""


class NoSuchItem(Exception):
    """The item is not this person's, or is erased."""


class NoSuchAnswer(Exception):
    """The item has no such criterion or label."""


class Desk:
    def __init__(self, project: Project, person: Person) -> None:
        self._project = project
        self._person = person
        self._cards: dict[str, Card] = {}
        self._snapshot: Path | None = None
        self._one_at_a_time = threading.Lock()

    def open_cards(self) -> list[dict[str, Any]]:
        with self._one_at_a_time:
            return [card.shown() for card in self._load()]

    def take(self, change: Change) -> tuple[dict[str, Any], bool]:
        """Return the card as it is now, and whether the change was stale: made without seeing a newer answer."""
        with self._one_at_a_time:
            card = self._card(change.key)
            if any(
                name not in card.rubrics or card.rubrics[name].read_label(label) != label
                for name, label in change.answers.items()
            ):
                raise NoSuchAnswer
            # A change that is sent again finds its own answer there.
            is_stale = any(
                card.answers.get(name) not in (None, label, change.answers_before.get(name))
                for name, label in change.answers.items()
            )
            answers = card.answers if is_stale else card.answers | change.answers
            note = _merged_note(card.note, change)
            if (answers, note) != (card.answers, card.note):
                with page_lock(self._project):
                    card.save(answers, note)
            return {"answers": card.answers, "note": card.note}, is_stale

    def _card(self, key: str) -> Card:
        # A run may have taken in a newer answer from a sheet, or erased the item.
        if key not in self._cards or self._snapshot != self._project.warehouse.resolve():
            self._load(key)
        if key not in self._cards:
            raise NoSuchItem
        return self._cards[key]

    def _load(self, key: str | None = None) -> list[Card]:
        snapshot = self._project.warehouse.resolve()
        name = self._person.name
        with read_warehouse(self._project) as warehouse:
            if self._person.adjudicates:
                cards = adjudicators_cards(warehouse, self._project, name)
            else:
                cards = annotators_cards(warehouse, self._project, name, key)
        kept = self._cards if snapshot == self._snapshot else {}
        self._cards = kept | {card.key: card for card in cards}
        self._snapshot = snapshot
        return cards


def _merged_note(note: str, change: Change) -> str:
    """Where another tab has written a note meanwhile, both are kept."""
    if change.note is None:
        return note
    if note in ("", change.note_before):
        return change.note
    return note if change.note in note else f"{note}\n{change.note}"[:LONGEST_NOTE]
