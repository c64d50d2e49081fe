"""What every format's records are turned into: a step of a trace, which may be a model call."""

import ast
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from judge_pipeline.ingest.limits import decoded

Record = dict[str, Any]
# Langfuse and OpenInference both name such steps so.
GUARD_KINDS = ("GUARDRAIL", "EVALUATOR")
UNSET: tuple[Any, ...] = ("", "{}", "[]", "null", {}, [])
# Python's parser takes many times a text's size in memory.
MAX_PYTHON_CHARACTERS = 2**20


@dataclass(slots=True)
class Span:
    id: Any
    # None where a call is a trace of its own.
    trace: Any = None
    parent: Any = None
    # The gateway's own id for a call, where `id` is the provider's.
    gateway_id: Any = None
    is_call: bool = True
    # Whether the step checks or grades an answer, so that the calls under it give none.
    is_guard: bool = False
    start: Any = None
    end: Any = None
    model: Any = None
    input: Any = None
    output: Any = None
    cost: float | None = None
    failed: bool = False
    metadata: Record = field(default_factory=dict)
    tags: Any = None
    # The export's own fields, for the user's expressions.
    fields: Record = field(default_factory=dict)


class Format(NamedTuple):
    name: str
    # Both are given folded column names.
    fits: Callable[[set[str]], bool]
    spans: Callable[[Record], Iterable[Span]]
    no_content: str
    # Where a record holds many traces: the spans of those that pass a test, without the work for the others.
    spans_of_traces: Callable[[Record, Callable[[Any], bool]], Iterable[Span]] | None = None


def first(record: Record, *keys: str) -> Any:
    """Exports write an unset field as null, as empty text or as an empty object."""
    for key in keys:
        value = record.get(key)
        if value is not None and value not in UNSET:
            return value
    return None


def nested(value: Any) -> Any:
    """The list or object in a cell. It is JSON, or as Python writes it where pandas has saved the table as CSV."""
    value = decoded(value)
    if isinstance(value, str) and value.startswith(("{'", "['", "[{'")) and len(value) <= MAX_PYTHON_CHARACTERS:
        with suppress(ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
            return ast.literal_eval(value)
    return value


def as_object(value: Any) -> Record:
    if isinstance(value, str):
        value = nested(value)
    return value if isinstance(value, dict) else {}


def price(value: Any) -> float | None:
    """Tools log 0 for a model that they have no price for."""
    return float(value or 0) or None
