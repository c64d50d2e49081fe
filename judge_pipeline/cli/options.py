"""Options that several commands take."""

import os
from datetime import date
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from judge_pipeline.errors import InputError
from judge_pipeline.project import PROJECT_VARIABLE, Project
from judge_pipeline.warehouse.store import open_store


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


def parse_values(given: list[str] | None) -> dict[str, str]:
    values = {}
    for each in given or ():
        written, sign, meant = each.rpartition("=")
        if not sign:
            raise InputError(f"'{each}' does not say what it means. Write it as in --value correct=pass.")
        values[written] = meant
    return values


def parse_week(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise InputError(f"'{text}' is not a week. Give its Monday as YYYY-MM-DD.") from None


Folder = Annotated[
    Path | None,
    typer.Option("--project", metavar="DIR", help=f"The project folder; else ${PROJECT_VARIABLE}, else ./data."),
]
Week = Annotated[
    date | None, typer.Option(parser=parse_week, metavar="YYYY-MM-DD", help="The week's Monday; else the latest.")
]
Criterion = Annotated[str | None, typer.Option(help="Else every criterion.")]
Name = Annotated[str, typer.Option(help="A model, tier or policy; else all traffic.")]
Candidate = Annotated[str | None, typer.Option(help="The candidate policy, model or tier of a comparison.")]
Verdicts = Annotated[
    list[str] | None, typer.Option("--verdict", metavar="COLUMN", help="The judge's verdicts. Repeat it to compare.")
]
Labels = Annotated[
    list[str] | None, typer.Option("--label", metavar="COLUMN", help="People's labels. Repeat it for each person.")
]
Drawn = Annotated[
    str | None, typer.Option(metavar="HOW", help="How the labelled rows were chosen: random, by_verdict or by_label.")
]
Threshold = Annotated[float | None, typer.Option(help="Where verdicts are numbers, the least that passes.")]
Values = Annotated[
    list[str] | None,
    typer.Option("--value", metavar="WORD=MEANING", help="One of the table's own words, as in correct=pass."),
]
Encoding = Annotated[str, typer.Option(metavar="NAME", help="That of a CSV file.")]


def choose_project(folder: Path | None) -> Project:
    """Child processes and the project's own plug-ins find the project through the environment."""
    project = Project.locate(folder)
    os.environ[PROJECT_VARIABLE] = str(project.root)
    return project


def open_project(folder: Path | None) -> Project:
    """Fails at once on bad settings or a missing database, before anything is created.

    A new pattern is applied here, so that no command shows what it matches.
    """
    from judge_pipeline.privacy.progress import has_new_patterns

    project = choose_project(folder)
    _ = project.settings
    project.require_state()
    if has_new_patterns(project):
        from judge_pipeline.privacy.scrubbing import scrub

        with open_store(project) as store:
            scrub(store, project)
    return project
