"""Failures that need a message and no traceback."""

import sqlite3
import sys

import duckdb

from judge_pipeline.cli.printing import say
from judge_pipeline.errors import PipelineError, causes
from judge_pipeline.warehouse.memory import NO_LIMIT_VARIABLE

STORAGE_FAULTS = (
    OSError,
    sqlite3.OperationalError,
    duckdb.IOException,
    duckdb.FatalException,
    duckdb.TransactionException,
)


def exit_with_message(error: Exception) -> None:
    """Return only where the error is none of those."""
    if isinstance(error, PipelineError):
        _exit(str(error), error.exit_code)
    # Dagster and DuckDB wrap a full disk in errors of their own.
    for cause in causes(error):
        if isinstance(cause, duckdb.OutOfMemoryException | MemoryError):
            _exit(
                f"out of memory. Nothing stored is lost. If the machine has more to give, set {NO_LIMIT_VARIABLE}=1. "
                "Otherwise add memory, or sample fewer traces."
            )
        if isinstance(cause, STORAGE_FAULTS):
            fault = str(cause).partition("\n")[0].rstrip(".")
            _exit(f"{fault}. Nothing stored is lost. Check space and permissions, then run again.")


def _exit(message: str, code: int = 1) -> None:
    say(f"Error: {message}", "red", error=True)
    sys.exit(code)
