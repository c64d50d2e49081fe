"""List the rows that could not be used, and refuse a trace or verdict file that has too many."""

from collections.abc import Mapping

import polars as pl

from judge_pipeline.ingest.errors import EmptyFileError, UnreadableFileError
from judge_pipeline.schema.problems import REJECTED_ROWS
from judge_pipeline.warehouse.problems import Problem
from judge_pipeline.warehouse.store import Row, Rows, Store

MAX_REJECTED_PERCENT = 5
LISTED_IF_REFUSED = 1000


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
    return reject_rows_of_files(store, stage, {0: file}, f"SELECT *, 0 AS file_id FROM ({rows})").get(0)


def reject_rows_of_files(store: Store, stage: str, files: Mapping[int, str], rows: str) -> dict[int, Problem]:
    """Do the same for the rows of several files. `files` and the result are by the rows' `file_id`."""
    counts = f"""SELECT file_id, count(*) AS n_rows, count(cause) AS n_bad,
            n_bad * 100 > n_rows * {MAX_REJECTED_PERCENT} AS is_refused
        FROM ({rows}) GROUP BY file_id HAVING n_bad > 0"""
    if not store.value(f"SELECT true FROM ({rows}) WHERE cause IS NOT NULL LIMIT 1"):
        return {}
    rejected = store.frame(
        f"""FROM (SELECT file_id, row, cause FROM ({rows}) WHERE cause IS NOT NULL) JOIN ({counts}) USING (file_id)
        QUALIFY NOT is_refused OR row_number() OVER (PARTITION BY file_id ORDER BY row) <= {LISTED_IF_REFUSED}
        ORDER BY file_id, row"""
    ).with_columns(file=pl.col("file_id").replace_strict(files), stage=pl.lit(stage))
    store.append(REJECTED_ROWS, rejected.select("stage", "file", "row", "cause"))
    firsts = rejected.unique("file_id", keep="first").iter_rows(named=True)
    return {first["file_id"]: _problem_of_rows(first) for first in firsts}


def _problem_of_rows(first: Row) -> Problem:
    start = (
        f"{first['file']}, row {first['row']}: {first['cause']}. Bad rows: {first['n_bad']:,} of {first['n_rows']:,}"
    )
    if first["is_refused"]:
        return Problem(
            f"{start}, which is over {MAX_REJECTED_PERCENT}%, so the file is refused. See the table rejected_rows.",
            "bad_input",
        )
    return Problem(f"{start}. They are left out, and listed in the table rejected_rows.")


def file_problem(file: str, error: UnreadableFileError) -> Problem:
    return Problem(error.describe(file), "warning" if isinstance(error, EmptyFileError) else "bad_input")
