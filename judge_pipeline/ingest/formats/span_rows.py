"""Turn an export's records into a row for each span. This needs no database, so any process can do it."""

import gc
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import polars as pl

from judge_pipeline.ingest.conversations import as_text, has_question, readable
from judge_pipeline.ingest.escapes import whole_text
from judge_pipeline.ingest.formats.chat import CHAT, READ_FIELDS
from judge_pipeline.ingest.formats.keys import folded_keys
from judge_pipeline.ingest.formats.roots import answer_in, is_words, question_in
from judge_pipeline.ingest.formats.span import Format, Record, Span, nested
from judge_pipeline.ingest.limits import TOO_DEEP, TooDeepError, parse_json
from judge_pipeline.ingest.trace_columns import LAYOUT

LIFTED = ("request_id", "unit_id", "category", "policy", "arm", "reference", "context")
# A call's own `request_id` or `context` is something else than ours.
OWN_LIFTED = ("category", "policy", "arm", "reference")
TEXTS = ("input", "output", "seen_answer")
SCHEMA = pl.Schema(
    {
        "record": pl.Int64(),
        "cost": pl.Float64(),
        **dict.fromkeys(("is_call", "is_guard", "failed", "has_content", "has_question"), pl.Boolean()),
        **dict.fromkeys(("fault", "id", "gateway_id", "trace", "parent", "start_text", "end_text"), pl.String()),
        **dict.fromkeys(("model", *TEXTS, "fields"), pl.String()),
    }
)


# A record's number, its fault and its JSON.
RecordText = tuple[int, str | None, str | None]


@dataclass
class Findings:
    """What the spans so far have shown. It settles which columns the export has."""

    field_names: set[str] = field(default_factory=set)
    has_times: bool = False
    has_models: bool = False

    def add(self, other: "Findings") -> None:
        self.field_names |= other.field_names
        self.has_times |= other.has_times
        self.has_models |= other.has_models


@dataclass(frozen=True)
class Converter:
    format: Format
    # The folded names that the user's expressions mention.
    mentioned: Collection[str]
    # Where these are given, other traces' spans are passed over. None stands for the spans of no trace.
    only_traces: Collection[str | None] | None = None

    def convert(self, records: Iterable[RecordText]) -> tuple[pl.DataFrame, Findings]:
        found = Findings()
        rows = []
        with _no_search_for_cycles():
            for number, fault, text in records:
                of_record: list[Record] = [{"fault": fault}] if fault else self._rows_of(text or "", found)
                for row in of_record:
                    row["record"] = number
                    rows.append(row)
        return pl.DataFrame(rows, SCHEMA), found

    def _rows_of(self, text: str, found: Findings) -> list[Record]:
        try:
            record = parse_json(text)
            spans = self._spans(dict(zip(folded_keys(record), record.values(), strict=True)))
            return [self._row(span, found) for span in spans]
        except TooDeepError:
            return [{"fault": TOO_DEEP}]
        except (AttributeError, LookupError, TypeError, ValueError):
            return [{"fault": f"its fields do not have the types that {self.format.name} has. Export it again"}]

    def _spans(self, record: Record) -> Iterable[Span]:
        wanted = self.only_traces
        if wanted is None:
            return self.format.spans(record)
        if self.format.spans_of_traces:
            return self.format.spans_of_traces(record, lambda trace: _name(trace) in wanted)
        return (span for span in self.format.spans(record) if _name(span.trace) in wanted)

    def _row(self, span: Span, found: Findings) -> Record:
        texts = _texts_of_call(span) if span.is_call else _texts_of_step(span)
        found.has_times |= span.start is not None
        found.has_models |= span.model is not None
        fields = self._fields(span)
        found.field_names.update(fields)
        return {
            "id": _name(span.id),
            "gateway_id": _name(span.gateway_id),
            "trace": _name(span.trace),
            "parent": _name(span.parent),
            "model": _name(span.model),
            "start_text": _name(span.start),
            "end_text": _name(span.end),
            **{name: text and whole_text(text) for name, text in texts.items()},
            "is_call": span.is_call,
            "is_guard": span.is_guard,
            "failed": span.failed,
            "has_content": texts.get("output") is not None,
            "has_question": has_question(texts.get("input")),
            "cost": span.cost,
            "fields": whole_text(as_text(fields)) if fields else "{}",
        }

    def _fields(self, span: Span) -> Record:
        tags = nested(span.tags)
        tags = tags if isinstance(tags, list) else []
        fields = {}
        if given := _tag_values(tags) | span.metadata:
            named = dict(zip(folded_keys(given), given.values(), strict=True))
            fields = {name: named[name] for name in LIFTED if named.get(name) is not None}
        fields |= self._own_fields(span)
        fields.pop("metadata", None)
        if span.metadata:
            fields["metadata"] = span.metadata
        if tags:
            fields["tags"] = tags
        return fields

    def _own_fields(self, span: Span) -> Record:
        """Return those of the export's own fields that are kept as columns."""
        names = folded_keys(span.fields)
        is_chat = self.format.name == CHAT.name
        if not is_chat and self._kept_names.isdisjoint(names):
            return {}
        own = {name: value for name, value in zip(names, span.fields.values(), strict=True) if value is not None}
        unread = own.keys() - {*READ_FIELDS, *LAYOUT.required} if is_chat else ()
        return {name: value for name, value in own.items() if name in unread or name in self._kept_names}

    @cached_property
    def _kept_names(self) -> set[str]:
        return set(self.mentioned).difference(LAYOUT.known).union(OWN_LIFTED)


@contextmanager
def _no_search_for_cycles() -> Iterator[None]:
    """JSON makes many objects and no cycle, and Python would spend a tenth of the time on looking for one."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _name(value: Any) -> str | None:
    return None if value is None else whole_text(as_text(value)) or None


def _tag_values(tags: list[object]) -> Record:
    """Return the values of the tags that are written like `policy:cheap` or `policy=cheap`."""
    values = {}
    for tag in tags:
        name, mark, value = str(tag).replace("=", ":", 1).partition(":")
        if mark:
            values[name] = value
    return values


def _texts_of_call(span: Span) -> dict[str, str | None]:
    if span.input is None or span.output is None:
        return {}
    asked, answered = readable(span.input, span.output)
    return {"input": asked, "output": answered}


def _texts_of_step(span: Span) -> dict[str, str | None]:
    """Only the outermost step shows what the user asked and saw. A program's state is never the output."""
    if span.parent is not None:
        return {}
    texts = {"input": question_in(span.input) if span.input else None, "seen_answer": answer_in(span.output)}
    if span.output is not None and is_words(span.output):
        asked, texts["output"] = readable(span.input, span.output)
        texts["input"] = asked if span.input and is_words(span.input) else None
    return texts
