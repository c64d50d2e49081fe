"""The `improve` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from judge_pipeline.cli.options import Folder, open_project
from judge_pipeline.cli.printing import command, heading, say, shown_path
from judge_pipeline.cli.trials import chosen_draft
from judge_pipeline.config.judges import Judge
from judge_pipeline.config.loading import load_section
from judge_pipeline.warehouse.store import open_store

if TYPE_CHECKING:
    from judge_pipeline.improving.command import Improvement

STYLES = {"+": "green", "-": "red"}


def improve(
    criterion: Annotated[str | None, typer.Argument(help="Needed only where there are several.")] = None,
    project: Folder = None,
    calls: Annotated[int, typer.Option(min=1, help="The most calls to make.")] = 2000,
    judge: Annotated[Path | None, typer.Option(help="Start from this YAML file, with the keys of `judge`.")] = None,
    challenger: Annotated[str | None, typer.Option(help="Start from one of the criterion's challengers.")] = None,
    writer: Annotated[
        Path | None, typer.Option(help="Such a file for the model that writes guidance; else the judge's own.")
    ] = None,
) -> None:
    from judge_pipeline.improving.challenger import difference
    from judge_pipeline.improving.command import improve_judge

    opened = open_project(project)
    name = criterion or opened.settings.only_criterion()
    start = chosen_draft(opened.settings.criterion(name), judge, challenger)
    writing = load_section(Judge, writer) if writer else None
    say(f"Improving the judge of {name} in at most {calls:,} calls. If it is stopped, the same command goes on.")
    with open_store(opened) as store:
        found = improve_judge(store, opened, name, start, writing, calls)
    n_labels = sum(map(len, found.parts))
    say(f"It took {found.n_rounds} rounds and {found.n_calls:,} calls, on {n_labels} released labels.")
    if found.file is None:
        say(f"Nothing better was found, and nothing has changed. {_finding(found)}", "bold")
        return
    heading("What changes")
    for line in difference(found.before, found.after):
        say(line, STYLES.get(line[0], ""))
    say(f"\n{_finding(found)}", "bold")
    say(f"It is now a challenger: {shown_path(found.file)}")
    say(f"Unseen audits test it, and `status` says when to promote it. Next: {command(opened, 'run')}")


def _finding(found: "Improvement") -> str:
    value, low, high = found.ratio.value, found.ratio.low, found.ratio.high
    if value is None or low is None or high is None:
        return f"In the search, {found.ratio.reason}."
    return (
        f"On {len(found.parts.check)} labels that were kept out of the search, the best change needs {value:.0%} of "
        f"the labels for the same interval (likely {100 * low:.0f}–{high:.0%})."
    )
