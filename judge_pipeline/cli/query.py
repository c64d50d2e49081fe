"""The `sql` command."""

import json
import math
import sys
from typing import Annotated

import duckdb
import typer

from judge_pipeline.cli.options import Folder, Format, choose_project
from judge_pipeline.cli.printing import print_table
from judge_pipeline.errors import InputError
from judge_pipeline.spreadsheets import csv_text
from judge_pipeline.warehouse.publish import read_warehouse


def sql(
    query: Annotated[str, typer.Argument(help="DuckDB SQL. `SHOW TABLES` lists the tables.")],
    project: Folder = None,
    output: Annotated[Format, typer.Option("--format")] = Format.table,
) -> None:
    with read_warehouse(choose_project(project)) as warehouse:
        try:
            result = warehouse.connection.execute(query)
            if result is None or not result.description:
                raise InputError("The query is empty.")
            header, rows = [column[0] for column in result.description], result.fetchall()
        except duckdb.Error as error:
            raise InputError(" ".join(str(error).partition("\n\n")[0].splitlines())) from None
    if output is Format.json:
        finite = [[None if isinstance(v, float) and not math.isfinite(v) else v for v in row] for row in rows]
        print(json.dumps([dict(zip(header, row, strict=True)) for row in finite], default=str, ensure_ascii=False))
    elif output is Format.csv:
        sys.stdout.write(csv_text(rows, header, quote_all=False))
    else:
        print_table(header, ([round(v, 4) if isinstance(v, float) else v for v in row] for row in rows))
