"""Draw a sample of a week's traces that no batch has counted yet, and count the traffic that it stands for."""

from collections import Counter
from datetime import date
from itertools import groupby
from math import ceil
from operator import itemgetter

from judge_pipeline.hashing import seed_of
from judge_pipeline.ingest.trace_columns import key_of
from judge_pipeline.project import Project
from judge_pipeline.schema.shared import MODELS
from judge_pipeline.traces.boundaries import rows_of_week
from judge_pipeline.traces.files.storing import store_traces
from judge_pipeline.traces.sample.batches import (
    BATCH_GROUP,
    BATCH_KEY,
    REQUEST,
    STORED_KEY,
    assign_batches,
    histograms,
    release,
)
from judge_pipeline.traces.sample.duplicates import find_clashes, find_spare_copies
from judge_pipeline.traces.sample.quotas import share_sample
from judge_pipeline.traces.sample.redating import follow_corrected_dates
from judge_pipeline.warehouse.problems import Problem
from judge_pipeline.warehouse.store import Store
from judge_pipeline.warehouse.traffic_groups import alike

WORKING_TABLES = ("spare_copies", "clashes", "shadowed", "groups", "limits", "sampled")
SMALLEST_SAMPLE = 20
# A ticket's last bits do not fit in a `sample_order`.
BITS_DROPPED = 11


def draw_batches(store: Store, project: Project, week: date) -> list[Problem]:
    """Draw within the caller's transaction, and return warnings. Raises InputError."""
    last_batch = store.value("SELECT coalesce(max(batch), 0) FROM traffic_batches WHERE week = $week", week=week)
    rows = rows_of_week(week)
    _find_shadowed(store, week)
    if last_batch:
        _release_newly_shadowed(store, week)
        rows = f"FROM ({rows}) ANTI JOIN (FROM seen_traces WHERE week = DATE '{week}') USING (trace_key)"
    elif store.value("SELECT count(*) FROM traces WHERE batch IS NULL AND week <> $week", week=week):
        follow_corrected_dates(store, project, drawing=week)
    problems = find_spare_copies(store, project, rows)
    distinct = f"FROM ({rows}) ANTI JOIN spare_copies USING (file_id, row)"
    problems += find_clashes(store, project, week, distinct)
    population = _population(store, f"FROM ({distinct}) ANTI JOIN clashes USING (trace_key)", last_batch, project)
    _sample(store, week, population, project.settings.sample.traces_per_model)
    store_traces(store, project, "FROM sampled")
    _record(store, week, population)
    for table in WORKING_TABLES:
        store.execute(f"DROP TABLE temp.{table}")
    return problems


def _find_shadowed(store: Store, week: date) -> None:
    """The files of an earlier batch may be gone, but the shadow answers that it sampled are stored."""
    store.execute(
        f"""CREATE TEMP TABLE shadowed AS
        SELECT {REQUEST} AS request FROM ({rows_of_week(week)}) WHERE arm = 'shadow'
        UNION SELECT {key_of("request_id")} FROM traces WHERE week = $week AND arm = 'shadow'""",
        week=week,
    )


def _release_newly_shadowed(store: Store, week: date) -> None:
    """A request's answers are sampled together, so a served answer joins the draw of a shadow answer that came late."""
    seen = f"FROM seen_traces WHERE week = DATE '{week}'"
    shadowed_before = (
        f"SELECT {REQUEST} FROM ({rows_of_week(week)}) SEMI JOIN ({seen}) USING (trace_key) WHERE arm = 'shadow'"
    )
    served = f"""FROM ({rows_of_week(week)}) SEMI JOIN ({seen} AND paired IS NOT true) USING (trace_key)
        WHERE NOT is_pair AND {REQUEST} IN (FROM shadowed EXCEPT {shadowed_before})"""
    release(store, week, served)


def _population(store: Store, rows: str, last_batch: int, project: Project) -> str:
    """The rows with `batch`, `paired` and `ticket`: the request's MD5 under the seed's mask, uniform and repeatable.

    Traces that another batch released may have labels already, so they are not mixed with those that have none.
    """
    batch = f"{last_batch + 1}"
    if store.value("SELECT count(*) FROM released_traces"):
        rows = f"FROM ({rows}) LEFT JOIN released_traces USING (trace_key)"
        batch = f"{last_batch} + dense_rank() OVER (ORDER BY came_from NULLS FIRST)"
    mask = seed_of("sample", project.settings.seed)
    return f"""SELECT *, {batch} AS batch, NOT is_pair AND {REQUEST} IN (FROM shadowed) AS paired,
        xor({REQUEST}, {mask}::UBIGINT) AS ticket FROM ({rows})"""


def _sample(store: Store, week: date, population: str, size: int) -> None:
    """Fill the tables `groups` and `sampled`. A trace that an audit has seen stays in the sample, for its label."""
    store.execute(
        f"""CREATE TEMP TABLE groups AS
        SELECT {BATCH_GROUP}, count(*) AS n_traces, count(cost_usd) AS n_costed,
            count(*) FILTER (trace_key IN (SELECT trace_key FROM late_traces WHERE week = $week)) AS n_late,
            -- Decimals add up to the same total in any order.
            sum(cost_usd::DECIMAL(38, 12))::DOUBLE AS cost_usd, min(ticket, {size}) AS lowest_tickets
        FROM ({population}) GROUP BY ALL""",
        week=week,
    )
    quotas = _quotas(store, week, size)
    store.execute(
        f"""CREATE TEMP TABLE limits AS
        SELECT {BATCH_GROUP}, lowest_tickets[quota] AS last_ticket
        FROM groups JOIN (SELECT unnest($places::BIGINT[]) AS place, unnest($quotas::BIGINT[]) AS quota)
            ON groups.rowid = place
        UNION ALL SELECT {BATCH_GROUP}, $paired_limit::UBIGINT FROM groups WHERE paired""",
        places=list(quotas),
        quotas=list(quotas.values()),
        paired_limit=_paired_limit(store, week, population, size),
    )
    store.execute(
        f"""CREATE TEMP TABLE sampled AS
        SELECT file_id, row, trace_key, day, limits.* EXCLUDE (last_ticket),
            (ticket >> {BITS_DROPPED}) / 2 ** 53 AS sample_order
        FROM ({population}) AS population JOIN limits ON {alike("population", "limits", BATCH_KEY)}
        WHERE ticket <= last_ticket OR trace_key IN (SELECT {STORED_KEY} FROM audit_sample WHERE week = $week)""",
        week=week,
    )


def _quotas(store: Store, week: date, size: int) -> dict[int, int]:
    """The sample of each unpaired row of `groups`. A batch gets as much of `size` as it has of its model's traffic."""
    columns = f"batch, ({', '.join(MODELS)}) AS models, n_traces"
    groups = store.rows(f"SELECT rowid, {columns} FROM groups WHERE NOT paired ORDER BY {BATCH_GROUP}")
    earlier = store.rows(f"SELECT {columns} FROM traffic_batches WHERE week = $week AND NOT paired", week=week)
    traffic: Counter[tuple[str | None, ...]] = Counter()
    for row in [*groups, *earlier]:
        traffic[row["models"]] += row["n_traces"]
    quotas: dict[int, int] = {}
    for (_, models), rows in groupby(groups, itemgetter("batch", "models")):
        sizes = {row["rowid"]: row["n_traces"] for row in rows}
        by_traffic = ceil(size * sum(sizes.values()) / traffic[models])
        own_size = max(by_traffic, min(size, SMALLEST_SAMPLE))
        shares = share_sample(own_size, list(sizes.values()))
        quotas.update(zip(sizes, shares, strict=True))
    return quotas


def _paired_limit(store: Store, week: date, population: str, size: int) -> int:
    """The highest ticket that paired groups admit. They share it, so that their requests stay whole."""
    if not store.value("SELECT count(*) FROM groups WHERE paired"):
        return 0
    limit = store.value(f"SELECT min(DISTINCT ticket, {size})[-1] FROM ({population}) WHERE paired")
    # Above the limit of an earlier batch, a request would lack the answers that came with that batch.
    earlier = store.value(
        """SELECT max(sample_order) FROM trace_sample JOIN traces USING (week, trace_id)
        SEMI JOIN (FROM traffic_batches WHERE arm = 'shadow' AND n_sampled < n_traces) USING (week, batch, arm)
        WHERE week = $week""",
        week=week,
    )
    if earlier is None:
        return int(limit)
    return min(int(limit), _highest_ticket(earlier))


def _highest_ticket(sample_order: float) -> int:
    """Return the highest of the tickets that give this order."""
    kept_bits = int(sample_order * 2**53)
    return ((kept_bits + 1) << BITS_DROPPED) - 1


def _record(store: Store, week: date, population: str) -> None:
    latencies = f"SELECT {BATCH_GROUP}, latency_ms::BIGINT AS ms, count(*) AS n FROM ({population}) GROUP BY ALL"
    is_seen = "trace_key IN (SELECT trace_key FROM seen_traces WHERE week = $week)"
    # The population leaves out what is seen, so it is marked as seen last.
    for statement in (
        f"""INSERT INTO trace_sample BY NAME
        SELECT week, trace_id, paired, sample_order
        FROM sampled JOIN (FROM traces WHERE week = $week) ON trace_key = {STORED_KEY}
        ORDER BY sample_order, trace_id""",
        f"""INSERT INTO traffic_batches BY NAME
        SELECT $week AS week, {BATCH_GROUP}, n_traces, n_costed, cost_usd, n_late,
            (SELECT count(*) FROM sampled WHERE {alike("sampled", "groups", BATCH_KEY)}) AS n_sampled
        FROM groups
        ORDER BY {BATCH_GROUP}""",
        f"INSERT INTO latencies BY NAME {histograms(latencies)}",
        # As one union, these two would be written on one core.
        f"INSERT INTO seen_traces BY NAME SELECT $week AS week, trace_key, batch, paired FROM ({population})",
        "INSERT INTO seen_traces BY NAME SELECT $week AS week, trace_key FROM clashes",
        f"DELETE FROM late_traces WHERE week = $week AND {is_seen}",
        f"DELETE FROM released_traces WHERE {is_seen}",
    ):
        store.execute(statement, week=week)
    assign_batches(store)
