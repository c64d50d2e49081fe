"""Traces that are exported again with other dates move to their new week, with their verdicts and labels."""

from datetime import date

from judge_pipeline.project import Project
from judge_pipeline.traces.boundaries import WEEK_OF_DAY, rows_of_week
from judge_pipeline.traces.files.rereading import read_again
from judge_pipeline.traces.files.storing import share_with_stored_text
from judge_pipeline.traces.sample.batches import STORED_KEY, release
from judge_pipeline.traces.sample.pairs import pair_shadow_answers
from judge_pipeline.warehouse.store import Store
from judge_pipeline.warehouse.traffic_groups import OF_MADE_PAIRS

# Ids that come again with other text are reused ones. A set of questions that is run each week repeats some answers.
LEAST_SHARE_ALIKE = 0.95

# The rows that put a stored trace in another week. One that its week has counted leaves only once no file has it there.
ELSEWHERE = f"""
CREATE OR REPLACE TEMP TABLE elsewhere AS
WITH of_stored AS MATERIALIZED (
    SELECT *, {WEEK_OF_DAY} AS new_week
    FROM indexed_traces JOIN (SELECT {STORED_KEY} AS trace_key, week AS old_week FROM traces) USING (trace_key)
)
-- Few traces ever move, so the window is spared the others.
FROM of_stored WHERE trace_key IN (SELECT trace_key FROM of_stored WHERE new_week <> old_week)
QUALIFY new_week <> old_week AND (
    NOT bool_or(new_week = old_week) OVER (PARTITION BY trace_key)
    OR old_week NOT IN (SELECT week FROM traffic_batches)
        AND (new_week = $drawing OR new_week IN (SELECT week FROM traffic_batches))
)
"""
FOLLOWERS = ("judge_verdicts", "audit_sample", "shared_set")


def follow_corrected_dates(store: Store, project: Project, drawing: date | None = None) -> bool:
    """Move such traces, and return whether there were any. `drawing` is a week that is about to be drawn."""
    store.execute(ELSEWHERE, drawing=drawing)
    any_moved = False
    for old_week, new_week in store.column("SELECT DISTINCT (old_week, new_week) FROM elsewhere ORDER BY ALL"):
        rows = f"""FROM elsewhere WHERE old_week = '{old_week}' AND new_week = '{new_week}'
            AND trace_key IN (SELECT {STORED_KEY} FROM traces WHERE week = '{old_week}')"""
        if share_with_stored_text(store, project, rows) >= LEAST_SHARE_ALIKE:
            _move(store, project, old_week, new_week, rows)
            any_moved = True
    store.execute("DROP TABLE elsewhere")
    return any_moved


def _move(store: Store, project: Project, old_week: date, new_week: date, stored_rows: str) -> None:
    # The stored traces are a sample, and speak for the others that have left the old week for the new one.
    gone = f"FROM ({rows_of_week(new_week)}) ANTI JOIN ({rows_of_week(old_week)}) USING (trace_key)"
    release(store, old_week, gone)
    store.execute("DELETE FROM seen_traces WHERE week = $week AND batch IS NULL", week=new_week)
    store.execute("DELETE FROM drawn_days WHERE day BETWEEN $week AND $week + 6", week=old_week)
    traffic_left = f"SELECT count(*) FROM traffic_batches WHERE week = $week AND NOT {OF_MADE_PAIRS}"
    if not store.value(traffic_left, week=old_week):
        store.execute("DELETE FROM seen_traces WHERE week = $week", week=old_week)
        store.execute("DELETE FROM late_traces WHERE week = $week", week=old_week)
    _restamp(store, project, new_week, stored_rows)
    pair_shadow_answers(store, project.settings, old_week)


def _restamp(store: Store, project: Project, week: date, rows: str) -> None:
    """Give the stored traces their new time and week, and let all that hangs on them follow."""
    store.execute("CREATE TEMP TABLE restamped (trace_id VARCHAR, timestamp TIMESTAMP)")
    read_again(store, project, rows, "restamped", lambda _: ("trace_id, timestamp", {}))
    # A pair that was made of a request's answers goes where its first answer goes.
    store.execute(
        """INSERT INTO restamped
        SELECT pairs.trace_id, restamped.timestamp
        FROM restamped JOIN traces AS pairs ON pairs.trace_id_a = restamped.trace_id"""
    )
    store.execute(
        """UPDATE traces SET week = $week, timestamp = restamped.timestamp, batch = NULL
        FROM restamped WHERE traces.trace_id = restamped.trace_id""",
        week=week,
    )
    for table in FOLLOWERS:
        store.execute(f"UPDATE {table} SET week = $week WHERE trace_id IN (SELECT trace_id FROM restamped)", week=week)
    store.execute("DELETE FROM trace_sample WHERE trace_id IN (SELECT trace_id FROM restamped); DROP TABLE restamped")
