"""Commands for the people who label."""

import json
import socket
from datetime import date
from pathlib import Path
from typing import Annotated

import typer

from judge_pipeline.cli.options import Folder, Week, open_project, parse_week
from judge_pipeline.cli.printing import command, print_table, say, shown_path
from judge_pipeline.errors import InputError
from judge_pipeline.files import write_whole
from judge_pipeline.labeling.returns.listing import TASKS
from judge_pipeline.labeling.sheets import label_studio, reassigning
from judge_pipeline.labeling.sheets.reissue import reissue
from judge_pipeline.labeling.sheets.sheet import load_sheet
from judge_pipeline.pages.alignment import write_pack
from judge_pipeline.warehouse.publish import read_warehouse
from judge_pipeline.warehouse.store import open_store

GOLD = """
SELECT trace_id, g.week, criterion, rubric_version, label, score, decided_by, labels, note, split, drawn,
    model, input, output, output_b, reference, context
FROM gold_labels g JOIN traces USING (trace_id) WHERE $criterion IS NULL OR criterion = $criterion ORDER BY ALL
"""


def label(
    project: Folder = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on; 0 takes a free one.")] = 8765,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Beyond this machine, put HTTPS in front.")
    ] = "127.0.0.1",
    new_links: Annotated[bool, typer.Option("--new-links", help="Make every earlier link invalid.")] = False,
) -> None:
    import uvicorn

    from judge_pipeline.pages.server import build_app, links

    opened = open_project(project)
    with read_warehouse(opened) as warehouse:
        waiting = dict(
            warehouse.column("SELECT (annotator, sum(n_items - n_done + n_skipped)) FROM sheets GROUP BY annotator")
        )
    try:
        listener = socket.create_server((host, port))
    except OSError as error:
        raise InputError(f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --port.") from None
    people = links(opened, new_links)
    address = f"http://{socket.gethostname() if host == '0.0.0.0' else host}:{listener.getsockname()[1]}"
    for token, person in people.items():
        work = "resolves disagreements" if person.adjudicates else f"{waiting.get(person.name, 0)} items"
        say(f"{person.name} ({work}): {address}/{token}")
    say(f"Give each person only their own link. Stop with Ctrl-C. To publish the answers: {command(opened, 'run')}")
    uvicorn.Server(uvicorn.Config(build_app(opened, people), log_level="warning")).run([listener])


def align(
    criterion: Annotated[str | None, typer.Argument(help="Else every criterion.")] = None,
    project: Folder = None,
    week: Week = None,
    early: Annotated[bool, typer.Option("--early", help="Also reveal items that someone has yet to label.")] = False,
) -> None:
    opened = open_project(project)
    if criterion:
        opened.settings.criterion(criterion)
    rows: list[tuple[object, ...]] = []
    with read_warehouse(opened) as warehouse:
        for name in [criterion] if criterion else opened.settings.criteria:
            pack = write_pack(warehouse, opened, name, week, early)
            if pack is None:
                rows.append((name, "", "no labels yet"))
            else:
                page, n_items = pack
                rows.append((name, n_items, shown_path(page)))
    print_table(("criterion", "to discuss", "page"), rows)


def relabel(
    criterion: str,
    project: Folder = None,
    week: Week = None,
    shared: Annotated[bool, typer.Option("--shared", help="Only the shared set, to try a wording cheaply.")] = False,
) -> None:
    opened = open_project(project)
    from judge_pipeline.defs.launch import refresh_results

    with open_store(opened) as store:
        week, n_traces = reissue(store, opened, criterion, week, shared)
        is_old = week != store.value("SELECT max(week) FROM trace_sample")
    refresh_results(opened)
    say(f"{n_traces} traces are out for {criterion}, in {shown_path(opened.sheets / str(week))} and on the page.")
    say(f"When they are back: {command(opened, f'run --week {week} --rejudge' if is_old and not shared else 'run')}")


def reassign(
    absent: Annotated[str, typer.Argument(metavar="FROM", help="The annotator who is absent.")],
    stand_in: Annotated[str, typer.Argument(metavar="TO", help="The annotator who takes over.")],
    project: Folder = None,
    week: Annotated[date | None, typer.Option(parser=parse_week, metavar="YYYY-MM-DD", help="Else every week.")] = None,
) -> None:
    opened = open_project(project)
    from judge_pipeline.defs.launch import refresh_results

    with open_store(opened) as store:
        sheets = reassigning.reassign(store, opened, absent, stand_in, week)
    refresh_results(opened)
    for sheet, n_items in sheets.items():
        say(f"{n_items} items are out with {stand_in}, in {shown_path(opened.sheets / sheet)} and on the page.")
    say(f"Nothing more is asked of {absent}. Their anchors, and items that {stand_in} has already, are left out.")


export = typer.Typer(no_args_is_help=True)


@export.command()
def gold(
    project: Folder = None,
    criterion: Annotated[str | None, typer.Option(help="Else every criterion.")] = None,
    all_versions: Annotated[bool, typer.Option("--all-versions", help="Also those of earlier wordings.")] = False,
    out: Annotated[Path | None, typer.Option(help="Else standard output.")] = None,
) -> None:
    """Gold labels as JSONL, with the trace, how each was decided, and each person's label."""
    opened = open_project(project)
    if criterion and criterion not in opened.settings.composites:
        opened.settings.criterion(criterion)
    with read_warehouse(opened) as warehouse:
        rows = warehouse.rows(GOLD, criterion=criterion)
        latest = "SELECT (criterion, arg_max(rubric_version, week)) FROM versions_in_force GROUP BY criterion"
        today = dict(warehouse.column(latest)) | {name: each.version for name, each in opened.settings.rubrics.items()}
    rows = [row for row in rows if all_versions or row["rubric_version"] == today.get(row["criterion"])]
    text = "".join(json.dumps(row | {"labels": json.loads(row["labels"])}, default=str) + "\n" for row in rows)
    if out:
        write_whole(out, text.encode())
        say(f"Wrote {len(rows)} gold labels to {out}.")
    else:
        print(text, end="")


@export.command("label-studio")
def label_studio_tasks(project: Folder = None, week: Week = None) -> None:
    """A week's blind sheets as Label Studio tasks, each with its labelling config."""
    opened = open_project(project)
    with read_warehouse(opened) as warehouse:
        week = week or warehouse.value("SELECT max(week) FROM sheets")
        names = warehouse.column("SELECT sheet FROM sheets WHERE week = $week ORDER BY sheet", week=week)
        if week is None or not names:
            raise InputError("No sheets were issued for that week. See `judge-pipeline status`.")
        folder = opened.sheets / str(week) / TASKS
        for sheet in (load_sheet(warehouse, opened.settings, week, name) for name in names):
            write_whole(folder / f"{sheet.name}.json", json.dumps(label_studio.tasks(sheet), indent=1).encode())
            write_whole(folder / f"{sheet.name}.xml", label_studio.labelling_config(sheet).encode())
    say(f"Wrote tasks and configs for {', '.join(names)} to {shown_path(folder)}.")
    say("Make a Label Studio project for each. Save their JSON exports in labels/.")
