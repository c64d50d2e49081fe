"""The `backup` and `restore` commands."""

from pathlib import Path
from typing import Annotated

import typer

from judge_pipeline.cli.options import Folder, choose_project
from judge_pipeline.cli.printing import command, say
from judge_pipeline.defs.home import dagster_home
from judge_pipeline.errors import InputError
from judge_pipeline.warehouse import backup as archives
from judge_pipeline.warehouse.store import now


def backup(
    file: Annotated[Path | None, typer.Argument(help="Else a dated .tar.gz in the current folder.")] = None,
    project: Folder = None,
) -> None:
    opened = choose_project(project)
    if not opened.settings_file.exists():
        raise InputError(f"{opened.root} has no pipeline.yaml. Give the project's folder with --project.")
    file = file or Path(f"{opened.root.name}-{now():%Y%m%dT%H%M%S}.tar.gz")
    archives.back_up(opened, file)
    say(f"Wrote {file}. Keep it on another machine.")


def restore(file: Path, project: Folder = None) -> None:
    chosen = choose_project(project)
    archives.restore(file, chosen)
    chosen.keep_out_of_git()
    dagster_home(chosen)
    say(f"Restored. Put any traces that are not drawn yet in traces/. Next: {command(chosen, 'run')}")
