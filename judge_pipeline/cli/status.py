"""The `status` command."""

from judge_pipeline.cli.options import Folder, Week, open_project
from judge_pipeline.cli.printing import command, say, shown_path
from judge_pipeline.cli.summary import print_summary
from judge_pipeline.project import input_files
from judge_pipeline.warehouse.publish import read_warehouse


def status(project: Folder = None, week: Week = None) -> None:
    opened = open_project(project)
    if not opened.warehouse.exists():
        first = (
            ""
            if input_files(opened.traces) or opened.settings.traces.sources
            else f"Put trace files in {shown_path(opened.traces)}. "
        )
        say(f"Nothing is published yet. {first}Next: {command(opened, 'run')}")
        return
    with read_warehouse(opened) as warehouse:
        print_summary(warehouse, opened, week)
