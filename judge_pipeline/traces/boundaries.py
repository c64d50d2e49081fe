"""Where a week starts and ends. A drawn week keeps its bounds, so a new `timezone` loses and repeats no trace."""

from datetime import UTC, date, datetime, time
from zoneinfo import ZoneInfo

from judge_pipeline.schema.table import literal
from judge_pipeline.schema.traces import WEEK_STARTS
from judge_pipeline.warehouse.store import Store

WEEK_OF_DAY = "date_trunc('week', day)::DATE"
UNFIXED_MONDAYS = """
SELECT unnest([week, week + 7]) AS week FROM traffic_batches EXCEPT SELECT week FROM week_starts ORDER BY week
"""


def rows_of_week(week: date) -> str:
    """A query for the week's rows of the index."""
    return f"FROM indexed_traces WHERE day BETWEEN DATE '{week}' AND DATE '{week}' + 6"


def fix_week_starts(store: Store, timezone: str) -> None:
    """Record the bounds of the drawn weeks that have none yet."""
    mondays = store.column(UNFIXED_MONDAYS)
    store.append(WEEK_STARTS, [{"week": each, "starts_at": _midnight(each, timezone)} for each in mondays])


def day_of_timestamp(store: Store, timezone: str) -> str:
    """SQL for the day of a `timestamp` in UTC: its local day, kept on the right side of each fixed start."""
    local = "timestamp::DATE"
    if timezone != "UTC":
        local = f"timezone({literal(timezone)}, make_timestamptz(epoch_us(timestamp)))::DATE"
    fixed_elsewhere = [
        f"DATE '{row['week']}': TIMESTAMP '{row['starts_at']}'"
        for row in store.rows("FROM week_starts")
        if row["starts_at"] != _midnight(row["week"], timezone)
    ]
    if not fixed_elsewhere:
        return local
    nearest_monday = f"date_trunc('week', {local} + 3)::DATE"
    start = f"(MAP {{{', '.join(fixed_elsewhere)}}})[{nearest_monday}]"
    return f"""CASE
        WHEN timestamp < {start} THEN least({local}, {nearest_monday} - 1)
        WHEN timestamp >= {start} THEN greatest({local}, {nearest_monday})
        ELSE {local} END"""


def _midnight(day: date, timezone: str) -> datetime:
    return datetime.combine(day, time(), ZoneInfo(timezone)).astimezone(UTC).replace(tzinfo=None)
