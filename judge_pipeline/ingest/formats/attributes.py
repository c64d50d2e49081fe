"""A span's attributes, under OpenTelemetry's GenAI conventions, current and legacy, or under OpenInference's."""

from collections import defaultdict
from typing import Any

from judge_pipeline.ingest.escapes import with_letters
from judge_pipeline.ingest.formats.span import GUARD_KINDS, Record, Span, as_object, first, nested, price
from judge_pipeline.ingest.limits import decoded
from judge_pipeline.ingest.messages.shapes import messages_in

ANSWERING_OPERATIONS = ("chat", "text_completion", "completion", "generate_content")
MODEL_KEYS = ("gen_ai.response.model", "llm.model_name", "gen_ai.request.model")
COST_KEYS = ("llm.cost.total", "gen_ai.usage.cost", "gen_ai.cost.total_cost")
METADATA_PREFIXES = ("metadata.", "traceloop.association.properties.", "app.")
# Their values are the user's own JSON, whose keys are not attribute names.
WHOLE_VALUES = ("arguments", ".value", ".content", "metadata")


def flattened(attributes: Record, prefix: str = "") -> Record:
    """Phoenix nests the names that OTLP spells out with dots."""
    flat: Record = {}
    for key, value in attributes.items():
        name = f"{prefix}{key}"
        if name.endswith("put_messages"):
            value = nested(value)
        if isinstance(value, list) and name.startswith("llm."):
            value = dict(enumerate(value))
        if isinstance(value, dict) and not name.endswith(WHOLE_VALUES):
            flat |= flattened(value, f"{name}.")
        elif value is not None:
            flat[name] = value
    return flat


def with_attributes(span: Span, attributes: Record) -> Span:
    span.model = first(attributes, *MODEL_KEYS)
    if kind := attributes.get("openinference.span.kind"):
        span.is_call = str(kind).upper() == "LLM"
        span.is_guard = str(kind).upper() in GUARD_KINDS
    elif operation := first(attributes, "gen_ai.operation.name", "llm.request.type"):
        span.is_call = operation in ANSWERING_OPERATIONS
    else:
        span.is_call = span.model is not None
    if span.is_call and span.model is None:
        # A call that failed has only the model that it asked for.
        span.model = first(as_object(attributes.get("llm.invocation_parameters")), "model")
    span.input = _content(attributes, "input", "gen_ai.prompt")
    span.output = _content(attributes, "output", "gen_ai.completion")
    instructions = first(attributes, "gen_ai.system_instructions")
    messages = messages_in(span.input) if instructions else None
    if messages:
        span.input = [{"role": "system", "parts": decoded(instructions)}, *messages]
    span.cost = price(first(attributes, *COST_KEYS))
    span.failed = span.failed or "error.type" in attributes
    span.tags = attributes.get("tag.tags")
    span.metadata = as_object(attributes.get("metadata")) | {
        key.removeprefix(prefix): value
        for key, value in attributes.items()
        if key.startswith(METADATA_PREFIXES)
        for prefix in METADATA_PREFIXES
        if key.startswith(prefix)
    }
    span.fields = span.fields | attributes
    return span


def _content(attributes: Record, side: str, legacy: str) -> Any:
    role = "user" if side == "input" else "assistant"
    messages = (
        messages_in(attributes.get(f"gen_ai.{side}.messages"))
        or [_message(each, role) for each in _listed(attributes, f"llm.{side}_messages", "message")]
        or [_message(each, role) for each in _listed(attributes, legacy)]
    )
    # GenAI lists one output message for each choice, and the first is the one that is used.
    if side == "output" and len(messages) > 1 and not any(key.startswith("llm.output_messages") for key in attributes):
        messages = messages[:1]
    return messages or first(attributes, legacy) or with_letters(first(attributes, f"{side}.value"))


def _listed(attributes: Record, prefix: str, inner: str = "") -> list[Record]:
    """The entries of PREFIX.N.INNER.KEY, in the order of N."""
    start = f"{prefix}."
    entries: dict[int, Record] = defaultdict(dict)
    for key, value in attributes.items():
        if key.startswith(start):
            place, _, rest = key[len(start) :].partition(".")
            if place.isdecimal():
                entries[int(place)][rest.removeprefix(f"{inner}.")] = value
    return [entries[place] for place in sorted(entries)]


def _message(fields: Record, usual_role: str) -> Record:
    calls = [
        {key.removeprefix("function."): value for key, value in call.items()}
        for call in _listed(fields, "tool_calls", "tool_call")
    ]
    content = fields.get("content") or _listed(fields, "contents", "message_content")
    # Some tracers write a list of parts as JSON text.
    if usual_role == "user" and isinstance(content, str) and content.startswith('[{"type":'):
        content = decoded(content)
    return fields | {"role": fields.get("role") or usual_role, "content": content, "tool_calls": calls}
