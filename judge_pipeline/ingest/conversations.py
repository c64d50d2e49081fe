"""Lists of messages, in the shapes that providers and tracers use, as text that people and judges can read."""

import json
from typing import Any, NamedTuple

from judge_pipeline.ingest.escapes import with_letters
from judge_pipeline.ingest.limits import decoded
from judge_pipeline.ingest.messages.media import without_files
from judge_pipeline.ingest.messages.parts import TOOL_KINDS, as_list, is_unseen_kind, kind_of, typed
from judge_pipeline.ingest.messages.shapes import messages_in, speaker_of

CALL = "Tool call"
ARGUMENT_KEYS = ("arguments", "input", "args", "action", "operation")
FILE_KINDS = ("image", "audio", "video", "file", "document", "blob", "uri")
# `json.dumps` would make an encoder for each value.
as_json = json.JSONEncoder(ensure_ascii=False).encode


class Turn(NamedTuple):
    speaker: str
    text: str


def as_text(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else as_json(value)


def readable(asked: Any, answered: Any) -> tuple[str, str]:
    """A trace's `input` and `output`. What is not a conversation stays as it is, but for the files in it."""
    question, answer = _question_and_answer(with_letters(asked), answered)
    return without_files(question), without_files(answer)


def _question_and_answer(asked: Any, answered: Any) -> tuple[str, str]:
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


def _is_from_the_model(item: dict[str, Any]) -> bool:
    return speaker_of(item) in ("Assistant", None) and kind_of(item) != "tool_result"


def _turns(messages: list[dict[str, Any]], tool_names: dict[str, str]) -> list[Turn]:
    turns = []
    for message in messages:
        turns += _turns_of(message, tool_names)
    return turns


def _turns_of(message: dict[str, Any], tool_names: dict[str, str]) -> list[Turn]:
    speaker = speaker_of(message)
    # An item with no speaker, such as a tool call, is its own only part.
    body: Any = [message]
    if speaker:
        body = message.get("content") or message.get("parts") or message.get("refusal")
    said = []
    steps: list[Turn] = []
    for part in map(typed, as_list(body)):
        kind = kind_of(part)
        if kind == "tool_call":
            steps.append(_call(part, tool_names))
        elif kind == "tool_result":
            result = next((part[key] for key in ("response", "result", "output", "content") if part.get(key)), "")
            steps.append(_result(part, result, tool_names))
        if part:
            said.append((part, kind))
    if speaker == "Tool result":
        return steps or [_result(message, body, tool_names)]
    # LangChain lists a call again that is among the parts.
    listed, legacy = message.get("tool_calls"), message.get("function_call")
    if (listed is not None or legacy is not None) and not any(step.speaker == CALL for step in steps):
        calls = as_list(decoded(listed) or legacy)
        steps += [_call(call, tool_names) for call in calls if isinstance(call, dict)]
    words = _words_of(said, is_running_text=speaker == "Assistant")
    spoken = [Turn(speaker or "Assistant", words)] if words else []
    if not steps:
        return spoken
    return [step for step in steps if step.speaker != CALL] + spoken + [step for step in steps if step.speaker == CALL]


def _words_of(parts: list[tuple[Any, str]], is_running_text: bool) -> str:
    """Each part has a line. But a model's text is split in mid-sentence, at citations and chunks, and is rejoined."""
    lines: list[list[str]] = []
    follows_text = False
    for part, kind in parts:
        is_text = _is_text(part, kind)
        words = "" if kind in TOOL_KINDS or is_unseen_kind(kind) else _words(part, kind)
        if is_running_text and is_text and follows_text:
            lines[-1].append(words)
        else:
            lines.append([words])
        follows_text = is_text
    return "\n".join(filter(None, map("".join, lines)))


def _is_text(part: Any, kind: str) -> bool:
    return isinstance(part, str) or kind.endswith(("text", "refusal"))


def _is_file(kind: str) -> bool:
    return any(medium in kind for medium in FILE_KINDS)


def _words(part: Any, kind: str) -> str:
    if isinstance(part, str):
        return part
    if _is_text(part, kind):
        return as_text(part.get("text") or part.get("content") or part.get("refusal"))
    if _is_file(kind):
        return f"[{kind.removeprefix('input_').removesuffix('_url')}]"
    return as_text(part)


def _words_of_result(result: Any) -> str:
    """A tool gives parts like a message's, or else text or data of its own."""
    parts = [(part, kind_of(part)) for part in map(typed, as_list(result))]
    if parts and all(kind and (_is_text(part, kind) or _is_file(kind)) for part, kind in parts):
        return "\n".join(with_letters(_words(part, kind)) for part, kind in parts)
    return as_text(with_letters(result))


def _call(call: dict[str, Any], tool_names: dict[str, str]) -> Turn:
    function = call["function"] if isinstance(call.get("function"), dict) else call
    name = str(function.get("name") or "unknown")
    tool_names[str(call.get("call_id") or call.get("id"))] = name
    arguments = decoded(next((function[key] for key in ARGUMENT_KEYS if function.get(key)), {}))
    return Turn(CALL, f"{name}({as_json(arguments)})")


def _result(result: dict[str, Any], content: Any, tool_names: dict[str, str]) -> Turn:
    call_id = next((result[key] for key in ("tool_call_id", "tool_use_id", "call_id", "id") if result.get(key)), None)
    name = result.get("name") or tool_names.get(str(call_id), "unknown")
    return Turn(f"Tool result ({name})", _words_of_result(content))


def _line(turn: Turn) -> str:
    return f"{turn.speaker}: {turn.text}"


def _transcript(turns: list[Turn]) -> str:
    if len(turns) == 1 and turns[0].speaker == "User":
        return turns[0].text
    return "\n\n".join(map(_line, turns))
