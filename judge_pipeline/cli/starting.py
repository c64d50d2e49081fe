"""The `init` command."""

import json
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from judge_pipeline.cli.options import Folder, choose_project
from judge_pipeline.cli.printing import command, heading, say, shown_path
from judge_pipeline.errors import InputError
from judge_pipeline.project import Project

TRACES_SHOWN = 3
CHARACTERS_SHOWN = 400

Export = Annotated[
    Path | None, typer.Option("--from", metavar="FILE", help="An export of traces to write the settings for.")
]


def init(project: Folder = None, export: Export = None) -> None:
    """Write a commented project folder."""
    chosen = choose_project(project)
    if chosen.settings_file.exists():
        raise InputError(f"{shown_path(chosen.settings_file)} exists. Edit it, or choose a new folder with --project.")
    if export and not export.is_file():
        raise InputError(f"{export} is not a file. Give one file of your export to --from.")
    for folder in (chosen.traces, chosen.verdicts, chosen.labels):
        folder.mkdir(parents=True, exist_ok=True)
    chosen.keep_out_of_git(*([export.resolve()] if export else []))
    if export:
        try:
            about_traces = _start_from(chosen, export.resolve())
        except InputError:
            chosen.settings_file.unlink()
            raise
    else:
        _write_settings(chosen, [])
        about_traces = (
            f"Put traces in {shown_path(chosen.traces)}: an export of Langfuse, LiteLLM, OpenTelemetry or Phoenix, "
            "or Parquet, CSV or JSONL with the columns trace_id, timestamp, model, input and output."
        )
    say(
        f"1. Write your criteria, judge and annotators in {shown_path(chosen.settings_file)}.\n"
        f"2. {about_traces}\n3. {command(chosen, 'run')}"
    )


def _write_settings(project: Project, lines: list[str]) -> None:
    starter = files(__package__).joinpath("starter.yaml").read_text(encoding="utf-8")
    if lines:
        # The example's other lines stay, as comments inside the section.
        starter = starter.replace("# traces:\n#   sources: [/exports/*.jsonl]\n", "\n".join(["traces:", *lines, ""]))
    project.settings_file.write_text(starter, encoding="utf-8")


def _start_from(project: Project, export: Path) -> str:
    """Write the settings and show the first traces. Returns what is left to do about them."""
    from judge_pipeline.ingest.errors import UnreadableFileError
    from judge_pipeline.traces.files.proposal import FILL_IN, MissingColumnsError

    name = project.name_of(export)
    lines = ["  sources:", f"    - path: {json.dumps(name, ensure_ascii=False)}   # or a glob, or a folder"]
    _write_settings(project, lines)
    try:
        try:
            _show_traces(project, name)
            return f"Put later exports in {shown_path(project.traces)}, or widen the path under `traces.sources`."
        except MissingColumnsError as error:
            lines.append("      columns:   # SQL over the file's columns. Proposed from their names: check each")
            lines += [f"        {column}: {expression}" for column, expression in error.proposal.items()]
            _write_settings(project, lines)
            if FILL_IN in error.proposal.values():
                say(error.describe(shown_path(export)) + "\n")
                return f"Replace each {FILL_IN} under `traces.sources` there."
            _show_traces(project, name)
            return "Check the proposed `columns` under `traces.sources` there."
    except UnreadableFileError as error:
        raise InputError(error.describe(shown_path(export))) from None


def _show_traces(project: Project, name: str) -> None:
    from judge_pipeline.traces.files.preview import preview
    from judge_pipeline.traces.files.sources import list_sources

    # A project keeps the settings that it first loaded.
    project = Project(project.root)
    format_name, traces, counts = preview(project, list_sources(project)[name], TRACES_SHOWN)
    if counts["n_bad"] == counts["n_rows"]:
        raise InputError(f"{name}, {counts['cause']}.")
    n_good = counts["n_rows"] - counts["n_bad"] - counts["n_failed"]
    say(f"Read as {format_name or 'a table'}. Traces: {n_good:,}. Failed calls: {counts['n_failed']:,}.")
    if counts["n_bad"]:
        say(f"Bad rows: {counts['n_bad']:,}. The first is {counts['cause']}.")
    for trace in traces:
        heading(f"{trace['trace_id']}  {trace['timestamp']:%Y-%m-%d %H:%M:%S} UTC  {trace['model']}")
        cost = "unknown" if trace["cost_usd"] is None else f"${trace['cost_usd']:.6f}"
        latency = "unknown" if trace["latency_ms"] is None else f"{trace['latency_ms']:,.0f} ms"
        say(f"cost {cost}, latency {latency}, policy {trace['policy']}, category {trace['category']}")
        for column in ("input", "output"):
            say(f"{column}: {_shortened(trace[column])}")
    say()


def _shortened(text: str) -> str:
    half = CHARACTERS_SHOWN // 2
    return text if len(text) <= CHARACTERS_SHOWN else f"{text[:half]} […] {text[-half:]}"
