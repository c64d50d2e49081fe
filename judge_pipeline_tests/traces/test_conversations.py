import json

import pytest

from judge_pipeline.ingest.conversations import readable

ASKED = {"role": "user", "content": "Phở?"}
CALL = {"id": "1", "function": {"name": "find", "arguments": '{"dish":"phở"}'}}
OPENAI = [{"role": "assistant", "tool_calls": [CALL]}, {"role": "tool", "tool_call_id": "1", "content": "Hanoi"}]
ANTHROPIC = [
    {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "find", "input": {"dish": "phở"}}]},
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": "Hanoi"}]},
]
TRANSCRIPT = 'User: Phở?\n\nTool call: find({"dish": "phở"})\n\nTool result (find): Hanoi'


@pytest.mark.parametrize("steps", [OPENAI, ANTHROPIC])
def test_tool_steps_go_before_the_answer_wherever_they_were_logged(steps):
    answer = {"role": "assistant", "content": "Go north."}
    assert readable([ASKED, *steps], [answer]) == (TRANSCRIPT, "Go north.")
    assert readable("Phở?", [*steps, answer]) == (TRANSCRIPT, "Go north.")
    assert readable([ASKED], {"messages": [ASKED, *steps, answer]}) == (TRANSCRIPT, "Go north.")


def test_a_lone_question_has_no_prefix_and_a_call_can_be_the_answer():
    assert readable(json.dumps(json.dumps([ASKED])), OPENAI[:1]) == ("Phở?", 'Tool call: find({"dish": "phở"})')


def test_an_image_becomes_a_mark():
    parts = [{"type": "text", "text": "What is it?"}, {"type": "image_url", "image_url": {"url": "data:..."}}]
    messages = [{"role": "developer", "content": "Be brief."}, {"role": "user", "content": parts}]
    assert readable(messages, "")[0] == "System: Be brief.\n\nUser: What is it?\n[image]"


@pytest.mark.parametrize(
    "answer", ['{ "answer":"Pass" }', "[]", '[{"role": "admin", "content": 1}]', '{"choices": ["a"]}', '"hi"', "[1"]
)
def test_an_answer_that_is_merely_json_stays_byte_for_byte(answer):
    assert readable("q", answer) == ("q", answer)
