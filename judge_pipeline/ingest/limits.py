"""How large and how deeply nested a trace may be."""

import json
from typing import Any

MAX_TRACE_BYTES = 16 * 2**20
MAX_DEPTH = 200
TOO_LARGE = f"its text is over the limit of {MAX_TRACE_BYTES // 2**20} MB for a trace. Shorten it, or leave it out"
TOO_DEEP = f"its JSON is nested over the limit of {MAX_DEPTH} levels. Flatten it, or leave it out"
TEXT_BYTES = " + ".join(f"coalesce(strlen({name}), 0)" for name in ("input", "output", "reference", "context"))


class TooDeepError(Exception):
    pass


def parse_json(text: str) -> Any:
    """Raises ValueError or TooDeepError."""
    try:
        value = json.loads(text)
    except RecursionError:
        raise TooDeepError from None
    if text.count("[") + text.count("{") <= MAX_DEPTH:
        return value
    level = [value]
    for _ in range(MAX_DEPTH):
        children = (child for each in level for child in _children(each))
        if not (level := [child for child in children if isinstance(child, dict | list)]):
            return value
    raise TooDeepError


def _children(value: Any) -> Any:
    return value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()


def decoded(value: Any) -> Any:
    """What JSON text holds, even if it was encoded twice. Any other value is returned as it is."""
    inner = value
    for _ in range(2):
        if isinstance(inner, str) and inner.lstrip().startswith(("[", "{", '"')):
            try:
                inner = parse_json(inner)
            except ValueError:
                break
    return inner if isinstance(inner, dict | list) else value
