"""`run` starts no job when it would find nothing to do, and always does when it might."""

import shutil
from datetime import date

import pytest

from judge_pipeline.defs import launch, up_to_date
from judge_pipeline.project import Project
from judge_pipeline.warehouse.store import open_store
from testbed.projects import WEEK, WEEKS, criterion, fill_sheets, make_project, problems, rate, run_week, write_traces

CHECK = "def check(trace):\n    return 'right' in trace['output']\n"
SETTINGS = {"criteria": {"correct": criterion(), "coded": criterion(check="own:check")}}


def quick_run(project):
    run_week(project)
    return WEEK


def is_run(project, monkeypatch, run=lambda _: WEEK):
    started = []
    monkeypatch.setattr(launch, "run_pipeline", lambda opened: started.append(opened) or run(opened))
    assert up_to_date.run_if_needed(Project(project.root)) == WEEK
    return bool(started)


@pytest.fixture(scope="module")
def _finished_once(tmp_path_factory):
    project = make_project(tmp_path_factory.mktemp("finished"), **SETTINGS)
    (project.root / "own.py").write_text(CHECK)
    write_traces(project, n=40)
    project.reports.mkdir()
    (project.reports / "index.html").touch()
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(up_to_date, "today", lambda _: date(2026, 1, 13))
        assert is_run(project, monkeypatch, quick_run)
    return project


@pytest.fixture
def finished(_finished_once, tmp_path, monkeypatch):
    monkeypatch.setattr(up_to_date, "today", lambda _: date(2026, 1, 13))
    project = Project(shutil.copytree(_finished_once.root, tmp_path / "project", symlinks=True))
    assert not is_run(project, monkeypatch)
    return project


def change_database(project):
    with open_store(project) as store:
        store.execute("DELETE FROM built_weeks")


def first_sheet(project):
    return min(project.sheets.glob("*/*.csv"))


CHANGES = {
    "traces": lambda project: write_traces(project, WEEKS[1], n=5),
    "verdicts": lambda project: next(project.verdicts.iterdir()).unlink(),
    "labels": fill_sheets,
    "a sheet is saved": lambda project: first_sheet(project).write_text("item_id,correct\n"),
    "a sheet is lost": lambda project: first_sheet(project).unlink(),
    "a report is lost": lambda project: (project.reports / "index.html").unlink(),
    "settings": lambda project: make_project(project.root, confidence=0.9, **SETTINGS),
    "a check's code": lambda project: (project.root / "own.py").write_text(CHECK.replace("right", "wrong")),
    "a broken check": lambda project: (project.root / "own.py").write_text("import absent_module"),
    "another command": change_database,
}


@pytest.mark.parametrize("change", CHANGES)
def test_any_change_starts_a_run(finished, monkeypatch, change):
    CHANGES[change](finished)
    assert is_run(finished, monkeypatch)


def test_each_day_has_a_run(finished, monkeypatch):
    monkeypatch.setattr(up_to_date, "today", lambda _: date(2026, 1, 14))
    assert is_run(finished, monkeypatch)
    assert not is_run(finished, monkeypatch)


@pytest.mark.parametrize("change", ["a sheet is saved", "a sheet is lost", "labels", "traces", "a check's code"])
def test_what_changes_during_a_run_is_left_for_the_next(finished, monkeypatch, change):
    def run_and_change(project):
        CHANGES[change](project)
        return WEEK

    change_database(finished)
    assert is_run(finished, monkeypatch, run_and_change)
    assert is_run(finished, monkeypatch)


def test_a_default_that_is_written_out_is_a_change(finished, monkeypatch):
    def with_source(**source):
        make_project(
            finished.root, verdicts={"where": "false", "sources": [{"path": "verdicts", **source}]}, **SETTINGS
        )

    with_source()
    assert is_run(finished, monkeypatch)
    assert not is_run(finished, monkeypatch)
    with_source(where=None)
    assert is_run(finished, monkeypatch)


def test_the_working_copy_that_a_killed_command_left_is_removed_all_the_same(finished, monkeypatch):
    copy = finished.state / "scratch" / "unpacked.csv"
    copy.parent.mkdir()
    copy.write_text("not redacted")
    assert not is_run(finished, monkeypatch)
    assert not copy.exists()


def test_a_deleted_dagster_folder_is_made_again_all_the_same(finished, monkeypatch):
    home = finished.state / "dagster"
    shutil.rmtree(home, ignore_errors=True)
    assert not is_run(finished, monkeypatch)
    assert "telemetry: {enabled: false}" in (home / "dagster.yaml").read_text()


def test_a_file_that_could_not_be_cleaned_is_tried_again(finished, monkeypatch, cli):
    hidden_copy = shutil.copy(first_sheet(finished), finished.labels / ".sheet.csv.swp")
    assert cli(finished, "erase", "--where", "model = 'small'", "--yes").code == 1
    assert is_run(finished, monkeypatch, quick_run)
    assert "Clean or remove it" in problems(finished)
    hidden_copy.unlink()
    assert is_run(finished, monkeypatch, quick_run)
    assert "Clean or remove it" not in problems(finished)
    assert not is_run(finished, monkeypatch)


def test_judging_that_failed_is_tried_again(tmp_path, monkeypatch):
    project = make_project(tmp_path, **SETTINGS)
    (tmp_path / "own.py").write_text("def check(trace):\n    return 1 / (not trace['trace_id'].endswith('-7')) > 0\n")
    write_traces(project, n=20)
    assert is_run(project, monkeypatch, quick_run)
    assert is_run(project, monkeypatch)


def test_a_source_that_must_be_asked_always_is(finished, monkeypatch):
    make_project(finished.root, traces={"sources": ["s3://bucket/traces/"]}, **SETTINGS)
    assert is_run(finished, monkeypatch)
    assert is_run(finished, monkeypatch)


@pytest.mark.slow
def test_the_command_says_so_and_prints_the_same(issued, cli):
    first, second = cli(issued, "run"), cli(issued, "run")
    assert "Nothing has changed" not in first.text
    assert second == (0, first.text + "Nothing has changed since the last run.\n")
    assert "Nothing has changed" not in cli(issued, "run", "--week", WEEK).text
    fill_sheets(issued)
    cli(issued, "run")
    assert rate(issued)["basis"] == "audited"
