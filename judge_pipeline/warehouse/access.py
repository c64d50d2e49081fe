"""Find the tables that a piece of our own SQL reads and writes."""

import re
from functools import cache

from judge_pipeline.schema import TABLES
from judge_pipeline.warehouse.views import VIEWS

TEXTS_AND_COMMENTS = re.compile(r"'(?:[^']|'')*'|--[^\n]*")
WRITTEN = re.compile(r"\b(?:INSERT\s+INTO|DELETE\s+FROM|UPDATE)\s+(\w+)\b(?!\.)")
NAMED = re.compile(r"\b(?:FROM|JOIN|USING)\s+(\w+)\b(?![.(])")
# A query may give one of its own parts the name of a table.
DEFINED = re.compile(r"(?:\bWITH|,)\s+(\w+)\s+AS\s+\(")
VIEW_QUERIES = dict(re.findall(r"CREATE TEMP VIEW (\w+) AS\s(.*?);", TEXTS_AND_COMMENTS.sub("", VIEWS), re.DOTALL))
NAMES = {table.name for table in TABLES} | set(VIEW_QUERIES)


@cache
def tables_read(sql: str) -> frozenset[str]:
    """Return the names of the tables and views that the SQL reads."""
    code = TEXTS_AND_COMMENTS.sub("", sql)
    return frozenset(NAMES.intersection(NAMED.findall(code)).difference(DEFINED.findall(code)))


@cache
def tables_written(sql: str) -> frozenset[str]:
    code = TEXTS_AND_COMMENTS.sub("", sql)
    return frozenset(NAMES.intersection(WRITTEN.findall(code)))


def tables_behind(name: str) -> set[str]:
    """Return the name itself and, for a view, all the views and tables that it is made of."""
    parts = tables_read(VIEW_QUERIES[name]) if name in VIEW_QUERIES else ()
    return {name}.union(*map(tables_behind, parts))
