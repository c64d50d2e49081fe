"""The parts of a message. Gemini and Bedrock tell a part's kind by its key, and the others by its `type`."""

from typing import Any

from judge_pipeline.ingest.messages.media import MEDIA, medium_of

CALL_TYPES = ("tool_call", "tool_use", "function_call")
RESULT_TYPES = ("tool_call_response", "tool_result", "function_call_output")
TOOL_KINDS = ("tool_call", "tool_result")
THOUGHT = {"type": "reasoning"}
# The user sees neither the model's thoughts nor the tools that the provider runs while it answers.
UNSEEN_ENDINGS = ("reasoning", "thinking", "_call", "_tool_use", "_tool_result", "compaction")
UNSEEN_STARTS = ("mcp_", "server_tool_", "item_reference")
UNSEEN_KEYS = {"thought", "reasoningcontent", "cachepoint", "executablecode", "codeexecutionresult"}


def kind_of(part: Any) -> str:
    """Return a part's `type`. All kinds of calls to the app's tools give `tool_call`, and their results likewise."""
    if not isinstance(part, dict) or not part.get("type"):
        return ""
    kind = str(part["type"])
    if "_" not in kind:
        return kind
    if kind in CALL_TYPES or (kind.endswith("_call") and part.get("call_id")):
        return "tool_call"
    if kind in RESULT_TYPES or kind.endswith("_call_output"):
        return "tool_result"
    return "image" if kind == "image_generation_call" else kind


def is_unseen(part: Any) -> bool:
    return is_unseen_kind(kind_of(part))


def is_unseen_kind(kind: str) -> bool:
    return kind != "tool_call" and (kind.endswith(UNSEEN_ENDINGS) or kind.startswith(UNSEEN_STARTS))


def typed(part: Any) -> Any:
    """Give a part of Gemini's or Bedrock's a `type`. Any other value is returned as it is."""
    if not isinstance(part, dict) or "type" in part:
        return part
    fields = plain_keys(part)
    # A signature is the model's sealed thoughts, and may ride on any part.
    fields.pop("thoughtsignature", None)
    if fields.keys() & UNSEEN_KEYS:
        return THOUGHT
    if call := plain_keys(fields.get("functioncall") or fields.get("tooluse")):
        return call | {"type": "tool_call", "id": call.get("id") or call.get("tooluseid")}
    if result := plain_keys(fields.get("functionresponse") or fields.get("toolresult")):
        return result | {"type": "tool_result", "id": result.get("id") or result.get("tooluseid")}
    if file := plain_keys(fields.get("inlinedata") or fields.get("filedata")):
        return {"type": medium_of(str(file.get("mimetype")))}
    for medium in (*MEDIA, "document"):
        if "source" in plain_keys(fields.get(medium)):
            return {"type": medium}
    if cited := plain_keys(fields.get("citationscontent")):
        texts = [str(plain_keys(each).get("text", "")) for each in as_list(cited.get("content"))]
        return {"type": "text", "text": "".join(texts)}
    if part and fields.keys() <= {"text"}:
        return {"type": "text", "text": fields.get("text")}
    return part


def plain_keys(value: Any) -> dict[str, Any]:
    """Return an object's fields that are set, so that `inline_data` and `inlineData` are both `inlinedata`."""
    if not isinstance(value, dict):
        return {}
    return {key.replace("_", "").lower(): each for key, each in value.items() if each is not None and each is not False}


def as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]
