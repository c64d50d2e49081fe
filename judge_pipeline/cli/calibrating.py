"""The `calibrate` command."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from judge_pipeline.cli.options import Drawn, Encoding, Format, Labels, Threshold, Values, Verdicts, parse_values
from judge_pipeline.cli.printing import print_table, say
from judge_pipeline.errors import InputError
from judge_pipeline.formatting import listed
from judge_pipeline.spreadsheets import csv_text

if TYPE_CHECKING:
    from judge_pipeline.calibrating.result import CalibrationResult
    from judge_pipeline.calibrating.sheets import Sheet

USUAL_SHEET = 100


def calibrate(
    file: Annotated[Path, typer.Argument(help="A table with a row for each answer: CSV, xlsx, Parquet or JSON.")],
    verdicts: Verdicts,
    labels: Labels = None,
    drawn: Drawn = None,
    by: Annotated[str | None, typer.Option(metavar="COLUMN", help="Add a row for each of its groups.")] = None,
    threshold: Threshold = None,
    values: Values = None,
    show: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="What a blind sheet shows; else the usual texts.")
    ] = None,
    size: Annotated[
        int | None, typer.Option(min=1, help=f"The rows to have on blind sheets in all; at first {USUAL_SHEET}.")
    ] = None,
    confidence: Annotated[float, typer.Option(help="The level of the intervals.")] = 0.95,
    encoding: Encoding = "utf-8",
    output: Annotated[Format, typer.Option("--format")] = Format.table,
) -> None:
    from judge_pipeline.calibrating import sheets as blind
    from judge_pipeline.calibrating.answers import count_answers
    from judge_pipeline.calibrating.api import check_settings, checked_columns, checked_draw
    from judge_pipeline.calibrating.summary import summarize
    from judge_pipeline.calibrating.tables import open_table

    columns = checked_columns(verdicts or [], labels or [], by, threshold, parse_values(values))
    check_settings(confidence, encoding)
    with open_table(file, columns.names, encoding) as opened:
        counted = count_answers(opened, columns)
        has_labels = any(any(rows.labels) for rows in counted)
        how = checked_draw(drawn, "--drawn") if has_labels else "random"
        sheets = blind.read_sheets(file, columns, encoding)
        if how != "random" and (sheets or size):
            raise InputError(
                f"Labels that were drawn {how} cannot be joined with a blind sheet's, which are random. "
                "Leave out --label, or else leave out --size and move the sheets away."
            )
        size = size or (0 if sheets or has_labels else USUAL_SHEET)
        new = None
        if sheets or size:
            shown = blind.columns_to_show(opened, columns, show or [], sheets)
            tickets = blind.tickets_of(opened, shown)
            if sheets:
                counted = count_answers(opened, columns, blind.labels_by_row(tickets, sheets))
            new = blind.write_sheet(opened, file, shown, tickets, sheets, size)
    people = [*columns.labels, *(sheet.path.name for sheet in sheets)]
    _print(summarize(counted, columns, people, how, confidence), output)
    for line in _about_sheets(sheets, new):
        say(line, error=output is not Format.table)


def _print(result: "CalibrationResult", output: Format) -> None:
    if output is Format.json:
        print(json.dumps(result.rows, ensure_ascii=False))
    elif output is Format.csv:
        sys.stdout.write(csv_text([list(row.values()) for row in result.rows], list(result.rows[0]), quote_all=False))
    else:
        for table in result.tables():
            print_table(table.header, table.rows)
            say()
        say(f"{result.legend}\n", "dim")
    for note in result.notes:
        say(note, error=output is not Format.table)


def _about_sheets(sheets: Sequence["Sheet"], new: "Sheet | None") -> list[str]:
    lines = [f"{sheet.path}: {sheet.n_done} of {len(sheet.labels)} rows are labelled." for sheet in sheets]
    if new:
        lines.append(
            f"Wrote a blind sheet of {len(new.labels)} random rows, with their {listed(new.shown)}: {new.path}"
        )
    if new or any(sheet.n_done < len(sheet.labels) for sheet in sheets):
        lines.append("Write pass, fail or unsure under `label`, from the top. Save it there, and run this again.")
    elif sheets:
        n_items = len({item_id for sheet in sheets for item_id in sheet.labels})
        lines.append(f"For a further sheet, give the rows to have in all, as in --size {2 * n_items}.")
    return lines
