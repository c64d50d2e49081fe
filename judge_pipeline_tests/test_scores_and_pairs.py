import json
import math
import re

import krippendorff
import numpy as np
import pytest
from statsmodels.stats.inter_rater import cohens_kappa

from judge_pipeline.config.rubrics import Rubric
from judge_pipeline.judging.llm.replies import read_reply
from judge_pipeline.stats.agreement import agreement
from judge_pipeline.stats.ranking import bradley_terry, spearman
from judge_pipeline.stats.rate_distribution import RateDistribution
from testbed.llm_server import reply, verdict
from testbed.projects import (
    WEEK,
    WEEKS,
    criterion,
    facts,
    fill_sheets,
    make_project,
    problems,
    query,
    rate,
    read_sheet,
    run_refresh,
    run_week,
    write_csv,
    write_traces,
)

FIVE = {"kind": "score", "question": "How good?", "levels": {level: f"Level {level}" for level in range(1, 6)}}
NAMED = {
    "kind": "score",
    "question": "How right?",
    "levels": {"correct": "All", "partial": "Some", "incorrect": "None"},
}
PAIR = {"kind": "pairwise", "question": "Which is better?"}
NO_PROBES = {"probes": {"items": 0, "anchors": 0}}


def probes(project):
    return {row["probe"]: row for row in query(project, "FROM judge_probes")}


@pytest.mark.parametrize(
    ("rubric", "text", "expected"),
    [
        (FIVE, '{"reasoning": "r", "score": 4}', 4),
        (FIVE, "Score: 2", 2),
        *((FIVE, f'{{"reasoning": "r", "score": {odd}}}', "unscored") for odd in (7, 0, -1, 3.5, "true", '"high"')),
        (FIVE, "Between 3 and 4", "unscored"),
        (NAMED, '{"reasoning": "r", "score": "Correct"}', 3),
        (NAMED, "not correct", "unscored"),
        (PAIR, '{"reasoning": "r", "answer": "B"}', "b"),
        (PAIR, "Verdict: tie", "tie"),
        (PAIR, "Verdict: Both are fine", "unscored"),
        (PAIR, "A is better than B", "unscored"),
    ],
)
def test_only_an_answer_on_the_scale_is_read(rubric, text, expected):
    outcome = read_reply(text, "stop", {}, Rubric.model_validate(rubric))
    assert (outcome.score or outcome.verdict) == expected


@pytest.mark.parametrize(
    ("levels", "cause"),
    [({1: "", 3: ""}, "no gap"), ({"wrong": "", "right": ""}, "best to worst"), ({}, "two or more")],
)
def test_a_scale_with_no_clear_order_is_refused(levels, cause):
    with pytest.raises(ValueError, match=cause):
        Rubric.model_validate(FIVE | {"levels": levels})


def test_agreement_on_scales_matches_the_reference_packages():
    rng = np.random.default_rng(0)
    table = np.clip(rng.integers(0, 5, (60, 1)) + rng.integers(-1, 2, (60, 2)), 0, 4)
    for metric in ("ordinal", "interval"):
        ours = agreement(table, 5, rng, metric=metric)
        assert ours["krippendorff_alpha"].value == pytest.approx(
            krippendorff.alpha(table.T, level_of_measurement=metric)
        )
    crossed = np.bincount(5 * table[:, 0] + table[:, 1], minlength=25).reshape(5, 5)
    assert ours["weighted_kappa"].value == pytest.approx(cohens_kappa(crossed, wt="quadratic", return_results=False))
    assert spearman([4, 3, 5, 2, 4, 5, 1, 3, 4, 2], [4, 3, 4, 3, 4, 5, 2, 3, 5, 2], rng).value == pytest.approx(
        0.894610, abs=1e-6
    )


def test_bradley_terry_recovers_strengths_and_needs_linked_models():
    def beats(gap):
        return 100, RateDistribution(0.0) + RateDistribution(1 / (1 + math.exp(-gap)))

    rng = np.random.default_rng(0)
    fitted = bradley_terry({("a", "b"): beats(1), ("b", "c"): beats(1)}, rng)
    assert [strength.value for strength, _ in fitted.values()] == pytest.approx([1, 0, -1], abs=1e-4)
    assert bradley_terry({("a", "b"): beats(1), ("c", "d"): beats(1)}, rng) is None


@pytest.mark.slow
def test_a_generous_score_is_corrected_and_pass_at_gives_a_pass_rate(tmp_path):
    def project_with(**more):
        return make_project(
            tmp_path,
            criteria={"good": FIVE | {"judge": {"recorded": "tool"}} | more},
            annotators=["ana", "ben"],
            labels={"per_model": 100},
        )

    project = project_with()
    write_traces(project, n=400, models=["m"], output=lambda i: f"worth {i % 4 + 1}")
    scores = [
        {"trace_id": f"{WEEK}-{i}", "criterion": "good", "judge": "tool", "verdict": i % 4 + 2 if i else 9}
        for i in range(400)
    ]
    write_csv(project.verdicts / "scores.csv", scores)
    run_week(project)
    fill_sheets(project, answer=lambda item: item["output"][-1])
    run_refresh(project)
    (row,) = query(project, "FROM mean_scores WHERE level = 'all'")
    assert (row["raw_mean"], row["mean_score"], row["n_unscored"]) == (
        pytest.approx(3.5, abs=0.01),
        pytest.approx(2.5, abs=0.01),
        1,
    )
    assert row["ci_low"] < 2.5 < row["ci_high"] < row["ci_low"] + 0.35 and not query(project, "FROM pass_rates")
    assert [probes(project)[name]["value"] for name in ("mean_offset", "rank_correlation")] == pytest.approx([1, 1])
    assert {row["statistic"] for row in query(project, "FROM annotator_agreement WHERE value = 1")} == {
        "percent",
        "weighted_kappa",
        "krippendorff_alpha",
    }

    run_refresh(project_with(pass_at=4))
    cut = rate(project, criterion="good")
    assert (cut["raw_rate"], cut["basis"]) == (pytest.approx(0.5, abs=0.01), "audited") and cut["ci_low"] < 0.25 < cut[
        "ci_high"
    ]
    assert query(project, "SELECT mean_score FROM mean_scores WHERE level = 'all'") == [
        {"mean_score": row["mean_score"]}
    ]


@pytest.mark.slow
def test_g_eval_freezes_its_steps_and_records_whether_it_was_weighted(tmp_path, server):
    def respond(call):
        if "<output>" not in call.prompt:
            return reply("1. Read it.")
        response = reply('{"reasoning": "r", "score": 4}')
        top = [{"token": token, "logprob": math.log(chance)} for token, chance in (("4", 0.6), (" 2", 0.2), ("x", 0.2))]
        tokens = [{"token": token, "logprob": -0.1, "top_logprobs": top} for token in ("4", "}")]
        response.body["choices"][0]["logprobs"] = {"content": tokens} if "right" in call.output else None
        return response

    server.respond = respond
    judge = {"model": "openai/j", "api_base": server.url, "g_eval": True}
    project = make_project(tmp_path, criteria={"good": FIVE | {"judge": judge}}, judging=NO_PROBES)
    for week in WEEKS[:2]:
        write_traces(project, week, n=2, models=["m"])
        run_week(project, week)
    steps, *judged = server.calls
    assert (
        len(judged) == 4
        and "response_format" not in steps.body
        and all("1. Read it." in call.prompt for call in judged)
    )
    assert query(project, "SELECT steps FROM judge_versions") == [{"steps": "1. Read it."}]
    assert [
        tuple(row.values()) for row in query(project, "SELECT DISTINCT score, score_method FROM verdicts ORDER BY 1")
    ] == [
        (3.5, "probability_weighted"),
        (4, "stated"),
    ]


@pytest.mark.slow
def test_shadow_pairs_are_judged_both_ways_labelled_blind_and_give_regret(tmp_path, server, cli):
    def respond(call):
        a, b = re.findall(r"<output_[ab]>\n(.*)\n", call.prompt)
        return verdict("B" if "right" in b and "right" not in a else "A")

    server.respond = respond
    criteria = {"better": PAIR | {"judge": {"model": "openai/gpt-4o", "api_base": server.url}}, "correct": criterion()}
    project = make_project(tmp_path, criteria=criteria, judging=NO_PROBES, tiers={"s": ["tiny"], "l": ["gpt-4"]})
    write_traces(
        project,
        n=40,
        models=["tiny", "gpt-4"],
        request_id=lambda i: f"r{i // 2}",
        arm=lambda i: ["routed", "shadow"][i % 2],
        output=lambda i: "wrong" if i % 8 == 0 else "right" + "." * (i % 7),
        category=lambda i: "hard" if i % 8 < 4 else "easy",
    )
    run_week(project)
    counts = query(
        project,
        """SELECT "order", verdict, count(*) AS n FROM verdicts WHERE criterion = 'better' GROUP BY ALL ORDER BY ALL""",
    )
    assert [tuple(row.values()) for row in counts] == [
        ("ab", "a", 30),
        ("ab", "b", 10),
        ("ba", "b", 40),
        (None, "b", 10),
        (None, "tie", 30),
    ]
    items = read_sheet(project.sheets / str(WEEK) / "annotator-pairs.csv")
    assert list(items[0]) == ["item_id", "input", "output_a", "output_b", "better", "note"]
    assert {item["output_a"] == "wrong" for item in items if "wrong" in item.values()} == {True, False}

    fill_sheets(
        project,
        who="*-pairs",
        answer=lambda item: "B" if item["output_a"] == "wrong" else "A" if item["output_b"] == "wrong" else "tie",
    )
    run_refresh(project)
    wins = query(project, "SELECT model_a, win_rate FROM win_rates ORDER BY 1")
    assert wins == [
        {"model_a": "all", "win_rate": pytest.approx(0.375)},
        {"model_a": "gpt-4", "win_rate": pytest.approx(0.625)},
    ]
    assert {row["category"]: row["regret"] for row in query(project, "FROM routing_regret")} == pytest.approx(
        {"all": 0.25, "hard": 0.5, "easy": 0}
    )
    found = probes(project)
    assert [found[name]["value"] for name in ("order_consistency", "first_position_wins", "self_preference")] == [
        0.25,
        0.875,
        0,
    ]
    assert "shown first wins 88%" in problems(project) and rate(project)["n_traces"] == 40
    cli(project, "report")
    assert "noticeably better on <b>25.0%" in (project.reports / f"{WEEK}.html").read_text()
    assert len(facts(project, "FROM judge_calls")) == 80


@pytest.mark.slow
def test_pass_at_is_not_applied_to_a_scale_that_the_criterion_once_had(tmp_path):
    def project_with(top, **more):
        good = FIVE | {"levels": {n: f"Worth {n}." for n in range(1, top + 1)}, "judge": {"recorded": "tool"}}
        return make_project(tmp_path, criteria={"good": good | more})

    for week, (top, pass_at) in zip(WEEKS[:2], ((5, 4), (10, 8)), strict=True):
        project = project_with(top, pass_at=pass_at)
        write_traces(project, week, n=20, models=["m"])
        scores = [{"trace_id": f"{week}-{i}", "criterion": "good", "judge": "tool", "verdict": 5} for i in range(20)]
        write_csv(project.verdicts / f"{week}.csv", scores)
        run_week(project, week)
    assert query(project, "SELECT DISTINCT week FROM pass_rates") == [{"week": WEEKS[1]}]
    assert len(query(project, "FROM mean_scores WHERE level = 'all'")) == 2


@pytest.mark.slow
def test_both_answers_of_a_pair_are_stored_alike_and_a_lopsided_length_is_not_controlled(tmp_path):
    better = {"kind": "pairwise", "question": "Which is better?", "judge": {"recorded": "tool"}}
    project = make_project(tmp_path, criteria={"better": better, "correct": criterion()}, traces={"redact": [r"\d{4}"]})
    rows = [
        {"trace_id": f"p{i}", "timestamp": f"{WEEK} 12:00", "input": "Why?", "model_a": "m-2024", "model_b": "m-2025"}
        | {
            name: json.dumps([{"role": "assistant", "content": "So 1234" + "." * extra}])
            for name, extra in (("output_a", 500 + i), ("output_b", 0))
        }
        for i in range(40)
    ]
    write_csv(project.traces / "pairs.csv", rows)
    run_week(project)
    fill_sheets(project, answer=lambda item: "A")
    run_refresh(project)
    assert facts(project, "SELECT DISTINCT output_b AS b FROM traces") == [{"b": "So [redacted]"}]
    (row,) = query(project, "FROM win_rates WHERE model_a = 'm-2024' AND model_b = 'm-2025'")
    assert row["win_rate"] is not None and row["length_controlled"] is None
    assert "correct has nothing to judge" in problems(project)
