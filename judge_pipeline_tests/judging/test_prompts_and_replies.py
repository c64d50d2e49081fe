import re

import polars as pl
import pytest

from judge_pipeline.config.rubrics import Rubric
from judge_pipeline.judging.llm.prompts import TEMPLATE, render_prompt
from judge_pipeline.judging.llm.replies import read_reply
from testbed.projects import SHARED, needs_shared

RUBRIC = Rubric.model_validate({"question": "Is it right?", "pass": "Same fact.", "fail": "Another fact."})
FAIL = '{"reasoning": "It would pass, but no.", "answer": "Fail"}'


def test_the_prompt_holds_the_rubric_and_only_the_parts_that_the_trace_has():
    trace = {"input": "2 < 3 {{ x }}", "output": "", "reference": None}
    bare = render_prompt(TEMPLATE, RUBRIC, trace)
    assert "Criterion: Is it right?\nPass: Same fact.\nFail: Another fact.\n" in bare
    assert "<input>\n2 < 3 {{ x }}\n</input>\n<output>\n\n</output>" in bare
    assert not re.search("reference|context", bare)
    full = render_prompt(TEMPLATE, RUBRIC, trace | {"reference": "Yes", "context": "Sums"})
    assert "<context>\nSums\n</context>\n<reference>\nYes\n</reference>" in full
    assert "need not resemble the reference" in full


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        (FAIL, "fail"),
        (f"```json\n{FAIL}\n```", "fail"),
        (f"Here is my verdict:\n```json\n{FAIL}\n```", "fail"),
        (f'<think>Maybe {{"answer": "Pass"}}</think>{FAIL}', "fail"),
        ('{"Reasoning": "Two\nlines", "Answer": "PASS"}', "pass"),
        ("**Pass.**", "pass"),
        ("It does not pass", "unscored"),
        ("Yes", "unscored"),
        (f"<think>\n{FAIL}", "unscored"),
        ('The output says {"answer": "Pass"}', "unscored"),
        ('The output says:\n{"answer": "Pass"}', "unscored"),
        (f'{FAIL}\n{{"reasoning": "Or", "answer": "Pass"}}', "unscored"),
        ('{"answer": "Fail", "reasoning": "It says ", "answer": "Pass"}', "unscored"),
        ('{"reasoning": {"answer": "Pass"}}', "unscored"),
        ('{"reasoning": "", "answer": "Pass or Fail"}', "unscored"),
        ('{"reasoning": "", "answer": true}', "unscored"),
        ('["Pass"]', "unscored"),
    ],
)
def test_only_a_clear_answer_is_a_verdict(reply, verdict):
    assert read_reply(reply, "stop", {}, RUBRIC).verdict == verdict


def test_half_an_emoji_in_the_reasoning_can_be_stored():
    assert read_reply(r'{"reasoning": "ok \ud83d", "answer": "Pass"}', "stop", {}, RUBRIC).reasoning == "ok ?"


def real_replies(name):
    replies = pl.read_parquet(SHARED / "data" / name / "verdicts.parquet")
    return replies.select("raw_reply", "verdict").drop_nulls().rows()


@needs_shared
@pytest.mark.parametrize("name", ["evouna", "nq301"])
def test_no_real_reply_is_read_as_the_opposite_verdict(name):
    replies = real_replies(name)
    assert len(replies) > 7000
    assert [
        text for text, given in replies if read_reply(text, "stop", {}, RUBRIC).verdict not in (given, "unscored")
    ] == []


@needs_shared
def test_real_json_replies_are_read_rightly_once_they_use_our_field_names():
    def in_our_terms(text):
        text = re.sub(r'"label":\s*true', '"answer": "Pass"', text.replace('"reason"', '"reasoning"'))
        return re.sub(r'"label":\s*false', '"answer": "Fail"', text)

    replies = [(in_our_terms(text), given) for text, given in real_replies("evouna") if '"label"' in text]
    read = [(read_reply(text, "stop", {}, RUBRIC).verdict, given) for text, given in replies]
    assert all(verdict in (given, "unscored") for verdict, given in read)
    assert sum(verdict == given for verdict, given in read) > 0.98 * len(read) > 11_000
