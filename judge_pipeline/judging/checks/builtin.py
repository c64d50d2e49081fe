"""The built-in checks. Each gives the reason why a trace fails it, or None."""

import json
import re
import unicodedata
from collections.abc import Iterator, Mapping
from typing import Any

from jsonschema import Draft202012Validator
from referencing import Registry

from judge_pipeline.config.checks import BuiltinCheck
from judge_pipeline.patterns import is_found

TOOL_CALL = re.compile(r"^Tool call: ([^\s(]+)", re.MULTILINE)
ARTICLES = ("a", "an", "the")


class CannotCheck(Exception):
    """The trace lacks what the check needs, so it is neither Pass nor Fail."""


def faults(check: BuiltinCheck, trace: Mapping[str, Any]) -> Iterator[str]:
    output = trace["output"]
    if check.is_json or check.json_schema is not None:
        yield from _json_faults(output, check.json_schema)
    yield from (f"it lacks '{phrase}'" for phrase in check.requires if not _says(output, phrase))
    yield from (f"it says '{phrase}'" for phrase in check.bans if _says(output, phrase))
    if check.regex and not is_found(check.regex, output):
        yield "it does not match the regex"
    if len(output) < (check.min_length or 0) or (check.max_length is not None and len(output) > check.max_length):
        yield f"it has {len(output)} characters"
    if check.tools is not None:
        yield from (f"it calls the unknown tool '{name}'" for name in _tools_called(trace) if name not in check.tools)
    if check.reference and not _matches_reference(check, trace):
        yield "it does not match the reference"


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")


def _json_faults(output: str, schema: dict[str, Any] | None) -> Iterator[str]:
    try:
        value = json.loads(output, parse_constant=_refuse_constant)
    except (ValueError, RecursionError):
        yield "it is not JSON"
    else:
        # An empty registry keeps a $ref from being fetched.
        errors = Draft202012Validator(schema or {}, registry=Registry()).iter_errors(value)
        yield from (f"{error.json_path} breaks the schema's '{error.validator}'" for error in errors)


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().replace("\u2019", "'").split())


def _says(text: str, phrase: str) -> bool:
    """As whole words, so that a ban on "free" spares "freezer"; but scripts without spaces have no word edges."""
    phrase = _plain(phrase)
    pattern = _word_edge(phrase[:1]) + re.escape(phrase) + _word_edge(phrase[-1:])
    return bool(re.search(pattern, _plain(text), re.ASCII))


def _word_edge(character: str) -> str:
    return r"\b" if re.fullmatch("[a-z0-9]", character) else ""


def _words(text: str) -> str:
    """Without case, a leading article or punctuation. Signs, decimal points and units change the meaning, and stay."""
    text = re.sub(r"(?<=\d),(?=\d{3})", "", _plain(text))
    words = re.findall(r"(?<!\w)-?\d+(?:\.\d+)?(?!\w)|\w+[+#]*|[%$€£]", text)
    return " ".join(words[1:] if len(words) > 1 and words[0] in ARTICLES else words)


def _matches_reference(check: BuiltinCheck, trace: Mapping[str, Any]) -> bool:
    reference = trace["reference"] or ""
    aliases = reference.split(check.reference_separator) if check.reference_separator else [reference]
    wanted = [words for words in map(_words, aliases) if words]
    if not wanted:
        raise CannotCheck("the trace has no reference")
    output = _words(trace["output"])
    if check.reference == "exact":
        return output in wanted
    return any(f" {alias} " in f" {output} " or (not alias.isascii() and alias in output) for alias in wanted)


def _tools_called(trace: Mapping[str, Any]) -> list[str]:
    """In the answer, and in the conversation since the user last spoke."""
    turn = f"\n{trace['input']}".rpartition("\nUser: ")[2]
    try:
        stated = json.loads(trace["output"])
    except (ValueError, RecursionError):
        stated = []
    calls = stated.get("tool_calls", [stated]) if isinstance(stated, dict) else stated
    if not isinstance(calls, list):
        calls = []
    functions = [call.get("function", call) for call in calls if isinstance(call, dict)]
    named = [
        each["name"]
        for each in functions
        if isinstance(each, dict) and "name" in each and each.keys() & {"arguments", "input"}
    ]
    return [*TOOL_CALL.findall(f"{turn}\n{trace['output']}"), *named]
