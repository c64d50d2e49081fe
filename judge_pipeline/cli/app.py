"""Every command, in the order of the help text."""

from collections.abc import Sequence
from importlib import import_module
from typing import NamedTuple

import typer


class Command(NamedTuple):
    # Its module in this package, and its name there.
    code: str
    # It stands here and not in a docstring, so that the commands can be listed without loading them.
    purpose: str


COMMANDS = {
    "calibrate": Command(
        "calibrating.calibrate",
        "Correct a judge's pass rate on one table, with no project. Without labels, write a blind sheet for them.",
    ),
    "demo": Command("demonstration.demo", "Run eight simulated weeks, and print the estimates beside the known truth."),
    "init": Command(
        "starting.init",
        "Write a commented project folder. With --from, it takes the options of `calibrate` that describe the file.",
    ),
    "run": Command("running.run", "Run a week, take in new labels, and publish."),
    "status": Command("status.status", "Show what is published, what is waiting and on whom, and what to do next."),
    "sql": Command("query.sql", "Query the published warehouse, read-only."),
    "ui": Command("running.ui", "Start the Dagster UI, with the weekly schedule and the label sensor."),
    "label": Command(
        "people.label", "Serve the labelling page, with a private link for each annotator and the adjudicator."
    ),
    "align": Command("people.align", "Write the alignment pack: the disagreements, with everyone's labels and notes."),
    "relabel": Command(
        "people.relabel",
        "Issue a week's items again for one criterion, under today's wording. Earlier labels are kept.",
    ),
    "reassign": Command(
        "people.reassign", "Give an absent annotator's open items to another, on a new sheet under that person's name."
    ),
    "failures": Command(
        "failure_modes.failures",
        "Group the notes on Fails that have no failure mode, and suggest modes to paste into pipeline.yaml.",
    ),
    "plan": Command("plan.plan", "Say how many labels, and where, would reach a width or settle a comparison."),
    "gate": Command(
        "gate.gate",
        "For CI: exit 0 only if the lower bound reaches each target or --min, or --candidate is non_inferior.",
    ),
    "confirm": Command(
        "running.confirm",
        "Say that an incomplete week really had no more traffic, as on a holiday or after a model was retired.",
    ),
    "report": Command(
        "running.report", "Write a week's report, one HTML file that opens offline. Every run does this too."
    ),
    "backup": Command(
        "backups.backup",
        "Write the settings, labels, sheets and every paid verdict to one file. It waits for a run to finish.",
    ),
    "restore": Command("backups.restore", "Unpack a backup into a new project folder."),
    "erase": Command(
        "erasing.erase",
        "Remove some traces' text from everything that the project keeps. Labels, verdicts and numbers stay.",
    ),
    "try": Command(
        "trials.try_judge",
        "Run a draft judge on released labels, beside the one in force. By default the draft is that in pipeline.yaml.",
    ),
    "improve": Command(
        "improvement.improve",
        "Write a better judge from the released labels and people's notes, and enter it as a challenger.",
    ),
    "export": Command("people.export", "Write labels or tasks for other tools."),
}


def build_app(words: Sequence[str]) -> typer.Typer:
    """Load only the command that these words ask for, since the libraries of all of them take over a second."""
    asked = next((word for word in words if not word.startswith("-")), None)
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, callback=_about)
    for name, (code, purpose) in COMMANDS.items():
        module, member = code.split(".")
        command = getattr(import_module(f"{__package__}.{module}"), member) if name == asked else _only_listed
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, help=purpose)
        else:
            app.command(name, help=purpose)(command)
    return app


def _about() -> None:
    """Recalibrate LLM judges every week, and publish corrected pass rates with honest intervals."""


def _only_listed() -> None:
    """Stands for a command that was not asked for, in the help text and in the advice on a misspelt name."""
    raise AssertionError("This command was not loaded.")
