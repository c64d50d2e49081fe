"""Commands for building and affording a judge."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path
from textwrap import shorten
from typing import Annotated

import typer

from judge_pipeline.cli.options import Folder, open_project
from judge_pipeline.cli.printing import heading, print_table, say
from judge_pipeline.cli.summary import unpriced_note
from judge_pipeline.config.judges import Judge
from judge_pipeline.config.loading import load_section
from judge_pipeline.errors import InputError
from judge_pipeline.formatting import dollars, percent, percent_range
from judge_pipeline.project import Project
from judge_pipeline.stats.estimate import proportion
from judge_pipeline.warehouse.store import Row, open_store

SHOWN_CHARACTERS = 400


def try_judge(
    criterion: Annotated[str | None, typer.Argument(help="Needed only where there are several.")] = None,
    project: Folder = None,
    judge: Annotated[Path | None, typer.Option(help="A YAML file with the keys of `judge`.")] = None,
    challenger: Annotated[str | None, typer.Option(help="One of the criterion's challengers.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="The most dev items to judge.")] = 200,
    show: Annotated[int, typer.Option(min=0, help="The most errors of each kind to list.")] = 10,
) -> None:
    """Run a draft judge on the dev split, beside the one in force. By default the draft is that in pipeline.yaml."""
    from judge_pipeline.judging import trial

    opened = open_project(project)
    name = criterion or opened.settings.only_criterion()
    draft = opened.settings.criterion(name)
    if challenger and (judge or challenger not in draft.challengers):
        raise InputError(f"Give --judge, or --challenger with one of: {', '.join(draft.challengers) or '(none)'}.")
    if chosen := (load_section(Judge, judge) if judge else draft.challengers.get(challenger or "")):
        draft = draft.model_copy(update={"judge": chosen})
    with open_store(opened) as store:
        trials, warnings = trial.try_judge(store, opened, name, draft, limit)
    heading(f"{name} on the dev split")
    print_table(
        ("judge", "name", "version", "TPR", "TNR", "unscored"),
        (
            (
                *each[:3],
                *(_share_right(each.results, label, opened.settings.confidence) for label in ("pass", "fail")),
                sum(row["verdict"] == "unscored" for row in each.results),
            )
            for each in trials
        ),
    )
    say("Dev items are harder than traffic, and a prompt gets fitted to them. A challenger is measured on the audit.")
    for title, verdict in (("False passes", "pass"), ("False fails", "fail"), ("Unscored", "unscored")):
        wrong = [row for row in trials[0].results if row["verdict"] == verdict != row["label"]]
        _list_errors(f"{title} of the draft: {len(wrong)}", wrong[:show])
    for warning in warnings:
        say(warning, "yellow")


def _share_right(results: Sequence[Row], label: str, confidence: float) -> str:
    scored = [row["verdict"] == label for row in results if row["label"] == label and row["verdict"] != "unscored"]
    share = proportion(sum(scored), len(scored), confidence)
    return f"{percent(share.value)} of {len(scored)} ({percent_range(share.low, share.high)})"


def _list_errors(title: str, rows: Sequence[Row]) -> None:
    heading(title)
    for row in rows:
        say(row["trace_id"], "bold")
        parts = {name: row[name] for name in ("input", "output", "reference")}
        for name, text in (parts | {"judge": row["reasoning"] or row["reason"], "human": row["note"]}).items():
            if text:
                say(f"  {name}: {shorten(text, SHOWN_CHARACTERS) if ' ' in text[:80] else text[:SHOWN_CHARACTERS]}")


def print_dry_run(project: Project, week: date | None, backfill: bool, rejudge: bool) -> None:
    from judge_pipeline.defs.dry_run import quote_run
    from judge_pipeline.defs.launch import weeks_to_run

    with open_store(project) as store:
        weeks = weeks_to_run(store, project, week, backfill, rejudge)
        quotes, obstacles = quote_run(store, project, weeks, rejudge)
    heading(f"Dry run for {', '.join(map(str, weeks)) or 'no week'}: nothing is drawn, asked or published")
    if quotes:
        print_table(
            ("criterion", "model", "calls", "tokens in", "tokens out", "estimated cost"),
            ((*each[:2], *(f"{n:,}" for n in each[2:5]), dollars(each.cost_usd)) for each in quotes),
        )
    costs, limits = [each.cost_usd for each in quotes], project.settings.judging
    known = sum(filter(None, costs))
    total = dollars(known) if None not in costs else f"unknown (at least {dollars(known)})" if known else "unknown"
    say(f"Calls: {sum(each.calls for each in quotes):,}. Estimated cost: {total}.")
    say(f"Each week stops at {dollars(limits.budget_usd)} or {limits.max_calls:,} calls.")
    if None in costs:
        say(unpriced_note(project, [each.model for each in quotes if each.cost_usd is None]))
    for obstacle in obstacles:
        say(obstacle, "yellow")
