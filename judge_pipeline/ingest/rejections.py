"""The rule for bad rows: a few are listed and left out, and more than that refuses the file."""

from judge_pipeline.ingest.table import EmptyFileError, UnreadableFileError
from judge_pipeline.warehouse.problems import Problem
from judge_pipeline.warehouse.store import Store

MAX_REJECTED_PERCENT = 5
LISTED_ROWS_OF_A_REFUSED_FILE = 1000


def forget_rejections(store: Store, stage: str, file: str) -> None:
    store.execute("DELETE FROM rejected_rows WHERE stage = $stage AND file = $file", stage=stage, file=file)


def reject_rows(store: Store, stage: str, file: str, rows: str) -> Problem | None:
    """List the query's rows that have a `cause`. A problem of severity `bad_input` refuses the file."""
    (counts,) = store.rows(f"SELECT count(*) AS n_rows, count(cause) AS n_bad FROM ({rows})")
    n_rows, n_bad = counts["n_rows"], counts["n_bad"]
    if not n_bad:
        return None
    refused = n_bad * 100 > n_rows * MAX_REJECTED_PERCENT
    rejected = f"SELECT row, cause FROM ({rows}) WHERE cause IS NOT NULL ORDER BY row"
    store.execute(
        f"INSERT INTO rejected_rows BY NAME SELECT $stage AS stage, $file AS file, * FROM ({rejected} LIMIT $limit)",
        stage=stage,
        file=file,
        limit=LISTED_ROWS_OF_A_REFUSED_FILE if refused else n_bad,
    )
    (first,) = store.rows(f"{rejected} LIMIT 1")
    start = f"{file}, row {first['row']}: {first['cause']}. Bad rows: {n_bad:,} of {n_rows:,}"
    if refused:
        return Problem(
            f"{start}, which is over {MAX_REJECTED_PERCENT}%, so the file is refused. See the table rejected_rows.",
            "bad_input",
        )
    return Problem(f"{start}. They are left out, and listed in the table rejected_rows.")


def file_problem(file: str, error: UnreadableFileError) -> Problem:
    return Problem(error.describe(file), "warning" if isinstance(error, EmptyFileError) else "bad_input")
