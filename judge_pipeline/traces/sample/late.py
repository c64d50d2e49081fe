"""Traces that come after their week was drawn. They are counted at once, and wait for a further draw."""

from datetime import date

from judge_pipeline.project import Project
from judge_pipeline.schema.shared import MODELS, OWN_GROUP_KEY
from judge_pipeline.traces.boundaries import WEEK_OF_DAY, rows_of_week
from judge_pipeline.traces.files.rereading import read_again
from judge_pipeline.traces.files.storing import load_traces
from judge_pipeline.traces.sample.batches import STORED_KEY
from judge_pipeline.warehouse.store import Store
from judge_pipeline.warehouse.traffic_groups import OF_MADE_PAIRS, alike
from judge_pipeline.warehouse.views import ANSWER_KEY, WAITING

# Up to these shares, waiting traces only widen the intervals: a further sheet would cost more than it tells.
SLIVER_OF_A_WEEK = 0.01
SLIVER_OF_A_PART = 0.02
FEWEST_WORTH_A_DRAW = 10
MOST_COMPARED = 5000

# A part is a model or a pair of models, a policy or an arm.
WEEKS_TO_DRAW_AGAIN = f"""
SELECT DISTINCT week FROM (
    SELECT week, grouping(model, policy, arm) = 7 AS is_whole, sum(n_traces) FILTER (batch = {WAITING}) AS n_waiting,
        n_waiting / sum(n_traces) AS share
    FROM counted_traffic WHERE NOT {OF_MADE_PAIRS}
    GROUP BY GROUPING SETS (week, (week, model, model_a, model_b), (week, policy), (week, arm))
)
WHERE IF(is_whole, share > {SLIVER_OF_A_WEEK}, share > {SLIVER_OF_A_PART} AND n_waiting >= {FEWEST_WORTH_A_DRAW})
"""
WEEKS_WITH_NEW_FILES = f"""
SELECT {WEEK_OF_DAY} FROM trace_file_days ANTI JOIN placed_files USING (file_id)
INTERSECT SELECT week FROM traffic_batches ORDER BY ALL
"""


def note_late_traces(store: Store, project: Project) -> None:
    """Bring `late_traces` in line with the files that are not placed yet, and with those that are gone."""
    for week in store.column(WEEKS_WITH_NEW_FILES):
        store.execute(
            f"""CREATE OR REPLACE TEMP TABLE arrivals AS
            FROM ({rows_of_week(week)}) ANTI JOIN placed_files USING (file_id)
            ANTI JOIN (FROM seen_traces WHERE week = $week) USING (trace_key)
            QUALIFY row_number() OVER (PARTITION BY trace_key ORDER BY file_id, row) = 1""",
            week=week,
        )
        if store.value("SELECT count(*) FROM arrivals"):
            store.execute(
                "DELETE FROM late_traces WHERE week = $week AND trace_key IN (SELECT trace_key FROM arrivals)",
                week=week,
            )
            _pass_over_new_ids_of_old_traces(store, project, week)
            store.execute(
                f"""INSERT INTO late_traces BY NAME
                SELECT $week AS week, trace_key, file, {", ".join(OWN_GROUP_KEY)}, cost_usd, latency_ms
                FROM arrivals JOIN trace_files USING (file_id)""",
                week=week,
            )
        store.execute("DROP TABLE arrivals")
    _forget_withdrawn(store)


def _forget_withdrawn(store: Store) -> None:
    """A sliver stays counted when its file goes. More than that can no longer be drawn, and was taken back."""
    to_draw = store.column(WEEKS_TO_DRAW_AGAIN)
    for week in store.column("SELECT DISTINCT week FROM waiting_traces"):
        store.execute(
            f"""DELETE FROM late_traces
            WHERE week = $week AND trace_key NOT IN (SELECT trace_key FROM ({rows_of_week(week)}))
                AND ($is_to_draw OR trace_key IN (SELECT trace_key FROM indexed_traces))""",
            week=week,
            is_to_draw=week in to_draw,
        )


def _pass_over_new_ids_of_old_traces(store: Store, project: Project, week: date) -> None:
    """Keep an export that was made again with other ids, or is read under another mapping, from doubling its week.

    It shows in stored traces whose ids are in no file any more, and whose time and text are among the arrivals. They
    are a sample, and speak for all arrivals of their day and model.
    """
    store.execute(
        f"""CREATE OR REPLACE TEMP TABLE vanished AS
        SELECT trace_id, timestamp, model, model_a, model_b, input, is_erased, answer_key
        FROM traces JOIN trace_measures USING (week, trace_id)
        WHERE week = $week AND batch IS NOT NULL AND trace_id_a IS NULL
            AND {STORED_KEY} NOT IN (SELECT trace_key FROM ({rows_of_week(week)}))""",
        week=week,
    )
    if store.value("SELECT count(*) FROM vanished"):
        store.execute("CREATE TEMP TABLE timed (file_id BIGINT, row BIGINT, timestamp TIMESTAMP)")
        read_again(store, project, "FROM arrivals", "timed", lambda _: ("file_id, row, timestamp", {}))
        store.execute(
            f"""CREATE TEMP TABLE suspects AS
            FROM (FROM arrivals JOIN timed USING (file_id, row)) AS new
            SEMI JOIN vanished ON {alike("new", "vanished", ("timestamp", *MODELS))}
            ORDER BY trace_key LIMIT {MOST_COMPARED}"""
        )
        load_traces(store, project, "FROM suspects", "compared")
        store.execute(
            f"""CREATE TEMP TABLE repeated AS
            SELECT DISTINCT day, new.model, new.model_a, new.model_b
            FROM (SELECT *, {STORED_KEY} AS trace_key, {ANSWER_KEY} AS answer_key FROM compared) AS new
            JOIN (SELECT trace_key, day FROM suspects) USING (trace_key)
            JOIN vanished ON {alike("new", "vanished", ("timestamp", *MODELS, "answer_key"))}
            WHERE vanished.is_erased OR new.input = vanished.input"""
        )
        is_repeated = f"EXISTS (FROM repeated WHERE {alike('repeated', 'arrivals', ('day', *MODELS))})"
        store.execute(
            f"INSERT INTO seen_traces BY NAME SELECT $week AS week, trace_key FROM arrivals WHERE {is_repeated}",
            week=week,
        )
        store.execute(f"DELETE FROM arrivals WHERE {is_repeated}")
        store.execute("DROP TABLE timed; DROP TABLE suspects; DROP TABLE compared; DROP TABLE repeated")
    store.execute("DROP TABLE vanished")
