"""Take what matches the user's patterns out of a text, however the text is escaped."""

import json
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from judge_pipeline.deadlines import OutOfTime, deadline
from judge_pipeline.errors import InputError
from judge_pipeline.patterns import spans

MARK = "[redacted]"
ESCAPE = re.compile(r'\\(?:u(?i:d[89ab][0-9a-f]{2})\\u(?i:d[c-f][0-9a-f]{2})|u[0-9a-fA-F]{4}|["\\/bfnrt])')
# JSON may hold JSON as a string, as a tool's result inside a message does.
MOST_DECODINGS = 5
SECONDS_FOR_A_TEXT, SECONDS_FOR_A_MILLION_CHARACTERS = 5, 2

Span = tuple[int, int]


def redact(text: str, patterns: Sequence[str]) -> str:
    """Text without a match stays byte for byte, and JSON stays JSON. Raises InputError for an endless pattern."""
    if not patterns:
        return text
    with _in_time(text):
        cleaned = _redact_text(text, patterns)
        if not text.lstrip().startswith(("{", "[")) or _is_clean_json(cleaned, patterns):
            return cleaned
        # A number matched, or a pattern matches only a value as a whole.
        with suppress(ValueError, RecursionError):
            return _redact_text(_dump(_redact_values(json.loads(text), patterns)), patterns)
        return cleaned


def redact_json(text: str, patterns: Sequence[str]) -> str:
    """Value by value. What cannot be read so is dropped."""
    with _in_time(text):
        try:
            value = json.loads(text)
            cleaned = _redact_values(value, patterns)
            return text if cleaned == value else _dump(cleaned)
        except (ValueError, RecursionError):
            return "{}"


@contextmanager
def _in_time(text: str) -> Iterator[None]:
    seconds = SECONDS_FOR_A_TEXT + SECONDS_FOR_A_MILLION_CHARACTERS * len(text) / 10**6
    try:
        with deadline(seconds):
            yield
    except OutOfTime:
        raise InputError(
            f"pipeline.yaml: a pattern in traces.redact took over {seconds:.0f} seconds on a text of {len(text):,} "
            "characters. Bound its repeats, as with {1,64} in place of +, and do not nest them."
        ) from None


def _dump(value: Any) -> str:
    """Half of a surrogate pair is legal in JSON but not in the database."""
    return json.dumps(value, ensure_ascii=False).encode(errors="replace").decode()


def _is_clean_json(text: str, patterns: Sequence[str]) -> bool:
    try:
        value = json.loads(text, parse_constant=str)
        return bool(_redact_values(value, patterns) == value)
    except (ValueError, RecursionError):
        return False


def _redact_values(value: Any, patterns: Sequence[str]) -> Any:
    if isinstance(value, dict):
        return {_redact_text(key, patterns): _redact_values(each, patterns) for key, each in value.items()}
    if isinstance(value, list):
        return [_redact_values(each, patterns) for each in value]
    if value is None or isinstance(value, bool):
        return value
    cleaned = _redact_text(str(value), patterns)
    return value if cleaned == str(value) else cleaned


def _redact_text(text: str, patterns: Sequence[str]) -> str:
    """All patterns see the original text, so that one's mark cannot hide a part of another's match."""
    pieces, position = [], 0
    for start, end in sorted(_matches(text, patterns, MOST_DECODINGS)):
        is_in_a_mark = MARK in text[max(end - len(MARK), 0) : start + len(MARK)]
        if start < end and not is_in_a_mark:
            pieces += [text[position:start], MARK] if start >= position else []
            position = max(position, end)
    return "".join([*pieces, text[position:]])


def _matches(text: str, patterns: Sequence[str], decodings_left: int) -> list[Span]:
    """The spans that match as the text stands, or once its JSON escapes are decoded."""
    found = [span for pattern in patterns for span in spans(pattern, text)]
    if not decodings_left or not ESCAPE.search(text):
        return found
    decoded = _Decoded(text)
    within = _matches(decoded.text, patterns, decodings_left - 1)
    return [
        *((decoded.after_escape(start), decoded.after_escape(end)) for start, end in found),
        *((decoded.place_before(start), decoded.place_before(end)) for start, end in within),
    ]


class _Decoded:
    """A text with each escape turned into its one character, and the way back to the original's places."""

    def __init__(self, original: str) -> None:
        self._escapes = [match.span() for match in ESCAPE.finditer(original)]
        self.text = ESCAPE.sub(_character, original)
        # By escape: the place after its character in the decoded text, and how much shorter that text is up to there.
        self._ends, self._savings = [0], [0]
        for start, end in self._escapes:
            self._savings.append(self._savings[-1] + end - start - 1)
            self._ends.append(end - self._savings[-1])

    def place_before(self, place: int) -> int:
        """Where a place in the decoded text was before decoding."""
        return place + self._savings[bisect_right(self._ends, place) - 1]

    def after_escape(self, place: int) -> int:
        """Move a place in the original out of an escape, since half of one would break the JSON."""
        index = bisect_right(self._escapes, (place, 0)) - 1
        return max(place, self._escapes[index][1]) if index >= 0 else place


def _character(escape: re.Match[str]) -> str:
    return str(json.loads(f'"{escape[0]}"'))
