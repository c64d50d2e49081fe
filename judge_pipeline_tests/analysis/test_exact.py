"""A judge that is exact needs no labels."""

import polars as pl
import pytest
from typer.testing import CliRunner

from judge_pipeline.cli.app import build_app
from judge_pipeline.config.judges import Judge
from judge_pipeline.judging.specs import resolve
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
    write_traces,
)

KEY = {"correct": criterion(recorded="tool", exact=True)}
# `write_traces` has a wrong answer to every fifth request, and its judge fails two thirds of those.
JUDGES_RATE = 1 - 0.2 * 2 / 3


def gate(project, *words):
    return CliRunner().invoke(build_app(["gate"]), ["gate", "--project", str(project.root), "--max-age", "999", *words])


def test_being_exact_starts_no_new_judge_version(tmp_path):
    project = make_project(tmp_path)
    rubric = project.settings.rubrics["correct"]
    for judge in ({"recorded": "tool"}, {"model": "openai/any"}):
        plain, exact = (resolve(project, rubric, Judge(**judge, exact=flag)) for flag in (False, True))
        assert (plain.version, plain.recipe, plain.request) == (exact.version, exact.recipe, exact.request)


@pytest.mark.slow
def test_a_drop_of_12_points_on_14042_keyed_pairs_is_inferior(tmp_path):
    comparisons = [{"baseline": "large", "candidate": "small"}, {"baseline": "small", "candidate": "large"}]
    project = make_project(tmp_path, criteria=KEY, comparisons=comparisons)
    n = 14_042
    write_traces(project, n=n, request_id=lambda i: f"q{i // 2}")
    verdicts = ["pass" if i // 2 % 100 < (80 if i % 2 else 68) else "fail" for i in range(2 * n)]
    file = project.verdicts / f"{WEEK}.parquet"
    pl.read_parquet(file).with_columns(verdict=pl.Series(verdicts)).write_parquet(file)
    run_week(project)

    (row,) = query(project, "FROM policy_comparisons WHERE candidate = 'small'")
    assert (row["decision"], row["design"], row["level"]) == ("inferior", "paired", "model")
    assert row["ci_low"] < -0.12 < row["ci_high"] < -0.09
    assert not facts(project, "FROM items")
    assert "correct" not in problems(project)
    assert "exact" in rate(project)["reason"]
    assert query(project, "SELECT DISTINCT tpr FROM judge_accuracy") == [{"tpr": None}]
    assert gate(project, "--candidate", "small").exit_code == 1
    assert gate(project, "--candidate", "large", "--baseline", "small").exit_code == 0
    assert gate(project, "--candidate", "large", "--baseline", "other").exit_code != 0
    assert gate(project, "--min", "0.7").exit_code == 0


@pytest.mark.slow
def test_exact_reaches_the_stored_weeks_of_its_own_judge_only_and_can_be_taken_back(tmp_path):
    project = make_project(tmp_path, criteria={"correct": criterion(check={"max_length": 100})})
    write_traces(project)
    run_week(project)
    project = make_project(tmp_path, criteria=KEY)
    write_traces(project, WEEKS[1], n=300)
    run_week(project, WEEKS[1])
    assert rate(project)["basis"] == "uncalibrated"
    assert rate(project, week=WEEKS[1])["theta"] == pytest.approx(JUDGES_RATE)
    assert not (project.sheets / str(WEEKS[1])).exists()

    project = make_project(tmp_path)
    run_week(project, WEEKS[1])
    assert rate(project, week=WEEKS[1])["basis"] == "uncalibrated"
    fill_sheets(project, WEEKS[1])
    project = make_project(tmp_path, criteria=KEY)
    run_refresh(project)
    assert rate(project, week=WEEKS[1])["theta"] == pytest.approx(JUDGES_RATE)
    assert facts(project, "FROM gold_labels")


@pytest.mark.slow
def test_people_label_only_the_other_part_of_a_composite(tmp_path):
    criteria = {
        "correct": criterion(),
        "short": criterion(recorded="key", exact=True),
        "both": {"all_of": ["correct", "short"]},
    }
    project = make_project(tmp_path, criteria=criteria, labels={"per_model": 150})
    write_traces(project, n=300)
    verdicts = pl.read_parquet(project.verdicts / f"{WEEK}.parquet").with_columns(
        criterion=pl.lit("short"), judge=pl.lit("key"), verdict=pl.Series(["pass", "pass", "fail", "fail"] * 150)
    )
    verdicts.write_parquet(project.verdicts / "key.parquet")
    run_week(project)
    sheet = read_sheet(project.sheets / str(WEEK) / "annotator.csv")
    assert "correct" in sheet[0]
    assert "short" not in sheet[0]
    fill_sheets(project)
    run_refresh(project)
    both = rate(project, criterion="both")
    assert both["basis"] == "audited"
    assert both["ci_low"] < 0.4 < both["ci_high"] < both["ci_low"] + 0.15
    assert rate(project, criterion="short")["theta"] == pytest.approx(0.5)
    assert "short" not in problems(project)


@pytest.mark.slow
def test_two_models_that_do_alike_on_the_same_requests_are_no_surer_than_one(tmp_path):
    project = make_project(tmp_path, criteria=KEY)
    write_traces(project, n=300, request_id=lambda i: f"q{i // 2}")
    run_week(project)
    both, one = rate(project), rate(project, "small")
    assert both["ci_high"] - both["ci_low"] == pytest.approx(one["ci_high"] - one["ci_low"], rel=0.05)
