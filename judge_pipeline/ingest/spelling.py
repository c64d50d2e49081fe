"""Whether a file writes the day or the month first, and decimal commas, going by the cells that leave no doubt."""

from typing import NamedTuple

from judge_pipeline.ingest.table import InputTable
from judge_pipeline.ingest.timestamps import DAY_FIRST, MONTH_FIRST
from judge_pipeline.warehouse.store import Store

NUMBERED_DATE = r"'^\s*(?:[A-Za-z]+,? )?(\d{1,2})[ ./-]+(\d{1,2})[ ./-]+20\d\d(?:\D|$)'"
ROWS_GLANCED_AT = 1000


class Spelling(NamedTuple):
    date_format: str | None = None
    decimal_commas: bool = False


def spelling_of(store: Store, table: InputTable, comma_test: str | None) -> Spelling:
    """Return how dates and numbers are written. It rests on all rows, so that chosen ones are read the same again."""
    questions = []
    if _may_tell_date_format(store, table):
        questions.append(f"{date_format_in(table.column('timestamp').text)} AS date_format")
    if comma_test:
        questions.append(f"bool_or({comma_test}) IS true AS decimal_commas")
    known = Spelling(table.date_format)
    if not questions:
        return known
    (answers,) = table.ask(store, f"SELECT {', '.join(questions)} FROM all_rows")
    return known._replace(**answers)


def _may_tell_date_format(store: Store, table: InputTable) -> bool:
    column = table.column("timestamp")
    if table.date_format or column.type not in ("VARCHAR", "JSON"):
        return False
    if not table.record:
        return True
    # Going through a JSON file once more takes long, so that is done only if it starts with such dates.
    first_texts = f"SELECT {column.text} AS text FROM all_rows LIMIT {ROWS_GLANCED_AT}"
    (glance,) = table.ask(store, f"SELECT bool_or(regexp_matches(text, {NUMBERED_DATE})) AS found FROM ({first_texts})")
    return bool(glance["found"])


def date_format_in(text: str) -> str:
    """An SQL aggregate for the format of these dates. It is NULL if no date tells or the dates disagree."""
    one, other = (f"try_cast(regexp_extract({text}, {NUMBERED_DATE}, {group}) AS INTEGER)" for group in (1, 2))
    # Most dates start with their year, which is found many times faster than the pattern is ruled out.
    told = f"""CASE
        WHEN starts_with({text}, '202') THEN NULL
        WHEN NOT regexp_matches({text}, {NUMBERED_DATE}) THEN NULL
        WHEN {one} BETWEEN 13 AND 31 AND {other} BETWEEN 1 AND 12 THEN '{DAY_FIRST}'
        WHEN {one} BETWEEN 1 AND 12 AND {other} BETWEEN 13 AND 31 THEN '{MONTH_FIRST}' END"""
    return f"CASE WHEN min({told}) = max({told}) THEN min({told}) END"
