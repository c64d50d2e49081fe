"""The `failures` command. All that it prints is YAML, with whatever is not a mode as a comment."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import yaml

from judge_pipeline.cli.options import Criterion, Folder, open_project
from judge_pipeline.cli.printing import say
from judge_pipeline.config.failure_modes import find_mode
from judge_pipeline.errors import InputError
from judge_pipeline.labeling.loose_notes import loose_notes
from judge_pipeline.warehouse.store import open_store

if TYPE_CHECKING:
    from judge_pipeline.analysis.people.note_groups import NoteGroup

# Grouping compares every note with every other.
MOST_NOTES = 2000
MOST_SUGGESTED = 9
NOTES_QUOTED = 2
NAME_CHARACTERS, QUOTE_CHARACTERS = 40, 100
# That of a criterion's keys in the pipeline.yaml that `init` writes.
INDENT = "    "


def failures(project: Folder = None, criterion: Criterion = None) -> None:
    opened = open_project(project)
    settings = opened.settings
    names = settings.pass_fail_criteria
    if not names or (criterion and criterion not in names):
        raise InputError(
            f"Failure modes need a pass/fail criterion that people label: {', '.join(names) or 'none is'}."
        )
    modes = {name: settings.criteria[name].failure_modes for name in ([criterion] if criterion else names)}
    with open_store(opened) as store:
        notes = {name: loose_notes(store, name, listed) for name, listed in modes.items()}
    for name, listed in modes.items():
        _print_criterion(name, listed, notes[name])
    say("# Notes on anchors, and on items that are still out for labelling, are left out.")


def _print_criterion(name: str, listed: Mapping[str, str], notes: Sequence[str]) -> None:
    if not notes:
        say(f"# {name}: no Fail without a mode has a note to show. Ask annotators to say why an answer fails.\n")
        return
    from judge_pipeline.analysis.people.note_groups import group_notes

    groups = group_notes(notes[:MOST_NOTES], listed)
    read = f" The latest {MOST_NOTES:,} were read." if len(notes) > MOST_NOTES else ""
    n_grouped = sum(len(group.notes) for group in groups)
    say(f"# {name}: notes on Fails without a mode: {len(notes):,}.{read} In groups of like notes: {n_grouped:,}.")
    for group in groups:
        if group.resembles:
            say(f"# {len(group.notes)} read like the mode '{group.resembles}', such as: {_quoted(group.notes[0])}")
    new = [group for group in groups if not group.resembles]
    if new:
        say(f"# Reword these, and paste them under criteria.{name}" + (" in place of its modes." if listed else "."))
        say(textwrap.indent("\n".join(_block(listed, new[:MOST_SUGGESTED])), INDENT))
    else:
        say("# There is no new mode to suggest.")
    if new[MOST_SUGGESTED:]:
        say(f"# Smaller groups that are not shown: {len(new) - MOST_SUGGESTED}.")
    say()


def _block(listed: Mapping[str, str], groups: Sequence["NoteGroup"]) -> list[str]:
    lines = [_entry(name, description) for name, description in listed.items()]
    taken = list(listed)
    for group in groups:
        name = _quoted(group.name, NAME_CHARACTERS)
        if find_mode(name, taken):
            name += f" {len(taken) + 1}"
        taken.append(name)
        typical, *others = dict.fromkeys(map(_quoted, group.notes))
        lines.append(f"{_entry(name, typical)}  # {len(group.notes)} notes")
        lines += [f"  # {note}" for note in others[:NOTES_QUOTED]]
    return ["failure_modes:", *(textwrap.indent(line, "  ") for line in lines)]


def _entry(name: str, description: str) -> str:
    return yaml.safe_dump({name: description}, allow_unicode=True, width=math.inf).rstrip()


def _quoted(note: str, most: int = QUOTE_CHARACTERS) -> str:
    """YAML refuses characters that cannot be printed, even in a comment."""
    printable = "".join(filter(str.isprintable, note))
    return printable if len(printable) <= most else f"{printable[: most - 1]}…"
