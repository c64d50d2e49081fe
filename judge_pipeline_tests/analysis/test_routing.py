import json
import random

import numpy as np
import pytest

from judge_pipeline.stats.looks import decide
from judge_pipeline.stats.textbook import pass_at_k, resampled_rates, textbook_bootstrap
from testbed.projects import (
    WEEK,
    WEEKS,
    facts,
    fill_sheets,
    make_project,
    needs_shared,
    problems,
    query,
    rate,
    run_refresh,
    run_week,
    write_csv,
    write_traces,
)
from testbed.simulations import decisions, what_if
from testbed.simulations.worlds import World

BY_LEVEL = "CASE WHEN level > $threshold THEN 'large' ELSE 'small' END"


def audit(project, rows, week=WEEK):
    """The rows as a week's traces, with a judge that passes every third wrong answer, and the sheets returned."""
    write_traces(
        project, week, n=len(rows), models=["m"], **{name: lambda i, name=name: rows[i][name] for name in rows[0]}
    )
    verdicts = [int("right" in row["output"] or i % 3 == 0) for i, row in enumerate(rows)]
    write_csv(
        project.verdicts / f"z{week}.csv",
        [
            {"trace_id": f"{week}-{i}", "criterion": "correct", "judge": "tool", "verdict": each}
            for i, each in enumerate(verdicts)
        ],
    )
    run_week(project, week)
    fill_sheets(project, week)
    run_refresh(project)


def answer(request, model, **more):
    """Requests have levels 0 to 9. The small model fails from 7 on, and the large one at 9."""
    level = request % 10
    output = "right" if level < {"small": 7, "large": 9}[model] else "wrong"
    cost = {"small": 0.001, "large": 0.01}[model]
    return {
        "request_id": f"r{request}",
        "model": model,
        "level": level,
        "output": output,
        "cost_usd": cost,
        "latency_ms": cost * 1e5,
    } | more


@pytest.mark.slow
def test_a_shadow_policy_is_paired_by_request_and_is_never_served_traffic(tmp_path):
    project = make_project(tmp_path, labels={"per_model": 80})
    rows = [answer(i, "large", policy="usual", arm="routed") for i in range(400)]
    rows += [answer(i, "small" if i % 10 in (6, 7) else "large", policy="cheap", arm="shadow") for i in range(400)]
    audit(project, rows)
    (row,) = query(project, "FROM policy_comparisons")
    assert (row["design"], row["basis"], row["decision"]) == ("shadow", "audited", "inferior")
    assert row["delta"] == pytest.approx(-0.1, abs=0.005) and row["ci_high"] - row["ci_low"] < 0.1
    assert (row["baseline_cost_per_1k_usd"], row["candidate_cost_per_1k_usd"]) == pytest.approx((10, 8.2))
    assert (rate(project)["n_traces"], rate(project)["cost_per_1k_usd"]) == (400, pytest.approx(10))
    drawn = facts(
        project,
        "SELECT stratum LIKE '%route', avg(in_audit::INT) AS share FROM audit_sample GROUP BY 1 ORDER BY 1",
    )
    assert drawn[0]["share"] > 3 * drawn[1]["share"]


@pytest.mark.parametrize(("routing_only", "delta"), [(False, -0.5), (True, 0)])
@pytest.mark.slow
def test_a_shadow_policy_may_differ_in_more_than_its_routing(tmp_path, routing_only, delta):
    comparison = {"baseline": "usual", "candidate": "new", "routing_only": routing_only}
    project = make_project(tmp_path, comparisons=[comparison], labels={"per_model": 200})
    rows = [answer(i, "large", policy="usual", arm="routed", output="right") for i in range(100)]
    rows += [
        answer(i, "large" if i else "small", policy="new", arm="shadow", output=["right", "wrong"][i % 2])
        for i in range(100)
    ]
    audit(project, rows)
    assert query(project, "FROM policy_comparisons")[0]["delta"] == pytest.approx(delta)


@pytest.mark.slow
def test_a_sweep_gives_a_frontier_and_the_routers_errors_add_up(tmp_path):
    policies = {
        "sweep": {"model": BY_LEVEL, "thresholds": [-1, 6, 9]},
        "unseen": {"model": "'medium'"},
        "typo": {"model": "levl"},
    }
    project = make_project(tmp_path, what_if=policies, labels={"per_model": 200})
    served = ["large" if i % 10 in (0, 1, 8, 9) else "small" for i in range(200)]
    audit(
        project,
        [
            answer(i, model, arm="routed" if model == served[i] else "shadow")
            for i in range(200)
            for model in ("small", "large")
        ],
    )
    rows = query(project, "FROM what_if_policies WHERE policy = 'sweep' ORDER BY threshold")
    assert [row["theta"] for row in rows] == pytest.approx([0.9, 0.9, 0.7])
    assert [row["delta"] for row in rows] == pytest.approx([0.1, 0.1, -0.1])
    assert [row["cost_per_1k_usd"] for row in rows] == pytest.approx([10, 3.7, 1])
    assert [row["on_frontier"] for row in rows] == [False, True, True]
    assert json.loads(rows[1]["model_shares"]) == {"large": 0.3, "small": 0.7}
    assert "sends medium requests that it was never seen on" in problems(project) and "levl" in problems(project)
    errors = {row["outcome"]: row for row in query(project, "FROM routing_errors")}
    assert {name: row["share"] for name, row in errors.items()} == pytest.approx(
        {"rightly_small": 0.5, "over_routed": 0.2, "under_routed": 0.1, "rightly_large": 0.1, "both_fail": 0.1}
    )
    assert errors["over_routed"]["wasted_per_1k_usd"] == pytest.approx(1.8)
    assert {request[-1] for request in errors["under_routed"]["examples"]} == {"7"}


@pytest.mark.slow
def test_a_random_slice_is_weighted_by_its_chances_and_refuses_what_it_never_tried(tmp_path):
    policies = {
        "large": {"model": "'large'", "baseline": "IF(level < 9, 'small', 'large')"},
        "small": {"model": "'small'"},
    }
    project = make_project(tmp_path, what_if=policies, labels={"per_model": 300})
    rng, rows = random.Random(0), []
    for i in range(2000):
        chance_of_large = 1 if i % 10 == 9 else 0.5 if i % 10 > 5 else 0.1
        model = "large" if rng.random() < chance_of_large else "small"
        rows.append(
            answer(i, model, arm="random", propensity=chance_of_large if model == "large" else 1 - chance_of_large)
        )
    audit(project, rows)
    large, small = query(project, "FROM what_if_policies ORDER BY policy")
    assert rate(project, "large")["ci_high"] < 0.8 < large["ci_low"] < 0.9 < large["ci_high"]
    assert large["design"] == "randomized" and large["delta_low"] < 0.2 < large["delta_high"]
    assert small["theta"] is None and "never seen on" in small["reason"]


@pytest.mark.slow
def test_a_change_is_split_into_mix_and_quality_and_weeks_are_pooled(tmp_path):
    project = make_project(tmp_path, labels={"per_model": 200})
    for week, n_small in zip(WEEKS, (50, 150), strict=False):
        models = ["small"] * n_small + ["large"] * (200 - n_small)
        audit(
            project,
            [answer(i, model, category="hard" if i % 10 > 4 else "easy") for i, model in enumerate(models)],
            week,
        )
    changes = query(project, "SELECT change, mix, quality FROM rate_changes ORDER BY split_by")
    assert [list(row.values()) for row in changes] == [pytest.approx([-0.1, 0, -0.1]), pytest.approx([-0.1, -0.1, 0])]
    assert [row["theta"] for row in query(project, "FROM category_rates ORDER BY week, category")] == pytest.approx(
        [1, 0.7, 1, 0.5]
    )
    (mean,) = query(project, "FROM four_week_rates WHERE level = 'all' AND n_weeks = 2")
    assert (
        mean["theta"] == pytest.approx(0.8)
        and mean["ci_high"] - mean["ci_low"] < rate(project)["ci_high"] - rate(project)["ci_low"]
    )
    values = {
        row["estimator"]: row["value"]
        for row in query(project, f"FROM estimator_comparison WHERE level = 'all' AND week = '{WEEK}'")
    }
    assert values == pytest.approx(
        {"raw": rate(project)["raw_rate"], "human_only": 0.85, "textbook_bootstrap": 0.85, "ours": 0.85}
    )


def test_pass_at_k_is_published_where_a_request_has_several_answers(tmp_path):
    assert (pass_at_k(10, 3, 1), pass_at_k(10, 3, 5)) == pytest.approx((0.3, 0.917), abs=5e-4)
    project = make_project(tmp_path)
    write_traces(project, n=30, models=["m"], request_id=lambda i: f"r{i // 15}")
    run_week(project)
    rows = query(project, "FROM pass_at_k ORDER BY k")
    assert [row["raw_pass_at_k"] for row in rows[:3]] == pytest.approx([13 / 15, 1 - 1 / 105, 1]) and len(rows) == 15


def test_the_two_policy_known_value():
    def confusion(true_passes, true_fails):
        return [
            (True, True, 1, true_passes),
            (True, False, 1, 50 - true_passes),
            (False, False, 1, true_fails),
            (False, True, 1, 50 - true_fails),
        ]

    confusions, rng = {"small": confusion(46, 44), "large": confusion(48, 39)}, np.random.default_rng(0)
    a, b = (
        [(0.4, 3520 / 4000, "small"), (0.6, 5449 / 6000, "large")],
        [(0.7, 5824 / 7000, "small"), (0.3, 2702 / 3000, "large")],
    )
    rates = {model: resampled_rates(confusion, rng) for model, confusion in sorted(confusions.items())}
    assert [textbook_bootstrap(side, rates).value for side in (a, b)] == pytest.approx([0.938, 0.899], abs=5e-4)
    delta = textbook_bootstrap([*b, *((-share, *rest) for share, *rest in a)], rates)
    assert delta.value == pytest.approx(-0.039, abs=5e-4)
    assert (delta.low, delta.high) == pytest.approx((-0.071, 0.011), abs=0.01) and decide(delta, 0.03) == "inconclusive"


def test_a_total_budget_goes_to_the_model_with_the_traffic(tmp_path):
    project = make_project(tmp_path, labels={"total": 150}, sample={"traces_per_model": 300})
    write_traces(project, n=3000, models=["busy"], name="a")
    write_traces(project, n=300, models=["quiet"], name="b")
    run_week(project)
    drawn = facts(
        project,
        "SELECT count(*) AS n FROM audit_sample NATURAL JOIN traces WHERE in_audit GROUP BY model ORDER BY model",
    )
    assert [row["n"] for row in drawn] == [124, 26]


@pytest.mark.slow
def test_the_gate_passes_only_fresh_audited_results_that_clear_the_bound(issued, cli):
    def gate(*words):
        return cli(issued, "gate", *words).code

    old = ("--max-age", 9999)
    assert (gate(), gate("--min", 0, *old, "--allow-carried"), gate("--min", 0, "--name", "nobody")) == (2, 1, 2)
    fill_sheets(issued)
    run_refresh(issued)
    assert (gate("--min", 0.6, *old), gate("--min", 0.79, *old), gate("--min", 0.6)) == (0, 1, 1)
    write_traces(issued, WEEKS[1])
    run_week(issued, WEEKS[1])
    assert (gate("--min", 0.3, *old), gate("--min", 0.3, *old, "--allow-carried")) == (1, 0)


@pytest.mark.slow
def test_names_in_the_report_stay_text(tmp_path, cli):
    project = make_project(tmp_path)
    write_traces(project, n=30, models=["<script>alert(1)</script>"])
    run_week(project)
    fill_sheets(project)
    run_refresh(project)
    assert cli(project, "report").code == 0
    page = (project.reports / f"{WEEK}.html").read_text()
    assert "<script" not in page and page.count("&lt;script&gt;") >= 2


@pytest.mark.slow
def test_weekly_looks_rarely_pass_a_policy_at_the_margin():
    assert decisions.false_non_inferior(World(0.9, 0.96, 0.78, 50), 60)[0] <= 0.1


def test_a_planned_width_is_reached_on_average():
    assert decisions.reached_over_planned(World(0.8, 0.96, 0.78, 0), 0.08, 25).mean() == pytest.approx(1, abs=0.15)


@needs_shared
@pytest.mark.slow
def test_a_sweep_on_evouna_holds_the_truth(tmp_path):
    figures = what_if.one_run(what_if.traffic(), tmp_path, seed=0)
    low, high, truth = np.array([row for rows in figures.values() for row in rows]).T
    assert len(figures["What-if θ̂"]) == 6 and ((low <= truth) & (truth <= high)).mean() >= 0.8
