"""List the rows that could not be used, and refuse a trace or verdict file that has too many."""

import polars as pl

from judge_pipeline.ingest.errors import EmptyFileError, UnreadableFileError
from judge_pipeline.schema.problems import REJECTED_ROWS
from judge_pipeline.warehouse.problems import Problem
from judge_pipeline.warehouse.store import Rows, Store

MAX_REJECTED_PERCENT = 5
LISTED_ROWS_OF_A_REFUSED_FILE = 1000


def record_rejected_rows(store: Store, stage: str, file: str, rejected: Rows) -> None:
    """Add a file's rows, each a `row` and a `cause`, to the table `rejected_rows`."""
    store.append(REJECTED_ROWS, pl.DataFrame(rejected).with_columns(stage=pl.lit(stage), file=pl.lit(file)))


def forget_rejections(store: Store, stage: str, file: str | None = None) -> None:
    """Forget the rejected rows of one file, or of the whole stage."""
    store.execute(
        "DELETE FROM rejected_rows WHERE stage = $stage AND file = coalesce($file, file)", stage=stage, file=file
    )


def reject_rows(store: Store, stage: str, file: str, rows: str) -> Problem | None:
    """Record the query's rows that have a `cause`. A problem of severity `bad_input` refuses the file."""
    (counts,) = store.rows(f"SELECT count(*) AS n_rows, count(cause) AS n_bad FROM ({rows})")
    n_rows, n_bad = counts["n_rows"], counts["n_bad"]
    if not n_bad:
        return None
    is_refused = n_bad * 100 > n_rows * MAX_REJECTED_PERCENT
    n_listed = LISTED_ROWS_OF_A_REFUSED_FILE if is_refused else n_bad
    rejected = store.frame(f"SELECT row, cause FROM ({rows}) WHERE cause IS NOT NULL ORDER BY row LIMIT {n_listed}")
    record_rejected_rows(store, stage, file, rejected)
    first_row, first_cause = rejected.row(0)
    start = f"{file}, row {first_row}: {first_cause}. Bad rows: {n_bad:,} of {n_rows:,}"
    if is_refused:
        return Problem(
            f"{start}, which is over {MAX_REJECTED_PERCENT}%, so the file is refused. See the table rejected_rows.",
            "bad_input",
        )
    return Problem(f"{start}. They are left out, and listed in the table rejected_rows.")


def file_problem(file: str, error: UnreadableFileError) -> Problem:
    return Problem(error.describe(file), "warning" if isinstance(error, EmptyFileError) else "bad_input")
