"""How large a file, a row and a trace may be, and how deeply JSON may be nested."""

import json
from typing import Any

from pydantic_core import from_json

# These hold for a file that is read whole: a label file or a workbook.
MAX_FILE_BYTES = 200_000_000
MAX_CELLS = 20_000_000
FILE_TOO_LARGE = f"it is larger than {MAX_FILE_BYTES // 10**6} MB, packed or unpacked. Split it."
TOO_MANY_CELLS = f"it spans more than {MAX_CELLS:,} cells. Delete stray cells far from the table, or split it."

MAX_TITLE_ROWS = 100
MAX_LINE_CHARACTERS = 32 * 2**20
MAX_CELL_CHARACTERS = 64 * 2**20
MAX_RECORD_BYTES = 32 * 2**20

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
        # This parser is the faster, and has our limit on depth.
        return from_json(text, cache_strings="keys")
    except (ValueError, TypeError):
        return _parse_with_python(text)


def _parse_with_python(text: str) -> Any:
    """Python's parser takes half an emoji too, and lets deep JSON be told from broken."""
    try:
        value = json.loads(text)
    except RecursionError:
        raise TooDeepError from None
    if text.count("[") + text.count("{") <= MAX_DEPTH:
        return value
    level = [value]
    for _ in range(MAX_DEPTH):
        children = (child for each in level for child in _children(each))
        level = [child for child in children if isinstance(child, dict | list)]
        if not level:
            return value
    raise TooDeepError


def _children(value: Any) -> Any:
    if isinstance(value, dict):
        return value.values()
    return value if isinstance(value, list) else ()


def decoded(value: Any) -> Any:
    """What JSON text holds, even if it was encoded twice. Any other value is returned as it is."""
    if not isinstance(value, str):
        return value
    inner = value
    for _ in range(2):
        if isinstance(inner, str) and inner.lstrip().startswith(("[", "{", '"')):
            try:
                inner = parse_json(inner)
            except ValueError:
                break
    return inner if isinstance(inner, dict | list) else value
