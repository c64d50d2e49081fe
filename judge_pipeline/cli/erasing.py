"""The `erase` command."""

from typing import Annotated

import typer

from judge_pipeline.cli.options import Folder, open_project
from judge_pipeline.cli.printing import heading, say, shown_path
from judge_pipeline.errors import InputError
from judge_pipeline.project import Project
from judge_pipeline.warehouse.store import open_store

Condition = Annotated[
    str, typer.Option("--where", metavar="SQL", help="A condition on a trace's columns, your own included.")
]


def erase(
    condition: Condition,
    project: Folder = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
) -> None:
    opened = open_project(project)
    from judge_pipeline.privacy.erasing import mark_as_erased
    from judge_pipeline.privacy.matching import find_matches
    from judge_pipeline.privacy.scrubbing import scrub

    if not opened.database.exists():
        raise InputError("Nothing is stored yet, so there is nothing to erase. Remove the traces from your exports.")
    with open_store(opened) as store:
        # An erasure that was cut short is finished first.
        unreached = scrub(store, opened)
        matches = find_matches(store, opened, condition)
    say(f"{len(matches.stored):,} stored traces match.")
    if matches.only_exported:
        say(f"{len(matches.only_exported):,} more match in the exports. Their text will never be stored.")
    if chosen := matches.stored | matches.only_exported:
        if not yes and not typer.confirm("Erase their text, extra columns, judge replies and notes for good?"):
            say("Nothing was erased.")
            raise typer.Exit(1)
        with open_store(opened) as store:
            mark_as_erased(store, opened.settings, chosen)
            unreached = scrub(store, opened)
        say("They are erased, and will not be read in again.")
    for problem in matches.unsearched:
        say(f"Not every source could be searched, so run this command again later. {problem}", "red")
    _print_out_of_reach(opened, unreached)
    raise typer.Exit(1 if unreached or matches.unsearched else 0)


def _print_out_of_reach(project: Project, unreached: list[str]) -> None:
    sources = [source.name for source in project.settings.traces.sources]
    exports = [shown_path(project.traces), shown_path(project.verdicts), *sources, *project.settings.imported_paths]
    heading("Out of reach: clean these yourself")
    for file in unreached:
        say(f"- {file}, which could not be read", "red")
    say(f"- Your own exports: {', '.join(exports)}")
    say("- Backups. Make a new one, and delete the older ones")
    say("- Copies outside the project: sheets that people took, exported gold labels, and your judge's provider")
