"""Take text out of a database's private columns. It may be our own, or a snapshot of this or an earlier release."""

import json
from collections.abc import Callable, Iterator
from functools import partial

import polars as pl

from judge_pipeline.judging.quotations import QUOTING
from judge_pipeline.judging.specs import Example, JudgeSpec
from judge_pipeline.privacy.cleaner import Cleaner
from judge_pipeline.privacy.slices import forget_slice_values
from judge_pipeline.redaction import redact_json
from judge_pipeline.schema import TABLES
from judge_pipeline.schema.judging import GUIDANCE_CALL, JUDGE_CALLS
from judge_pipeline.schema.table import Column, Table
from judge_pipeline.traces.files.stored_text import redact_extra
from judge_pipeline.warehouse.rewriting import rewrite_column
from judge_pipeline.warehouse.store import Store

# A view is left out. It shows what is left in the tables behind it.
STORED_COLUMNS = """
SELECT (table_name, column_name) FROM duckdb_columns SEMI JOIN duckdb_tables USING (database_name, table_name)
"""
IS_ERASED = "trace_id IN (SELECT trace_id FROM erased_ids)"
# Nothing records which traces the writer of a judge's guidance was shown.
MAY_QUOTE_ERASED = f"({IS_ERASED} OR starts_with(trace_id, '{GUIDANCE_CALL}'))"
# A snapshot has no column for the cause, so the reason is cut where its first words end.
WITHOUT_QUOTATION = f"IF(split_part(reason, ': ', 1) IN {QUOTING}, split_part(reason, ': ', 1), reason)"
# What an erased trace's column holds, where that is not NULL.
BLANKS = {"input": "''", "output": "''", "extra": "'{}'", "reason": WITHOUT_QUOTATION}
EXAMPLE_TEXTS = ("input", "output", "reference", "context", "note")


def scrub_tables(store: Store, cleaner: Cleaner) -> None:
    ids = pl.DataFrame({"trace_id": list(cleaner.trace_ids)}, {"trace_id": pl.String})
    with store.view("erased_ids", ids), store.transaction():
        for table, column in _stored_columns(store):
            if column.is_private or column.name == "is_erased":
                _erase(store, cleaner, table, column)
            if cleaner.patterns and (change := _redaction(cleaner, column)):
                rewrite_column(store, table.name, column.name, change)
        forget_slice_values(store)


def _stored_columns(store: Store) -> Iterator[tuple[Table, Column]]:
    stored = set(store.column(STORED_COLUMNS))
    return ((table, column) for table in TABLES for column in table.columns if (table.name, column.name) in stored)


def _erase(store: Store, cleaner: Cleaner, table: Table, column: Column) -> None:
    if column.name == "spec":
        rewrite_column(store, table.name, column.name, partial(_clean_examples, cleaner), "len(example_ids) > 0")
    elif column.name == "opinions":
        rewrite_column(store, table.name, column.name, _without_notes, IS_ERASED)
    elif any(each.name == "trace_id" for each in table.columns):
        blank = "true" if column.name == "is_erased" else BLANKS.get(column.name, "NULL")
        is_left = f"{column.name} IS DISTINCT FROM {blank}"
        is_gone = MAY_QUOTE_ERASED if table is JUDGE_CALLS and cleaner.trace_ids else IS_ERASED
        store.execute(f"UPDATE {table.name} SET {column.name} = {blank} WHERE {is_gone} AND {is_left}")
    elif cleaner.trace_ids:
        rewrite_column(store, table.name, column.name, cleaner.message)


def _redaction(cleaner: Cleaner, column: Column) -> Callable[[str], str] | None:
    """A judge's settings are the user's own. Its probabilities are neither shown nor published, and give its scores."""
    if column.name in ("spec", "logprobs") or not (column.is_private or column.name == "category"):
        return None
    if column.name == "extra":
        return partial(redact_extra, patterns=cleaner.patterns)
    return partial(redact_json, patterns=cleaner.patterns) if column.type == "JSON" else cleaner.text


def _without_notes(opinions: str) -> str:
    return json.dumps([opinion | {"note": None} for opinion in json.loads(opinions)], separators=(",", ":"))


def _redacted_example(cleaner: Cleaner, example: Example) -> Example:
    redacted = dict(example)
    for name in EXAMPLE_TEXTS:
        if example.get(name):
            redacted[name] = cleaner.text(example[name])
    if example.get("extra"):
        redacted["extra"] = redact_json(example["extra"], cleaner.patterns)
    return redacted


def _clean_examples(cleaner: Cleaner, stored_spec: str) -> str:
    def cleaned(examples: tuple[Example, ...]) -> tuple[Example, ...]:
        kept = [example for example in examples if example["trace_id"] not in cleaner.trace_ids]
        return tuple(_redacted_example(cleaner, example) for example in kept)

    spec = JudgeSpec.model_validate_json(stored_spec)
    written = spec.with_examples(cleaned).model_dump_json(exclude_defaults=True)
    return stored_spec if json.loads(written) == json.loads(stored_spec) else written
