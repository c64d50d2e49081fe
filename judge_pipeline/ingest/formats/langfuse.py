"""Langfuse observations: blob exports in snake_case; UI and API exports and single traces in camelCase."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

from judge_pipeline.ingest.escapes import with_letters
from judge_pipeline.ingest.formats.span import GUARD_KINDS, Format, Record, Span, as_object, first, price
from judge_pipeline.ingest.limits import decoded

# Langfuse copies a span's attributes here, and with them the whole conversation.
TRACER_METADATA = ("attributes", "resourceAttributes", "scope")
# Langfuse records its own evaluators and experiments in environments of this name.
OWN_ENVIRONMENTS = "langfuse-"
TRACES_TABLE = {"id", "timestamp", "projectid", "name", "metadata", "tags"}
OTHER_TABLES = ({"id", "projectid", "name", "source", "value"}, {"projectid", "tables"})


@lru_cache(1024)
def _plain(name: str) -> str:
    return name.replace("_", "").lower()


def is_traces_table(columns: Iterable[str]) -> bool:
    """It names no model, but has the tags and metadata of the traces whose calls are in the observations."""
    names = set(map(_plain, columns))
    return names >= TRACES_TABLE and not names & {"model", "traceid"}


def is_other_table(columns: Iterable[str]) -> bool:
    """A blob export also has folders of scores and of manifests."""
    names = set(map(_plain, columns))
    return any(names >= table for table in OTHER_TABLES) and not names & {"input", "output"}


def _fits(columns: set[str]) -> bool:
    is_table = {"id", "traceid", "type", "starttime"} <= set(map(_plain, columns))
    return is_table or is_traces_table(columns) or "observations" in columns or columns == {"data", "meta"}


def _spans(record: Record) -> Iterator[Span]:
    if "observations" in record:
        steps = [_as_step(as_object(record.get("trace")) or record), *decoded(record["observations"])]
    elif "meta" in record:
        steps = decoded(record["data"])
    else:
        steps = [record if "type" in record else _as_step(record)]
    for step in steps:
        if not str(step.get("environment")).startswith(OWN_ENVIRONMENTS):
            yield _observation(step)


def _as_step(trace: Record) -> Record:
    """A trace's own record as its outermost step. Its time and cost are those of its observations."""
    kept = {key: value for key, value in trace.items() if _plain(key) not in ("starttime", "totalcost")}
    return kept | {"traceId": trace.get("id"), "type": "TRACE"}


def _observation(record: Record) -> Span:
    fields = dict(zip(map(_plain, record.keys()), record.values(), strict=True))
    metadata = as_object(fields.get("tracemetadata")) | as_object(fields.get("metadata"))
    cost = first(fields, "totalcost", "calculatedtotalcost") or as_object(fields.get("costdetails")).get("total")
    kind = str(fields.get("type")).upper()
    return Span(
        id=fields.get("id"),
        trace=first(fields, "traceid"),
        parent=first(fields, "parentobservationid"),
        is_call=kind == "GENERATION",
        is_guard=kind in GUARD_KINDS,
        start=fields.get("starttime"),
        end=fields.get("endtime"),
        model=first(fields, "providedmodelname", "model"),
        input=_unquoted(first(fields, "input")),
        output=with_letters(_unquoted(None if fields.get("output") == "" else fields.get("output"))),
        cost=price(cost),
        failed=fields.get("level") == "ERROR",
        metadata={key: value for key, value in metadata.items() if key not in TRACER_METADATA},
        tags=first(fields, "tags", "tracetags"),
        fields=record,
    )


def _unquoted(value: Any) -> Any:
    if isinstance(value, str) and value.startswith('"'):
        with suppress(ValueError):
            return json.loads(value)
    return value


LANGFUSE = Format("Langfuse", _fits, _spans, "Export the input and output fields too")
