"""A trace's text as it is stored: readable and redacted. Only sampled and labelled traces come here."""

import json
from collections.abc import Sequence
from contextlib import suppress

from judge_pipeline.ingest.conversations import readable
from judge_pipeline.ingest.limits import TooDeepError, parse_json
from judge_pipeline.redaction import redact, redact_json
from judge_pipeline.warehouse.store import Row

TEXTS = ("input", "output", "reference", "context", "category")
MAY_BE_MESSAGES = r"""arm = 'pair' OR regexp_matches(input, '^\s*"?[\[{]') OR regexp_matches(output, '^\s*"?[\[{]')"""
# A pair keeps these in `extra`. Like `model`, they name groups and are not redacted.
PAIR_MODELS = ("model_a", "model_b")


def as_stored(trace: Row, patterns: Sequence[str], is_readable: bool) -> Row:
    trace = dict(trace)
    pair: Row = {}
    with suppress(TooDeepError):
        pair = parse_json(trace["extra"]) if trace.get("arm") == "pair" else {}
        if "output_b" in pair and not is_readable:
            pair["output_b"] = _readable(trace["input"], pair["output_b"])[1]
            trace["extra"] = json.dumps(pair)
        if not is_readable:
            trace["input"], trace["output"] = _readable(trace["input"], trace["output"])
    if patterns:
        trace |= {name: redact(trace[name], patterns) for name in TEXTS if trace[name]}
        trace["extra"] = redact_extra(trace["extra"], patterns)
    return trace


def redact_extra(extra: str, patterns: Sequence[str]) -> str:
    try:
        columns = parse_json(extra)
    except (TooDeepError, ValueError):
        return "{}"
    cleaned = redact_json(extra, patterns)
    if cleaned == extra or "output_b" not in columns:
        return cleaned
    return json.dumps(json.loads(cleaned) | {name: columns[name] for name in PAIR_MODELS if name in columns})


def _readable(asked: str, answered: str) -> list[str]:
    return [text.encode(errors="replace").decode() for text in readable(asked, answered)]
