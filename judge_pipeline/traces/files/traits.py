"""What the reading of a row takes from the rest of its file, as SQL aggregates over the file's rows.

Files that agree in all of these read the same as one table as they do alone. A rule that looks at a whole file
needs its trait here.
"""

from judge_pipeline.config.reading import ReadOptions
from judge_pipeline.config.settings import Settings, fold
from judge_pipeline.ingest.mapping import JSON_KIND, mentioned_names
from judge_pipeline.ingest.spelling import NUMBERED_DATE, ROWS_GLANCED_AT
from judge_pipeline.ingest.table import InputTable
from judge_pipeline.ingest.trace_columns import decimal_comma_test
from judge_pipeline.traces.files.own_calls import judges_model_test


def traits_of_columns(table: InputTable, options: ReadOptions) -> list[str]:
    """Before the mapping: whether there are rows, which keys they have, and the types of those that it names."""
    traits = [] if table.is_columnar else ["count(*) > 0"]
    if table.record:
        traits.append(f"list_sort(list_distinct(flatten(list(DISTINCT json_keys({table.record})))))")
    mentioned = [table.column(fold(name)) for name in sorted(mentioned_names(options))]
    return traits + [_all_of(JSON_KIND.format(column.sql)) for column in mentioned if column.type == "JSON"]


def traits_of_values(table: InputTable, settings: Settings) -> list[str]:
    """After the mapping: how numbers and dates are written, and whether our judge's calls may be among the rows."""
    tests = decimal_comma_test(table), judges_model_test(settings, table)
    traits = [f"coalesce(bool_or({test}), false)" for test in tests if test]
    timestamp = table.column("timestamp")
    if not table.date_format and timestamp.type in ("VARCHAR", "JSON"):
        date = f"nullif(regexp_extract({timestamp.text}, {NUMBERED_DATE}), '')"
        # Whether such dates count at all can depend on how far down they start, so that file is like no other.
        may_start_late = f"count({date}) BETWEEN 1 AND count(*) - {ROWS_GLANCED_AT}"
        traits += [_all_of(date), f"CASE WHEN {may_start_late} THEN min(row) END"]
    return traits


def _all_of(value: str) -> str:
    return f"list_sort(list_distinct(list(DISTINCT {value})))"
