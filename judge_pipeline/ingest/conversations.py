"""Lists of messages, in the shapes that providers and tracers use, as text that people and judges can read."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from judge_pipeline.ingest.limits import decoded

SPEAKERS = {
    **dict.fromkeys(("system", "developer"), "System"),
    **dict.fromkeys(("user", "human"), "User"),
    **dict.fromkeys(("assistant", "ai", "model"), "Assistant"),
    **dict.fromkeys(("tool", "function"), "Tool result"),
}
CALL = "Tool call"
BODIES = ("content", "parts", "tool_calls", "function_call", "refusal")
CALL_TYPES = ("tool_call", "tool_use", "function_call")
RESULT_TYPES = ("tool_call_response", "tool_result", "function_call_output")
THOUGHT_TYPES = ("reasoning", "thinking", "redacted_thinking")


class Turn(NamedTuple):
    speaker: str
    text: str


def as_text(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def messages_in(value: Any) -> list[dict[str, Any]] | None:
    """The messages of a list, a request or a response; None if the value is anything else."""
    value = decoded(value)
    if isinstance(value, dict):
        value = _unwrapped(value)
    if isinstance(value, list) and any(map(_is_message, value)) and all(map(_is_item, value)):
        return value
    return None


def readable(asked: Any, answered: Any) -> tuple[str, str]:
    """A trace's `input` and `output`. What is not a conversation stays as it is."""
    questions, answers = messages_in(asked), messages_in(answered)
    tool_names: dict[str, str] = {}
    before = _turns(questions or [], tool_names)
    after = _turns(answers or [], tool_names)
    if answers is None or not _is_from_the_model(answers[-1]):
        question = _transcript(before) if questions else as_text(asked)
        return question, as_text(answered)
    earlier, final = split_answer(answers)
    steps = _turns(earlier, tool_names)
    if not questions and as_text(asked):
        before = [Turn("User", as_text(asked))]
    # An agent's output often repeats the conversation that it was given.
    if any(turn.speaker == "User" for turn in steps):
        before = [turn for turn in before if turn not in steps]
    answer = after[len(steps) :] if final else []
    lines = [turn.text if turn.speaker == "Assistant" else _line(turn) for turn in answer]
    return _transcript(before + steps), "\n\n".join(lines)


def has_question(asked: str | None) -> bool:
    """Whether an `input` holds the user's words. A call that resumes a stored conversation has only tool results."""
    if not asked:
        return False
    turns = f"\n\n{asked}"
    return "\n\nUser: " in turns or "\n\nTool result (" not in turns


def split_answer(messages: list[dict[str, Any]]) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """What came before the model's last words, and those words."""
    start = len(messages)
    while start and _is_from_the_model(messages[start - 1]):
        start -= 1
    return messages[:start], messages[start:]


def _unwrapped(value: dict[str, Any]) -> Any:
    choices = value.get("choices")
    if isinstance(choices, list) and choices and isinstance(choices[0], dict):
        return [choices[0].get("message")]
    if value.get("object") == "response":
        return value.get("output")
    messages = value.get("messages")
    if isinstance(messages, list):
        return [{"role": "system", "content": value["system"]}, *messages] if value.get("system") else messages
    return [value]


def _speaker(item: dict[str, Any]) -> str | None:
    return SPEAKERS.get(str(item.get("role") or item.get("type")).lower())


def _is_message(item: Any) -> bool:
    if not isinstance(item, dict):
        return False
    is_tool_step = item.get("type") in CALL_TYPES + RESULT_TYPES and "call_id" in item
    return is_tool_step or (_speaker(item) is not None and any(body in item for body in BODIES))


def _is_item(item: Any) -> bool:
    return _is_message(item) or (isinstance(item, dict) and str(item.get("type")).endswith(("reasoning", "_call")))


def _is_from_the_model(item: dict[str, Any]) -> bool:
    return _speaker(item) in ("Assistant", None) and item.get("type") not in RESULT_TYPES


def _turns(messages: list[dict[str, Any]], tool_names: dict[str, str]) -> list[Turn]:
    return [turn for message in messages for turn in _turns_of(message, tool_names)]


def _turns_of(message: dict[str, Any], tool_names: dict[str, str]) -> Iterator[Turn]:
    speaker = _speaker(message)
    # An item with no speaker, such as a tool call, is its own only part.
    body: Any = [message]
    if speaker:
        body = message.get("content") or message.get("parts") or message.get("refusal")
    words: list[str] = []
    steps: list[Turn] = []
    parts: list[Any] = body if isinstance(body, list) else [body]
    for part in parts:
        kind = part.get("type") if isinstance(part, dict) else None
        if kind in CALL_TYPES:
            steps.append(_call(part, tool_names))
        elif kind in RESULT_TYPES:
            result = next((part[key] for key in ("response", "result", "output", "content") if part.get(key)), "")
            steps.append(_result(part, _words(result), tool_names))
        elif kind not in THOUGHT_TYPES and (text := _words(part)):
            words.append(text)
    if speaker == "Tool result":
        yield from steps or [_result(message, _words(body), tool_names)]
        return
    calls = decoded(message.get("tool_calls")) or [message.get("function_call")]
    steps += [_call(call, tool_names) for call in calls if isinstance(call, dict)]
    yield from (step for step in steps if step.speaker != CALL)
    if words:
        yield Turn(speaker or "Assistant", "\n".join(words))
    yield from (step for step in steps if step.speaker == CALL)


def _words(part: Any) -> str:
    if isinstance(part, list) and part and all(isinstance(each, dict) and each.get("type") == "text" for each in part):
        return "\n".join(map(_words, part))
    if not isinstance(part, dict):
        return as_text(part)
    kind = str(part.get("type", ""))
    if kind.endswith(("text", "refusal")) or list(part) == ["text"]:
        return as_text(part.get("text") or part.get("content") or part.get("refusal"))
    if any(medium in kind for medium in ("image", "audio", "video", "file", "document", "blob", "uri")):
        return f"[{kind.removeprefix('input_').removesuffix('_url')}]"
    return as_text(part)


def _call(call: dict[str, Any], tool_names: dict[str, str]) -> Turn:
    function = call["function"] if isinstance(call.get("function"), dict) else call
    name = str(function.get("name") or "unknown")
    tool_names[str(call.get("call_id") or call.get("id"))] = name
    arguments = decoded(function.get("arguments") or function.get("input") or function.get("args") or {})
    return Turn(CALL, f"{name}({json.dumps(arguments, ensure_ascii=False)})")


def _result(result: dict[str, Any], text: str, tool_names: dict[str, str]) -> Turn:
    call_id = next((result[key] for key in ("tool_call_id", "tool_use_id", "call_id", "id") if result.get(key)), None)
    return Turn(f"Tool result ({result.get('name') or tool_names.get(str(call_id), 'unknown')})", text)


def _line(turn: Turn) -> str:
    return f"{turn.speaker}: {turn.text}"


def _transcript(turns: list[Turn]) -> str:
    if [turn.speaker for turn in turns] == ["User"]:
        return turns[0].text
    return "\n\n".join(map(_line, turns))
