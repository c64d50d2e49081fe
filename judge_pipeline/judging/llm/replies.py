"""Derive a verdict from a stored reply. Whatever is in doubt is unscored."""

import json
import re
from collections.abc import Mapping
from typing import Any

from judge_pipeline.config.rubrics import Rubric
from judge_pipeline.judging.llm.prompts import texts_of
from judge_pipeline.judging.outcomes import Outcome, outcome_of, storable, unscored

NO_VERDICT = {
    "length": "truncated: the reply ran out of tokens. Raise max_tokens in the judge's parameters",
    "context_overflow": "context overflow: the trace is too long for the judge's model",
    "content_filter": "filtered: the provider's content filter blocked the call",
    "refusal": "refused: the model declined to judge",
    "no_choices": "empty reply: the provider returned no choices",
}
THINKING = re.compile(r"\s*<(think|thinking|thought)>(?:.*?</\1>|.*)", re.DOTALL)
CODE_FENCE = re.compile(r"\A```(?:json)?|```\Z", re.IGNORECASE)
BARE_ANSWER = re.compile(
    r"""[\s*"']*(?:(?:answer|verdict|score)[\s*]*:[\s*]*)?(\w[\w -]{0,60}?)[\s*"'.!]*""", re.IGNORECASE
)
WRITTEN_VERDICT = re.compile(r"""answer\W{1,12}(?:pass|fail)|["'](?:answer|score)["']\s*:""", re.IGNORECASE)
OBJECT_ON_NEW_LINE = re.compile(r"^[ \t]*\{", re.MULTILINE)


def read_reply(raw_reply: str | None, finish_reason: str | None, trace: Mapping[str, Any], rubric: Rubric) -> Outcome:
    if finish_reason in NO_VERDICT:
        return unscored(NO_VERDICT[finish_reason])
    text = raw_reply or ""
    if thinking := THINKING.match(text):
        text = text[thinking.end() :]
    text = CODE_FENCE.sub("", text.strip()).strip()
    if not text:
        return unscored("empty reply: the model gave no answer")
    fields = _json_object(text) or _object_after_prose(text, trace) or {"answer": text}
    reasoning = fields.get("reasoning")
    stored_reasoning = storable(reasoning) if isinstance(reasoning, str) else None
    return outcome_of(rubric.grading.read_reply, _answer_in(fields, rubric), stored_reasoning)


def _answer_in(fields: Mapping[str, Any], rubric: Rubric) -> str:
    """Return the reply's one answer without its decoration, or else an empty text."""
    given = [fields[name] for name in {rubric.grading.reply_field, "answer"} if name in fields]
    if len(given) != 1:
        return ""
    (answer,) = given
    if rubric.is_numbered and type(answer) in (int, float):
        answer = str(answer).removesuffix(".0")
    if not isinstance(answer, str) or len(answer) >= 200:
        return ""
    bare = BARE_ANSWER.fullmatch(answer)
    return bare[1] if bare else ""


def _object_after_prose(text: str, trace: Mapping[str, Any]) -> dict[str, Any]:
    """An object that ends the reply is the judge's own, unless it has a rival or could be a quotation."""
    start = OBJECT_ON_NEW_LINE.search(text)
    if start is None:
        return {}
    elsewhere = [text[: start.start()], *texts_of(trace).values()]
    if any(WRITTEN_VERDICT.search(each) for each in elsewhere):
        return {}
    fields = _json_object(text[start.start() :])
    return fields if "reasoning" in fields else {}


def _json_object(text: str) -> dict[str, Any]:
    try:
        # Models often leave real line breaks inside strings.
        value = json.loads(text, strict=False, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = {name.lower(): value for name, value in pairs}
    if len(fields) < len(pairs):
        raise ValueError("a field is given twice")
    return fields
