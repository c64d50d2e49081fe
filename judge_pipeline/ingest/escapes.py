r"""JSON's `\u` escapes: the letters that they hide, and the half of an emoji that is left when a text is cut."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from judge_pipeline.ingest.limits import parse_json

# An emoji is escaped as a first and a second half. This finds either one without the other.
LONE_HALF = re.compile(
    rb"\\u[dD](?:[89abAB][0-9a-fA-F]{2}(?!\\u[dD][c-fC-F])|(?<!\\u[dD][89abAB]..\\u[dD])[c-fC-F][0-9a-fA-F]{2})"
)
REPLACEMENT = rb"\ufffd"
IN_ESCAPES = b"\\u0123456789abcdefABCDEF"
BLOCK_BYTES = 2**20
# An escaped backslash is matched too, so that it starts no escape. Escapes of ASCII may be needed, and stay.
LETTER = r"u(?!00[0-9])[0-9a-fA-F]{4}"
ESCAPED_LETTERS = re.compile(rf"\\(?:\\|({LETTER}(?:\\{LETTER})*))")


def with_letters(value: Any) -> Any:
    """Write out the escaped letters in JSON text, and change nothing else. Any other value is returned as it is."""
    if isinstance(value, str) and "\\u" in value and value.lstrip().startswith(("[", "{")):
        with suppress(ValueError):
            parse_json(value)
            return ESCAPED_LETTERS.sub(_letters, value)
    return value


def _letters(found: re.Match[str]) -> str:
    return whole_text(json.loads(f'"{found[0]}"')) if found[1] else found[0]


def whole_text(text: str) -> str:
    """Put U+FFFD for each half of an emoji, which UTF-8 cannot hold. Halves that have met again are joined."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def whole_json(content: bytes) -> bytes:
    """Put U+FFFD for each escaped half of an emoji."""
    return LONE_HALF.sub(_replacement, content)


def _replacement(found: re.Match[bytes]) -> bytes:
    start = found.start()
    while start and found.string[start - 1] == ord("\\"):
        start -= 1
    is_escape = (found.start() - start) % 2 == 0
    return REPLACEMENT if is_escape else found[0]


def whole_json_file(path: Path, scratch: Path) -> Path:
    """Return the file, or a mended copy if it has half an emoji, for which DuckDB would refuse a record or all."""
    if all(whole_json(block) == block for block in _blocks(path)):
        return path
    copy = scratch / "mended"
    with copy.open("wb") as target:
        target.writelines(map(whole_json, _blocks(path)))
    return copy


def _blocks(path: Path) -> Iterator[bytes]:
    """Yield the file in parts that do not end inside a run of escapes, unless that run is longer than a part."""
    rest = b""
    with path.open("rb") as file:
        while more := file.read(BLOCK_BYTES):
            block = rest + more
            end = len(block.rstrip(IN_ESCAPES)) or len(block)
            yield block[:end]
            rest = block[end:]
    yield rest
