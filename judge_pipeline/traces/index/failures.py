"""Calls that gave no answer. They are counted apart, as there is nothing to judge."""

from judge_pipeline.ingest.trace_columns import key_of
from judge_pipeline.schema.traces import FAILED_CALLS
from judge_pipeline.traces.boundaries import WEEK_OF_DAY
from judge_pipeline.warehouse.problems import Problem
from judge_pipeline.warehouse.store import Store
from judge_pipeline.warehouse.traffic_groups import MODEL_OR_PAIR

MANY_PERCENT = 5
RECENT_WEEKS = 4


def set_failures_apart(store: Store, of_files: str) -> None:
    """`of_files` is a condition on `file_id`."""
    failed = f"FROM trace_index WHERE {of_files} AND call_failed"
    columns = f"file_id, {WEEK_OF_DAY} AS week, trace_key, {MODEL_OR_PAIR} AS model"
    if store.value(f"INSERT INTO failed_traces BY NAME SELECT {columns} {failed}"):
        store.execute(f"DELETE {failed}")


def forget_failures(store: Store, of_files: str) -> None:
    """A drawn week keeps its count, as it keeps its traffic."""
    store.execute(f"DELETE FROM failed_traces WHERE {of_files} AND week NOT IN (SELECT week FROM traffic_batches)")


def count_failures(store: Store) -> list[Problem]:
    store.rebuild(
        FAILED_CALLS,
        # A call that failed in one file of a trace may have been answered in the next.
        f"""SELECT week, model, count(DISTINCT trace_key) AS n_failed FROM failed_traces
        ANTI JOIN (SELECT file_id, {key_of("trace")} AS trace_key FROM split_traces) USING (file_id, trace_key)
        GROUP BY ALL""",
    )
    if not store.value("SELECT count(*) FROM failed_calls"):
        return []
    many = store.rows(
        f"""WITH drawn AS (SELECT week, {MODEL_OR_PAIR} AS model, sum(n_traces) AS n_drawn FROM traffic GROUP BY ALL),
        waiting AS (
            SELECT {WEEK_OF_DAY} AS week, {MODEL_OR_PAIR} AS model, count(DISTINCT trace_key) AS n_waiting
            FROM trace_index WHERE {WEEK_OF_DAY} NOT IN (SELECT week FROM traffic) GROUP BY ALL)
        SELECT week, model, n_failed, n_failed + coalesce(n_drawn, n_waiting, 0) AS n_calls
        FROM failed_calls LEFT JOIN drawn USING (week, model) LEFT JOIN waiting USING (week, model)
        WHERE n_failed * 100 > n_calls * {MANY_PERCENT}
            AND week > coalesce((SELECT max(week) FROM trace_weeks), week) - {7 * RECENT_WEEKS}
        ORDER BY week, model"""
    )
    return [
        Problem(
            f"Week {each['week']}: {each['n_failed']:,} of {each['n_calls']:,} calls to {each['model']} failed. "
            "Its pass rate covers only the calls that were answered. See the table failed_calls."
        )
        for each in many
    ]
