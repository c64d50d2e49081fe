"""The `judge-pipeline` command."""

import gc
import sqlite3
import sys

import duckdb
import typer

from judge_pipeline.cli import backups, demonstration, gate, judges, people, plan, query, running, starting
from judge_pipeline.cli.printing import say
from judge_pipeline.errors import PipelineError

STORAGE_FAULTS = (
    OSError,
    sqlite3.OperationalError,
    duckdb.IOException,
    duckdb.FatalException,
    duckdb.TransactionException,
)

app = typer.Typer(
    help="Recalibrate LLM judges every week, and publish corrected pass rates with honest intervals.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for each in (
    demonstration.demo,
    starting.init,
    running.run,
    running.status,
    query.sql,
    running.ui,
    *people.COMMANDS,
    plan.plan,
    gate.gate,
    running.confirm,
    running.report,
    *backups.COMMANDS,
):
    app.command()(each)
app.command("try")(judges.try_judge)
app.add_typer(people.export, name="export")


def main() -> None:
    # Dagster and litellm load a million long-lived objects, which the default threshold would scan again and again.
    gc.set_threshold(50_000)
    try:
        app()
    except PipelineError as error:
        say(f"Error: {error}", "red", error=True)
        sys.exit(error.exit_code)
    except duckdb.OutOfMemoryException:
        say("Error: out of memory. Nothing stored is lost. Add memory, or sample fewer traces.", "red", error=True)
        sys.exit(1)
    except Exception as error:
        if not (cause := _storage_fault(error)):
            raise
        say(f"Error: {cause}. Nothing stored is lost. Check space and permissions, then run again.", "red", error=True)
        sys.exit(1)


def _storage_fault(error: BaseException | None) -> str | None:
    """Dagster and DuckDB wrap a full disk in errors of their own."""
    # Dagster raises a step's error again from its own wrapper, which makes the chain a circle.
    seen = []
    while error and error not in seen:
        if isinstance(error, STORAGE_FAULTS):
            return str(error).partition("\n")[0].rstrip(".")
        seen.append(error)
        error = error.__cause__ or error.__context__
    return None
