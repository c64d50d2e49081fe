"""SQL that reads timestamps in their usual spellings. A time with no zone is UTC."""

import re

from judge_pipeline.ingest.table import SourceColumn
from judge_pipeline.ingest.values import NUMBER_TYPES, quoted
from judge_pipeline.schema.table import literal

# Within one century the size of an epoch number gives its unit, and a zeroed or two-digit year stands out.
FIRST_YEAR, LAST_YEAR = 2000, 2099

# Most times are in UTC, and those are read in a third of the time without the rules of zones.
ISO_IN_UTC = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?Z?"
ISO = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z| UTC|[+-]\d\d(:?\d\d)?)?)?"
# A spreadsheet's 1.76761E+12 has lost an hour or more, and does not fit.
EPOCH = r"\s*(\d+(\.\d+)?|\d\.\d{6,}[eE]\+?\d+)\s*"
COMPACT = r"^(\d{4})(\d\d)(\d\d)T?(\d\d)(\d\d)(\d\d)(\D|$)"
# Zone abbreviations are left out: CST and IST each name several zones.
SPELLED_OUT = (
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(.+?)"
    r"(?:(?:T|,? |,? at )(\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?) ?([ap]m)? ?(?:Z|UTC|GMT)? ?"
    r"(?:([+-])(\d{1,2}):?(\d\d)?(?: UTC| ?\(.*\)|\[.*\])?|([a-z]+/[a-z_/-]+))?)?$"
)
CLEAR_DATES = "['%Y %m %d', '%d %b %Y', '%d %B %Y', '%b %d %Y', '%B %d %Y', '%Y %b %d', '%Y%m%d']"
DAY_FIRST, MONTH_FIRST = "%d/%m/%Y", "%m/%d/%Y"


def with_timestamp(rows: str, column: SourceColumn, date_format: str | None = None) -> str:
    """The query's rows with `timestamp`, in UTC, and `ambiguous_date`. A format is tried before the usual spellings."""
    if column.type == "TIMESTAMP WITH TIME ZONE":
        value = _utc(column.sql)
    elif column.type.startswith(("TIMESTAMP", "DATE")):
        value = f"try_cast({column.sql} AS TIMESTAMP)"
    elif column.type.startswith(NUMBER_TYPES):
        value = _from_epoch(f"{column.sql}::DOUBLE")
    else:
        return _from_text(rows, column.text, date_format)
    return f"SELECT *, {value} AS timestamp, false AS ambiguous_date FROM ({rows})"


def timestamp_cause(column: SourceColumn, date_format: str | None = None) -> str:
    """WHEN clauses for the rows of `with_timestamp`."""
    shown = f"'timestamp ' || {quoted(column)}"
    remedy = "Write it like 2026-01-31T09:30:00Z"
    either_way = (
        " is ambiguous: day and month could be either way round. Say which in pipeline.yaml, as in "
        f'`traces: {{date_format: "{DAY_FIRST}"}}`'
    )
    unknown = " is not a date and time, or an epoch number, in a known form"
    if date_format:
        unknown += f" or as {date_format}"
    return f"""
        WHEN ambiguous_date THEN {shown} || {literal(either_way)}
        WHEN timestamp IS NULL THEN CASE WHEN coalesce(trim({column.text}), '') = '' THEN 'timestamp is empty'
            ELSE {shown} || {literal(unknown)} END || '. {remedy}'
        WHEN timestamp < TIMESTAMP '{FIRST_YEAR}-01-01' OR timestamp >= TIMESTAMP '{LAST_YEAR + 1}-01-01'
            THEN {shown} || ' is not in the years {FIRST_YEAR} to {LAST_YEAR}. {remedy}'"""


def _utc(moment: str) -> str:
    return f"try(make_timestamp(epoch_us({moment})))"


def _from_epoch(number: str) -> str:
    microseconds = f"""{number} * CASE
        WHEN {number} < 1e11 THEN 1e6 WHEN {number} < 1e14 THEN 1e3 WHEN {number} < 1e17 THEN 1 ELSE 1e-3 END"""
    return f"try(make_timestamp(({microseconds})::BIGINT))"


def _numbered_dates(date_format: str | None) -> tuple[str, str]:
    """SQL for a date read with the day first, and with the month first. A format rules one of them out."""
    day_first, month_first = "try_strptime(words, '%d %m %Y')", "try_strptime(words, '%m %d %Y')"
    order = "".join(re.findall("%([dmYy])", date_format or ""))
    if order.startswith("dm"):
        return day_first, "NULL::TIMESTAMP"
    if order.startswith("md"):
        return "NULL::TIMESTAMP", month_first
    return day_first, month_first


def _as_formatted(text: str, date_format: str | None) -> str:
    return _utc(f"try_strptime({text}, {literal(date_format)})") if date_format else "NULL::TIMESTAMP"


def _from_text(rows: str, text: str, date_format: str | None) -> str:
    """Only cells that are neither ISO 8601 nor an epoch number are taken apart."""
    tidy = rf"trim(regexp_replace({text}, '[\s\p{{Zs}}]+', ' ', 'g'))"
    expanded = rf"regexp_replace({tidy}, {literal(COMPACT)}, '\1-\2-\3 \4:\5:\6\7')"
    day_first, month_first = _numbered_dates(date_format)
    formatted = _as_formatted(tidy, date_format)
    return rf"""
        WITH common AS (
            SELECT *, CASE
                WHEN {formatted} IS NOT NULL THEN {formatted}
                WHEN regexp_full_match({text}, {literal(ISO_IN_UTC)}) THEN try_cast({text} AS TIMESTAMP)
                WHEN regexp_full_match({text}, {literal(ISO)}) THEN {_utc(f"try_cast({text} AS TIMESTAMPTZ)")}
                WHEN regexp_full_match({text}, {literal(EPOCH)})
                    AND NOT regexp_full_match({text}, '20\d{{6}}(\d{{6}})?')
                    THEN {_from_epoch(f"try_cast({text} AS DOUBLE)")}
            END AS common_time FROM ({rows})
        ), split AS (
            SELECT *, CASE WHEN common_time IS NULL THEN regexp_extract({expanded}, {literal(SPELLED_OUT)},
                ['date', 'clock', 'half', 'sign', 'hours', 'minutes', 'zone']) END AS parts
            FROM common
        ), worded AS (
            SELECT *, regexp_replace(parts.date, '(?:st|nd|rd|th)?[ ,./-]+', ' ', 'g') AS words,
                try_cast(replace(coalesce(nullif(parts.clock, ''), '0:00'), ',', '.') AS TIME) AS clock
            FROM split
        ), dated AS (
            SELECT *,
                coalesce({_as_formatted("parts.date", date_format)},
                    CASE WHEN regexp_matches(words, '^\d{{4}}|[a-zA-Z].*\d{{4}}$')
                    THEN try_strptime(words, {CLEAR_DATES}) END) AS clear_date,
                {day_first} AS day_first, {month_first} AS month_first
            FROM worded
        ), placed AS (
            SELECT *, clear_date IS NULL AND coalesce(day_first <> month_first, false) AS ambiguous_date,
                coalesce(clear_date, day_first, month_first)::DATE + clock + to_hours(CASE
                    WHEN lower(parts.half) = 'pm' AND hour(clock) < 12 THEN 12
                    WHEN lower(parts.half) = 'am' AND hour(clock) = 12 THEN -12 ELSE 0 END) AS wall_time,
                coalesce(try_cast(parts.hours AS INTEGER), 0) * 60
                    + coalesce(try_cast(parts.minutes AS INTEGER), 0) AS offset_minutes
            FROM dated
        )
        SELECT *, CASE
            WHEN common_time IS NOT NULL OR ambiguous_date THEN common_time
            WHEN parts.zone <> '' THEN {_utc("try_cast(wall_time || ' ' || parts.zone AS TIMESTAMPTZ)")}
            ELSE wall_time - to_minutes(CASE parts.sign WHEN '-' THEN -offset_minutes ELSE offset_minutes END)
        END AS timestamp FROM placed"""
