"""Made-up exports of Langfuse, LiteLLM and OTLP: a week of a support bot that sometimes calls a tool."""

import json
import random
from datetime import UTC, datetime, time
from itertools import islice
from typing import NamedTuple

from testbed.projects import WEEK

START = datetime.combine(WEEK, time(), UTC).timestamp()
MODELS = ("gpt-4o-mini", "gpt-4.1", "claude-sonnet-4")
VOCABULARY = [
    "the",
    "of",
    "and",
    "to",
    "a",
    "in",
    "is",
    "you",
    "that",
    "it",
    "for",
    "on",
    "are",
    "with",
    "as",
    "your",
    "we",
    "can",
    "will",
    "order",
    "refund",
    "account",
    "delivery",
    "invoice",
    "password",
    "please,",
    "today.",
    "help?",
    '"Settings"',
    "week.",
    "sorry,",
    "number",
    "tracking",
    "payment",
    "card",
    "address",
    "change",
    "cancel",
    "plan",
]
FOREIGN = ["für", "größer", "déjà", "—", "it\u2019s", "注文", "🙂"]
SERVICE = {"service.name": "support-bot", "telemetry.sdk.language": "python", "telemetry.sdk.version": "1.37.0"}
KEY_FACTS = ("hash", "alias", "spend", "max_budget", "team_id", "team_alias", "org_id", "user_id", "user_email")
PRICES = [
    f"{side}_cost_per_{unit}{tier}"
    for side in ("input", "output", "cache_read_input", "cache_creation_input")
    for unit in ("token", "audio_token", "image_token", "character")
    for tier in ("", "_flex", "_priority", "_batches", "_above_200k_tokens", "_above_272k_tokens")
]
SUPPORTS = [f"supports_{each}" for each in ("vision", "tools", "audio", "pdf", "caching", "reasoning", "web_search")]
TRACES_IN_A_BATCH = 60


class Step(NamedTuple):
    trace: str
    id: str
    parent: str | None
    # As Langfuse has it: SPAN, TOOL or GENERATION.
    kind: str
    start: float
    end: float
    model: str
    input: object
    output: object
    metadata: dict


def made_up_traces(seed=0):
    """Yield the steps of one trace after another, without end."""
    chance = random.Random(seed)
    lines = [" ".join(chance.choices(VOCABULARY, k=chance.randint(5, 25))) for _ in range(5000)]
    lines += [" ".join(chance.choices(VOCABULARY + FOREIGN, k=15)) for _ in range(500)]
    while True:
        yield _trace(chance, lambda most: "\n".join(chance.choices(lines, k=chance.randint(1, most))))


def _trace(chance, text):
    trace, root = chance.randbytes(16).hex(), chance.randbytes(8).hex()
    start, model = START + chance.uniform(0, 7 * 86400 - 60), chance.choice(MODELS)
    metadata = {"policy": chance.choice(["cheap", "best"]), "customer": f"c{chance.randrange(9999)}"}
    steps = []

    def add(kind, asked, answered):
        begun = steps[-1].end if steps else start
        ended = begun + chance.uniform(0.1, 4)
        steps.append(Step(trace, chance.randbytes(8).hex(), root, kind, begun, ended, model, asked, answered, metadata))

    messages = [{"role": "system", "content": text(12)}]
    for _ in range(chance.choice([0, 0, 1, 3])):
        messages += [{"role": "user", "content": text(3)}, {"role": "assistant", "content": text(10)}]
    question, answer = text(4), text(16)
    messages.append({"role": "user", "content": question})
    if chance.random() < 0.4:
        function = {"name": "find_order", "arguments": json.dumps({"number": chance.randrange(10**6)})}
        calls = [{"id": f"call_{root}", "type": "function", "function": function}]
        calling = {"role": "assistant", "content": None, "tool_calls": calls}
        result = json.dumps({"status": "shipped", "notes": text(5)})
        add("GENERATION", messages, calling)
        add("TOOL", function["arguments"], result)
        messages = [*messages, calling, {"role": "tool", "tool_call_id": f"call_{root}", "content": result}]
    add("GENERATION", messages, {"role": "assistant", "content": answer})
    return [*steps, Step(trace, root, None, "SPAN", start, steps[-1].end, model, question, answer, metadata)]


def _text(value):
    return value if isinstance(value, str) else json.dumps(value)


def _usage(step):
    asked, answered = len(_text(step.input)) // 4, len(_text(step.output)) // 4
    return {"prompt_tokens": asked, "completion_tokens": answered, "total_tokens": asked + answered}


def langfuse_records(traces):
    """Yield observations, as a blob export has them."""
    for step in (step for steps in traces for step in steps):
        is_call = step.kind == "GENERATION"
        start, end = (f"{datetime.fromtimestamp(each, UTC):%Y-%m-%d %H:%M:%S.%f}" for each in (step.start, step.end))
        usage = _usage(step) if is_call else {}
        cost = usage.get("total_tokens", 0) / 1e6
        yield {
            **{"id": step.id, "trace_id": step.trace, "project_id": "support", "environment": "production"},
            **{"type": step.kind, "parent_observation_id": step.parent, "start_time": start, "end_time": end},
            **{"name": step.kind.lower(), "level": "DEFAULT", "status_message": None, "version": None},
            "metadata": step.metadata | {"resourceAttributes": json.dumps(SERVICE)},
            **{"input": _text(step.input), "output": _text(step.output)},
            **{"provided_model_name": step.model if is_call else None, "model_parameters": '{"temperature":0.2}'},
            **{"usage_details": usage, "cost_details": {"total": cost} if is_call else {}, "total_cost": cost},
            **{"completion_start_time": None, "prompt_name": None, "prompt_version": None},
            **{"latency": step.end - step.start, "created_at": end, "updated_at": end},
        }


def litellm_records(traces):
    """Yield a StandardLoggingPayload for each call."""
    for step in (step for steps in traces for step in steps if step.kind == "GENERATION"):
        usage, call_id = _usage(step), f"chatcmpl-{step.id}"
        cost = usage["total_tokens"] / 1e6
        choices = [{"finish_reason": "stop", "index": 0, "message": step.output, "provider_specific_fields": {}}]
        model_facts = dict.fromkeys(PRICES) | {PRICES[0]: 1.5e-7} | dict.fromkeys(SUPPORTS, True)
        yield {
            **{"id": call_id, "litellm_call_id": step.id, "trace_id": step.trace, "call_type": "acompletion"},
            **{"cache_hit": None, "stream": None, "status": "success", "custom_llm_provider": "openai"},
            **{"startTime": step.start, "endTime": step.end, "completionStartTime": step.end, "model": step.model},
            "metadata": {f"user_api_key_{each}": None for each in KEY_FACTS} | {"requester_metadata": step.metadata},
            **{"response_cost": cost, "cost_breakdown": {"total_cost": cost, "discount_percent": 0.0}, **usage},
            **{"request_tags": ["category:support"], "end_user": None, "api_base": "https://llm.example.com/v1"},
            **{"model_group": step.model, "model_id": "", "requester_ip_address": None, "messages": step.input},
            "response": {"id": call_id, "object": "chat.completion", "choices": choices, "usage": usage},
            "model_parameters": {"temperature": 0.2},
            "hidden_params": {"response_cost": cost, "additional_headers": {"x-request-id": step.id}},
            "model_map_information": {"model_map_key": step.model, "model_map_value": model_facts},
            **{"error_str": None, "error_information": {"error_code": "", "error_class": "", "traceback": ""}},
        }


def otlp_records(traces):
    """Yield batches of spans under the GenAI conventions, as a collector writes them to a file."""
    traces = iter(traces)
    while batch := list(islice(traces, TRACES_IN_A_BATCH)):
        scope = {"scope": {"name": "genai"}, "spans": [_otlp_span(step) for steps in batch for step in steps]}
        yield {"resourceSpans": [{"resource": {"attributes": _pairs(SERVICE)}, "scopeSpans": [scope]}]}


def _otlp_span(step):
    if step.kind == "GENERATION":
        attributes = {"gen_ai.operation.name": "chat", "gen_ai.provider.name": "openai"}
        attributes |= {"gen_ai.request.model": step.model, "gen_ai.response.model": step.model}
        attributes |= {f"gen_ai.usage.{name}": count for name, count in _usage(step).items()}
        attributes["gen_ai.input.messages"] = json.dumps([_in_parts(message) for message in step.input])
        attributes["gen_ai.output.messages"] = json.dumps([_in_parts(step.output)])
    elif step.kind == "TOOL":
        attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "find_order"}
        attributes |= {"gen_ai.tool.call.arguments": step.input, "gen_ai.tool.call.result": step.output}
    else:
        attributes = {"http.request.method": "POST", "http.route": "/chat", "http.response.status_code": 200}
        attributes |= {f"app.{name}": value for name, value in step.metadata.items()}
    return {
        **{"traceId": step.trace, "spanId": step.id, "parentSpanId": step.parent or "", "name": step.kind.lower()},
        **{"startTimeUnixNano": str(int(step.start * 1e9)), "endTimeUnixNano": str(int(step.end * 1e9))},
        **{"kind": 3, "attributes": _pairs(attributes), "status": {}},
    }


def _in_parts(message):
    if message["role"] == "tool":
        parts = [{"type": "tool_call_response", "id": message["tool_call_id"], "response": message["content"]}]
    elif message["content"] is None:
        parts = [{"type": "tool_call", "id": call["id"], **call["function"]} for call in message["tool_calls"]]
    else:
        parts = [{"type": "text", "content": message["content"]}]
    return {"role": message["role"], "parts": parts}


def _pairs(attributes):
    return [
        {"key": key, "value": {"stringValue" if isinstance(value, str) else "intValue": str(value)}}
        for key, value in attributes.items()
    ]


EXPORTS = {"Langfuse": langfuse_records, "LiteLLM": litellm_records, "OTLP": otlp_records}


def write_export(path, tool, n_bytes):
    """Write JSON Lines of about this size."""
    with path.open("w") as file:
        for record in EXPORTS[tool](made_up_traces()):
            n_bytes -= file.write(json.dumps(record, separators=(",", ":")) + "\n")
            if n_bytes < 0:
                return path
