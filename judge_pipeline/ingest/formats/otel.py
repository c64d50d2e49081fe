"""Spans in OTLP JSON, or one to a row as Phoenix exports them."""

from collections.abc import Callable, Iterator
from typing import Any

from judge_pipeline.hashing import digest
from judge_pipeline.ingest.formats.attributes import MODEL_KEYS, flattened, with_attributes
from judge_pipeline.ingest.formats.span import Format, Record, Span, as_object, first
from judge_pipeline.ingest.limits import decoded

ENVELOPES = ("resourcespans", "resource_spans", "batches")
SCOPES = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans")
TRACE_KEYS = ("traceId", "trace_id")
ERROR_CODES = ("2", "STATUS_CODE_ERROR", "ERROR")
CAPTURE_CONTENT = "Turn on content capture, as with OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"


def _otlp_spans(record: Record, is_wanted: Callable[[Any], bool] | None = None) -> Iterator[Span]:
    for batch in decoded(first(record, *ENVELOPES)) or ():
        resource = _attributes(as_object(batch.get("resource")).get("attributes"))
        for scope in first(batch, *SCOPES) or ():
            for each in scope.get("spans") or ():
                if is_wanted is None or is_wanted(first(each, *TRACE_KEYS)):
                    yield _otlp_span(each, resource)


def _otlp_span(step: Record, resource: Record) -> Span:
    attributes = resource | _attributes(step.get("attributes"))
    # For a time the conventions put the prompt and the completion in events.
    for event in step.get("events") or ():
        if str(event.get("name")).startswith("gen_ai."):
            attributes = _attributes(event.get("attributes")) | attributes
    span = Span(
        id=first(step, "spanId", "span_id"),
        trace=first(step, *TRACE_KEYS),
        parent=first(step, "parentSpanId", "parent_span_id"),
        start=first(step, "startTimeUnixNano", "start_time_unix_nano"),
        end=first(step, "endTimeUnixNano", "end_time_unix_nano"),
        failed=str(as_object(step.get("status")).get("code")) in ERROR_CODES,
        fields={"name": step.get("name")},
    )
    return with_attributes(span, attributes)


def _attributes(pairs: list[Record] | None) -> Record:
    return {pair["key"]: _value(pair.get("value")) for pair in pairs or ()}


def _value(typed: Record | None) -> Any:
    # Phoenix's API writes every kind of value, and null for all but one.
    for kind, value in (typed or {}).items():
        if value is None:
            continue
        if not kind.startswith(("array", "kvlist")):
            return value
        inner = as_object(value).get("values")
        return [_value(each) for each in inner or ()] if kind.startswith("array") else _attributes(inner)
    return None


def _fits_flat(columns: set[str]) -> bool:
    names = {name.removeprefix("attributes.") for name in columns}
    marks = {"openinference.span.kind", "context.span_id", *MODEL_KEYS}
    return bool(names & marks) or {"context", "attributes", "start_time"} <= names or names == {"data", "next_cursor"}


def _flat_spans(record: Record) -> Iterator[Span]:
    rows = decoded(record["data"]) if "next_cursor" in record else [record]
    for row in rows:
        # One of Phoenix's two APIs gives a page of OTLP spans with no batch around them.
        is_otlp = "start_time_unix_nano" in row and isinstance(row.get("attributes"), list)
        yield _otlp_span(row, {}) if is_otlp else _flat_span(row)


def _flat_span(row: Record) -> Span:
    named = {key.removeprefix("attributes."): value for key, value in row.items() if key != "attributes"}
    named.update(as_object(row.get("attributes")))
    named["context"] = as_object(row.get("context"))
    fields = flattened(named)
    if kind := fields.get("span_kind"):
        fields.setdefault("openinference.span.kind", kind)
    span = Span(
        id=first(fields, "context.span_id", "span_id", "gen_ai.response.id") or digest(row, length=24),
        trace=first(fields, "context.trace_id", "trace_id"),
        parent=first(fields, "parent_id", "parent_span_id"),
        start=first(fields, "start_time", "timestamp"),
        end=fields.get("end_time"),
        failed=str(first(fields, "status_code", "status.status_code")) in ERROR_CODES,
        fields=row,
    )
    return with_attributes(span, fields)


OTLP = Format("OTLP spans", lambda columns: bool(columns & set(ENVELOPES)), _otlp_spans, CAPTURE_CONTENT, _otlp_spans)
FLAT_SPANS = Format("flat spans", _fits_flat, _flat_spans, CAPTURE_CONTENT)
