"""Find the messages in a provider's request or response, or in what a tracer made of it."""

from typing import Any

from judge_pipeline.ingest.limits import decoded
from judge_pipeline.ingest.messages.parts import TOOL_KINDS, as_list, is_unseen, kind_of, plain_keys
from judge_pipeline.ingest.messages.streams import joined_stream

Message = dict[str, Any]

SPEAKERS = {
    **dict.fromkeys(("system", "developer"), "System"),
    **dict.fromkeys(("user", "human"), "User"),
    **dict.fromkeys(("assistant", "ai", "model", "aimessagechunk"), "Assistant"),
    **dict.fromkeys(("tool", "function"), "Tool result"),
}
BODIES = {"content", "parts", "tool_calls", "function_call", "refusal"}
SYSTEM_KEYS = ("system", "instructions", "systeminstruction")
PROMPT_KEYS = ("input", "contents", "prompt")
# What a request holds besides its prompt, apart from numbers and flags.
REQUEST_KEYS = {
    *("model", "tools", "toolchoice", "toolconfig", "config", "generationconfig", "safetysettings", "text", "stop"),
    *("reasoning", "include", "metadata", "user", "previousresponseid", "conversation", "truncation", "servicetier"),
    *("promptcachekey", "safetyidentifier", "streamoptions", "options", "extraheaders", "extrabody"),
    *SYSTEM_KEYS,
}


def messages_in(value: Any) -> list[Message] | None:
    """Return the messages of a list, a request, a response or a stream; None if the value is anything else."""
    value = decoded(value)
    if isinstance(value, dict):
        value = _unwrapped(value)
    if not isinstance(value, list):
        return None
    items = [_from_langchain(item) for item in _first_of_batch(value)]
    # LangChain's chunks look like whole messages.
    if _is_conversation(items) and any(item.get("type") != "AIMessageChunk" for item in items):
        return items
    messages = joined_stream(items) or []
    return messages if _is_conversation(messages) else None


def speaker_of(item: Message) -> str | None:
    return SPEAKERS.get(str(item.get("role") or item.get("type")).lower())


def _is_conversation(items: list[Any]) -> bool:
    """Among the messages there may be steps that the provider took itself."""
    others = [item for item in items if not _is_message(item)]
    return len(others) < len(items) and all(map(_is_providers_step, others))


def _is_message(item: Any) -> bool:
    if not isinstance(item, dict):
        return False
    is_tool_step = "call_id" in item and kind_of(item) in TOOL_KINDS
    return is_tool_step or (speaker_of(item) is not None and not BODIES.isdisjoint(item))


def _is_providers_step(item: Any) -> bool:
    return is_unseen(item) or (isinstance(item, dict) and item.get("type") == "image_generation_call")


def _first_of_batch(value: list[Any]) -> list[Any]:
    """LangChain logs a call as a batch of one."""
    return value[0] if len(value) == 1 and isinstance(value[0], list) else value


def _from_langchain(item: Any) -> Any:
    """LangChain writes a message as its class and that class's arguments, or as its type and its data."""
    if not isinstance(item, dict):
        return item
    if "lc" in item and isinstance(item.get("kwargs"), dict) and item.get("id"):
        speaker = str(as_list(item["id"])[-1]).removesuffix("Message")
        return {"type": "AIMessageChunk" if speaker == "AIMessageChunk" else speaker.lower()} | item["kwargs"]
    if "data" in item and item.keys() == {"type", "data"} and isinstance(item["data"], dict):
        return {"type": item["type"]} | item["data"]
    return item


def _unwrapped(value: Message) -> Any:
    if _is_message(value):
        return [value]
    return _of_response(value) or _of_request(value) or [value]


def _of_response(value: Message) -> Any:
    """Of several answers, the first is the one that is used."""
    if choice := _first_object(value.get("choices")):
        if value.get("object") == "text_completion":
            return [_answer(choice.get("text"))]
        return [value] if "delta" in choice and not choice.get("message") else [choice.get("message")]
    if candidate := _first_object(value.get("candidates")):
        fields = plain_keys(candidate)
        content = plain_keys(fields.get("content"))
        # An answer that was blocked has a reason and no parts.
        return [_answer(content.get("parts"))] if "parts" in content or "finishreason" in fields else None
    if generation := _first_object(_first_of_batch(as_list(value.get("generations")))):
        if "message" in generation:
            return [generation["message"]]
        return [_answer(generation.get("text"))] if "llm_output" in value else None
    if value.get("object") == "response":
        items = as_list(value.get("output"))
        # A response that ran out of tokens has only its reasoning.
        return items if any(map(_is_message, items)) else [*items, _answer("")]
    # Bedrock's is under `output`, and Ollama's and Cohere's are not.
    message: Any = plain_keys(value.get("output")).get("message") or value.get("message")
    return [message] if _is_message(message) and speaker_of(message) == "Assistant" else None


def _of_request(value: Message) -> list[Any] | None:
    fields = plain_keys(value)
    messages = fields.get("messages")
    if not isinstance(messages, list):
        messages = _of_prompt(fields)
    if not messages:
        return None
    settings = plain_keys(fields.get("config")) | fields
    system = next((settings[key] for key in SYSTEM_KEYS if settings.get(key)), None)
    if system is None:
        return messages
    return [{"role": "system", "content": plain_keys(system).get("parts") or system}, *_first_of_batch(messages)]


def _of_prompt(fields: Message) -> list[Any] | None:
    """The Responses API, Gemini and text completions take the user's words alone, and the first two also messages."""
    key = next((key for key in PROMPT_KEYS if key in fields), None)
    if key is None:
        return None
    # A program's own state may have an `input` too, and the rest of it must not be lost.
    others = {name for name, each in fields.items() if name != key and not isinstance(each, int | float)}
    items = as_list(fields[key])
    if key == "contents" and any("parts" in plain_keys(item) for item in items):
        return [{"role": "user"} | plain_keys(item) for item in items]
    if any(map(_is_message, items)) and ("model" in others or others <= REQUEST_KEYS):
        return items
    if "model" in others and others <= REQUEST_KEYS:
        return [{"role": "user", "content": fields[key]}]
    return None


def _first_object(value: Any) -> Message | None:
    return value[0] if isinstance(value, list) and value and isinstance(value[0], dict) else None


def _answer(content: Any) -> Message:
    return {"role": "assistant", "content": content}
