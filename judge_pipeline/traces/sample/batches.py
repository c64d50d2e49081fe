"""A batch is the traffic that one draw counted. Traces can leave theirs, and take their labels with them."""

from datetime import date

from judge_pipeline.ingest.trace_columns import key_of
from judge_pipeline.schema.shared import GROUP_KEY, OWN_GROUP_KEY
from judge_pipeline.schema.traces import LATENCIES
from judge_pipeline.warehouse.store import Store
from judge_pipeline.warehouse.traffic_groups import alike

BATCH_KEY = ("batch", *GROUP_KEY)
BATCH_GROUP = ", ".join(BATCH_KEY)
REQUEST = "coalesce(request_key, trace_key)"
STORED_KEY = key_of("trace_id")

# Format 1 did not record whether a trace was paired. It was if a shadow answer to its request was counted too.
LEAVING = f"""
CREATE TEMP TABLE leaving AS
WITH seen AS (FROM seen_traces WHERE week = $week AND batch IS NOT NULL)
SELECT trace_key, batch, {", ".join(OWN_GROUP_KEY)}, cost_usd, latency_ms,
    coalesce(paired, NOT is_pair AND {REQUEST} IN (
        SELECT {REQUEST} FROM indexed_traces SEMI JOIN seen USING (trace_key) WHERE arm = 'shadow'
    )) AS paired,
    trace_key IN (SELECT {STORED_KEY} FROM trace_sample WHERE week = $week) AS is_sampled
FROM ({{rows}}) JOIN seen USING (trace_key)
QUALIFY row_number() OVER (PARTITION BY trace_key ORDER BY file_id, row) = 1
"""
UNCOUNT = f"""
UPDATE traffic_batches AS counted
SET n_traces = counted.n_traces - gone.n_traces, n_sampled = counted.n_sampled - gone.n_sampled,
    n_late = least(n_late, counted.n_traces - gone.n_traces), n_costed = greatest(counted.n_costed - gone.n_costed, 0),
    cost_usd = greatest(counted.cost_usd::DECIMAL(38, 12) - gone.cost_usd, 0)
FROM (
    SELECT {BATCH_GROUP}, count(*) AS n_traces, count(*) FILTER (is_sampled) AS n_sampled, count(cost_usd) AS n_costed,
        coalesce(sum(cost_usd::DECIMAL(38, 12)), 0) AS cost_usd
    FROM leaving GROUP BY ALL
) AS gone
WHERE week = $week AND {alike("counted", "gone", BATCH_KEY)}
"""
LATENCIES_LEFT = f"""
SELECT {BATCH_GROUP}, ms, sum(n) AS n FROM (
    SELECT {BATCH_GROUP}, unnest(latency_ms) AS ms, unnest(n_traces) AS n FROM latencies WHERE week = $week
    UNION ALL SELECT {BATCH_GROUP}, latency_ms::BIGINT, -1 FROM leaving
) GROUP BY ALL HAVING sum(n) > 0
"""


def histograms(counts: str) -> str:
    """A query for rows of `latencies`, from one with the number `n` of each group's traces at each latency `ms`."""
    return f"""SELECT $week AS week, {BATCH_GROUP},
            coalesce(list(ms ORDER BY ms) FILTER (ms IS NOT NULL), []) AS latency_ms,
            coalesce(list(n::BIGINT ORDER BY ms) FILTER (ms IS NOT NULL), []) AS n_traces
        FROM ({counts}) GROUP BY {BATCH_GROUP} ORDER BY {BATCH_GROUP}"""


def release(store: Store, week: date, rows: str) -> None:
    """Take the query's rows of the index out of the week's batches, so that another draw can count them.

    What is left of a random sample is a random sample of what is left, so the batches stay valid.
    """
    store.execute(LEAVING.format(rows=rows), week=week)
    store.execute(UNCOUNT, week=week)
    store.replace(LATENCIES, store.rows(histograms(LATENCIES_LEFT), week=week), "week = $week", week=week)
    is_leaving = "IN (SELECT trace_key FROM leaving)"
    for statement in (
        "DELETE FROM traffic_batches WHERE week = $week AND n_traces <= 0",
        f"DELETE FROM trace_sample WHERE week = $week AND {STORED_KEY} {is_leaving}",
        f"DELETE FROM seen_traces WHERE week = $week AND trace_key {is_leaving}",
        f"UPDATE traces SET batch = NULL WHERE week = $week AND {STORED_KEY} {is_leaving}",
        "INSERT INTO released_traces BY NAME SELECT trace_key, concat($week, ' ', batch) AS came_from FROM leaving",
    ):
        store.execute(statement, week=week)
    store.execute("DROP TABLE leaving")


def assign_batches(store: Store) -> None:
    """Tell each stored trace which batch counted it, where it does not know yet."""
    weeks = store.column("SELECT week FROM traces WHERE batch IS NULL INTERSECT SELECT week FROM traffic_batches")
    for week in weeks:
        store.execute(
            f"""UPDATE traces SET batch = seen.batch
            FROM (SELECT trace_key, batch FROM seen_traces WHERE week = $week) AS seen
            WHERE week = $week AND traces.batch IS NULL AND {STORED_KEY} = seen.trace_key""",
            week=week,
        )
