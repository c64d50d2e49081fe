import polars as pl

from judge_pipeline.judging.recorded.verdict_files import import_recorded_verdicts
from judge_pipeline_tests.traces.files import problems, table, write_jsonl
from testbed.projects import criterion, make_project


def verdicts(*written, criterion="correct"):
    return [
        {"trace_id": f"{number:03}", "criterion": criterion, "judge": "tool", "verdict": verdict}
        for number, verdict in enumerate(written)
    ]


def stored(store):
    return store.column("SELECT verdict FROM recorded_verdicts ORDER BY sequence")


def test_the_usual_spellings_become_pass_and_fail(store, project):
    passes, fails = ["PASS", " p ", "Yes", 1, 1.0, True], ["Fail", "F", "no", "0", 0.0, False]
    write_jsonl(project.verdicts / "a.jsonl", verdicts(*passes, *fails, "", None, criterion="Correct "))
    import_recorded_verdicts(store, project)
    assert stored(store) == ["pass"] * 6 + ["fail"] * 6 + [None] * 2
    assert table(store, "SELECT trace_id, criterion, file FROM recorded_verdicts WHERE sequence = 1") == [
        ("000", "correct", "verdicts/a.jsonl")
    ]


def test_a_score_is_rejected_and_never_cast(store, project):
    pl.DataFrame(verdicts(0.9, *[1.0] * 19)).write_parquet(project.verdicts / "a.parquet")
    import_recorded_verdicts(store, project)
    assert stored(store) == ["pass"] * 19
    ((row, cause),) = table(store, "SELECT row, cause FROM rejected_rows")
    assert row == 1
    assert cause.startswith("verdict '0.9' is not pass or fail")


def test_scores_of_another_criterion_are_refused_only_once_it_is_in_the_settings(store, project):
    write_jsonl(project.verdicts / "a.jsonl", verdicts(0.9, 0.2, criterion="tone"))
    import_recorded_verdicts(store, project)
    assert stored(store) == table(store, "FROM problems") == []
    import_recorded_verdicts(store, make_project(project.root, criteria={"tone": criterion()}))
    assert "the file is refused" in problems(store, "bad_input")[0]
    assert stored(store) == []


def test_only_news_is_appended_and_an_old_file_never_undoes_a_correction(store, project):
    old = write_jsonl(project.verdicts / "a.jsonl", verdicts("pass", "pass"))
    import_recorded_verdicts(store, project)
    write_jsonl(project.verdicts / "b.jsonl", verdicts("fail", "pass"))
    import_recorded_verdicts(store, project)
    assert stored(store) == ["pass", "pass", "fail"]
    write_jsonl(old, verdicts("pass", "pass", None))
    import_recorded_verdicts(store, project)
    old.rename(project.verdicts / "renamed.jsonl")
    import_recorded_verdicts(store, project)
    assert stored(store) == ["pass", "pass", "fail", None]


def test_an_unreadable_file_stays_reported_while_the_others_are_read(store, project):
    (project.verdicts / "a.csv").write_text("trace_id,score\n1,2\n")
    (project.verdicts / "b.csv").write_text("Trace ID;criterion;judge;verdict;reasoning\n007;correct;tool;P;Fine\n")
    for _ in range(2):
        import_recorded_verdicts(store, project)
        assert "Columns found: trace_id, score" in problems(store, "bad_input")[0]
    assert table(store, "SELECT trace_id, verdict, reasoning FROM recorded_verdicts") == [("007", "pass", "Fine")]
    (project.verdicts / "a.csv").unlink()
    import_recorded_verdicts(store, project)
    assert table(store, "FROM problems") == []
