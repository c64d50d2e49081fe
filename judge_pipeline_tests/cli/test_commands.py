import json

import duckdb
import pytest

from judge_pipeline.project import Project
from testbed.projects import WEEK, WEEKS, fill_sheets, make_project, query, rate, write_traces


@pytest.mark.slow
def test_a_new_project_says_what_it_lacks(tmp_path, cli):
    project = Project(tmp_path / "new")
    assert cli(project, "run") == (2, cli(project, "status").text) and not project.root.exists()
    assert cli(project, "init").code == 0
    assert cli(project, "init").code == 2
    assert "Put trace files" in cli(project, "status").text
    code, text = cli(project, "run")
    assert code == 2 and "no traces yet" in text


@pytest.mark.slow
def test_status_names_who_is_awaited_and_notices_returns(issued, cli):
    assert "0 of 50" in cli(issued, "status").text
    fill_sheets(issued, who="ana")
    assert "Label files have changed" in cli(issued, "status").text
    code, text = cli(issued, "run")
    assert code == 0 and "ben " in text and "ana " not in text


@pytest.mark.slow
def test_the_summary_of_a_wide_project_is_short_and_keeps_the_bad_news(tmp_path, cli):
    project = make_project(tmp_path)
    models = [f"model-{number}" for number in range(63)]
    write_traces(project, n=2, models=models, policy=lambda row: f"policy-{row % 63}")
    text = cli(project, "run").text
    assert "The rates of each tier are in the report" in text and "model-37 " not in text
    assert "The others are in `policy_comparisons`: 2 inconclusive." in text

    last = query(project, "SELECT max(candidate) AS name FROM policy_comparisons")[0]["name"]
    assert f"{last} against" not in text
    with duckdb.connect(project.warehouse.resolve()) as snapshot:
        snapshot.execute("UPDATE policy_comparisons SET fell_in = week WHERE candidate <> ?", [last])
        snapshot.execute("UPDATE policy_comparisons SET decision = 'inferior' WHERE candidate = ?", [last])
    assert f"{last} against" in cli(project, "status").text


@pytest.mark.slow
def test_a_backfill_runs_every_week_and_issues_sheets_for_the_latest(tmp_path, cli):
    project = make_project(tmp_path)
    for week in WEEKS[:3]:
        write_traces(project, week, n=20)
    assert cli(project, "run", "--all").code == 0
    assert len(query(project, "SELECT DISTINCT week FROM pass_rates")) == 3
    assert [folder.name for folder in project.sheets.iterdir()] == [str(WEEKS[2])]


@pytest.mark.slow
def test_an_unreadable_file_gives_exit_2_after_the_rest_is_published(issued, cli):
    fill_sheets(issued)
    write_traces(issued, WEEKS[1])
    (issued.traces / "broken.parquet").write_text("half a file")
    code, text = cli(issued, "run")
    assert code == 2 and "traces/broken.parquet" in text and "Traceback" not in text
    assert rate(issued)["basis"] == "audited" and not (issued.sheets / str(WEEKS[1])).exists()


@pytest.mark.parametrize(
    ("week", "cause"), [("2026-01-07", str(WEEK)), ("05/01/2026", "YYYY-MM-DD"), ("2999-01-07", "not begun")]
)
def test_a_wrong_week_is_refused(issued, cli, week, cause):
    code, text = cli(issued, "run", "--week", week)
    assert code == 2 and cause in text


def test_sql_prints_in_three_formats_and_cannot_write(issued, cli):
    sql = "SELECT week, theta, '=[red]' AS text FROM pass_rates WHERE level = 'all'"
    assert json.loads(cli(issued, "sql", sql, "--format", "json").text) == [
        {"week": str(WEEK), "theta": None, "text": "=[red]"}
    ]
    assert cli(issued, "sql", sql, "--format", "csv").text.splitlines() == ["week,theta,text", f"{WEEK},,'=[red]"]
    assert "=[red]" in cli(issued, "sql", sql).text
    assert cli(issued, "sql", "DELETE FROM pass_rates").code == cli(issued, "sql", "SELEC 1").code == 2


@pytest.mark.slow
def test_a_stray_trace_from_the_next_monday_freezes_no_sample(tmp_path, cli):
    project = make_project(tmp_path)
    write_traces(project, WEEK, n=20)
    write_traces(project, WEEKS[1], n=1, models=["small"])
    assert cli(project, "run").code == 0
    assert "waits for its export" in cli(project, "run", "--week", WEEKS[1]).text
    assert query(project, "SELECT DISTINCT week FROM traffic") == [{"week": WEEK}]
