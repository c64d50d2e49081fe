"""Figures by any column of a trace, and what erasure and redaction leave of them."""

import pytest
from typer.testing import CliRunner

from judge_pipeline.cli.app import build_app
from testbed.projects import (
    WEEK,
    WEEKS,
    fill_sheets,
    make_project,
    problems,
    query,
    rate,
    run_refresh,
    run_week,
    write_traces,
)

pytestmark = pytest.mark.slow
LABELS = {"per_model": 120, "shared_set": 0}
COLUMNS = {
    # `write_traces` has a wrong answer to every fifth request, so those in French are all wrong.
    "Language": lambda i: "Klingon" if i == 7 else "fr" if i // 2 % 10 == 0 else " en ",
    "category": lambda i: ["easy", "hard"][i // 2 % 2],
    "customer": lambda i: "acme-corp" if i < 60 else f"person-{i}@example.com",
    "metadata": lambda i: {"plan": "pro" if i % 3 else None},
    "account": lambda i: '{"plan": "pro"}' if i % 3 else "no object",
}
SLICES = ["Language", "customer", "metadata.plan", "account.plan"]


def labelled(root, **settings):
    project = make_project(root, labels=LABELS, **settings)
    write_traces(project, n=400, **COLUMNS)
    run_week(project)
    fill_sheets(project)
    run_refresh(project)
    return project


def by_value(project, name, tier="all", week=WEEK):
    rows = query(project, f"FROM slice_rates WHERE slice = '{name}' AND tier = '{tier}' AND week = '{week}'")
    return {row["slice_value"]: row for row in rows}


def figures(project):
    return query(project, "SELECT * EXCLUDE (slice_value) FROM slice_rates ORDER BY ALL")


def command(project, *words):
    result = CliRunner().invoke(build_app(words), [*words, "--project", str(project.root)])
    assert result.exit_code == 0, result.output
    return result.output


def test_slices_that_are_added_later_work_on_stored_weeks(tmp_path):
    project = labelled(tmp_path)
    for row in query(project, "FROM category_rates"):
        assert by_value(project, "category")[row["category"]]["theta"] == pytest.approx(row["theta"])
    assert by_value(project, "category", "small")["hard"]["basis"] == "audited"

    project = make_project(tmp_path, labels=LABELS, slices=[*SLICES, "langauge"])
    run_refresh(project)
    languages = by_value(project, "Language")
    assert languages["fr"]["theta"] == 0
    assert languages["fr"]["tnr_low"] < 2 / 3 < languages["fr"]["tnr_high"]
    assert languages["en"]["ci_low"] < 8 / 9 < languages["en"]["ci_high"]
    assert languages["en"]["tpr"] == 1
    assert languages["Klingon"]["theta"] is None
    assert "labels" in languages["Klingon"]["reason"]
    assert set(by_value(project, "customer")) == {"acme-corp", "[other]"}
    assert set(by_value(project, "metadata.plan")) == set(by_value(project, "account.plan")) == {"pro", "[none]"}
    assert "'langauge'. Did you mean" in problems(project)
    assert "Klingon" in command(project, "status")


def test_a_thin_slice_pools_weeks(tmp_path):
    project = make_project(tmp_path, slices=["plan"], labels={"per_model": 60, "shared_set": 0})
    for week in WEEKS[:4]:
        write_traces(project, week, n=200, models=["small"], plan=lambda i: "free" if i % 11 else "pro")
        run_week(project, week)
        fill_sheets(project, week)
    run_refresh(project)
    plans = by_value(project, "plan", week=WEEKS[3])
    assert plans["free"]["first_week"] == WEEKS[3]
    assert plans["pro"]["first_week"] == WEEK
    assert "4 weeks together" in plans["pro"]["reason"]


def test_erasing_moves_no_figure_and_a_value_goes_with_its_last_trace(tmp_path):
    project = labelled(tmp_path, slices=SLICES)
    before = figures(project)
    command(project, "erase", "--where", "split_part(trace_id, '-', 4)::INT < 100", "--yes")
    for _ in ("as it was scrubbed", "as it is built anew"):
        assert figures(project) == before
        assert set(by_value(project, "customer")) == {"[erased 2]", "[other]"}
        assert set(by_value(project, "Language")) == {"en", "fr", "[erased 3]"}
        for file in project.state.rglob("*"):
            assert not file.is_file() or not any(word in file.read_bytes() for word in (b"acme-corp", b"Klingon"))
        project = make_project(tmp_path, labels=LABELS, slices=SLICES, schedule="0 7 * * 1")
        run_refresh(project)


def test_redaction_reaches_the_values(tmp_path):
    project = labelled(tmp_path, slices=SLICES)
    theta = by_value(project, "customer")["acme-corp"]["theta"]
    project = make_project(tmp_path, labels=LABELS, slices=SLICES, traces={"redact": ["acme-\\w+"]})
    run_refresh(project)
    (redacted,) = [row for value, row in by_value(project, "customer").items() if value != "[other]"]
    assert "acme" not in redacted["slice_value"]
    assert redacted["theta"] == theta
    assert rate(project)["basis"] == "audited"
