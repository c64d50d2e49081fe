"""The `init` command."""

from pathlib import Path
from typing import Annotated

import typer

from judge_pipeline.cli.options import (
    Drawn,
    Encoding,
    Folder,
    Labels,
    Threshold,
    Values,
    Verdicts,
    choose_project,
    parse_values,
)
from judge_pipeline.cli.printing import command, say, shown_path
from judge_pipeline.errors import InputError

Export = Annotated[
    Path | None, typer.Option("--from", metavar="FILE", help="An export of traces to write the settings for.")
]


def init(
    project: Folder = None,
    export: Export = None,
    verdicts: Verdicts = None,
    labels: Labels = None,
    drawn: Drawn = None,
    threshold: Threshold = None,
    values: Values = None,
    encoding: Encoding = "utf-8",
) -> None:
    from judge_pipeline.calibrating.api import checked_columns
    from judge_pipeline.cli.first_export import start_from
    from judge_pipeline.cli.starter_text import settings_text

    chosen = choose_project(project)
    if chosen.settings_file.exists():
        raise InputError(f"{shown_path(chosen.settings_file)} exists. Edit it, or choose a new folder with --project.")
    if export and not export.is_file():
        raise InputError(f"{export} is not a file. Give one file of your export to --from.")
    if (verdicts or labels) and not export:
        raise InputError("--verdict and --label name columns of a file. Give that file to --from.")
    columns = checked_columns(verdicts or [], labels or [], None, threshold, parse_values(values))
    for folder in (chosen.traces, chosen.verdicts, chosen.labels):
        folder.mkdir(parents=True, exist_ok=True)
    chosen.keep_out_of_git(*([export.resolve()] if export else []))
    if export:
        try:
            about_traces = start_from(chosen, export.resolve(), columns, drawn, encoding)
        except InputError:
            chosen.settings_file.unlink(missing_ok=True)
            raise
    else:
        chosen.settings_file.write_text(settings_text(None), encoding="utf-8")
        about_traces = (
            f"Put traces in {shown_path(chosen.traces)}: an export of Langfuse, LangSmith, LiteLLM, MLflow, Phoenix "
            "or OpenTelemetry, or a table with the columns trace_id, timestamp, model, input and output."
        )
    to_write = "the criterion's question and your annotators" if verdicts else "your criteria, judge and annotators"
    say(f"1. Write {to_write} in {shown_path(chosen.settings_file)}.\n2. {about_traces}\n3. {command(chosen, 'run')}")
