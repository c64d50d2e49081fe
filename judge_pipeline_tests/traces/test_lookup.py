from judge_pipeline.schema.labeling import LABEL_EVENTS
from judge_pipeline.traces.sample.lookup import fetch_labelled_traces
from judge_pipeline.traces.survey import survey_traces
from judge_pipeline_tests.traces.files import problems, spoil_unnoticed, table, traces, write_jsonl
from testbed.projects import WEEK, draw_week


def label(store, *trace_ids):
    rows = [{"trace_id": each, "file": "labels/a.csv", "row": row} for row, each in enumerate(trace_ids, 2)]
    store.append(LABEL_EVENTS, rows)


def test_a_labelled_trace_is_stored_once_though_its_week_is_drawn_later(store, project):
    write_jsonl(project.traces / "a.jsonl", traces(range(7)))
    write_jsonl(project.traces / "b.jsonl", traces([1]))
    label(store, "t1", "t1", "t2")
    survey_traces(store, project)
    fetch_labelled_traces(store, project)
    assert table(store, "SELECT trace_id, week FROM traces ORDER BY ALL") == [("t1", WEEK), ("t2", WEEK)]
    assert draw_week(store, project, WEEK)
    assert store.value("SELECT count(*) FROM traces") == store.value("SELECT count(*) FROM trace_sample") == 7
    assert problems(store) == []


def test_an_id_that_no_file_holds_is_a_warning_until_its_trace_arrives(store, project):
    path = write_jsonl(project.traces / "a.jsonl", traces(range(7)))
    label(store, "t1", "t9")
    for _ in range(2):
        survey_traces(store, project)
        fetch_labelled_traces(store, project)
        assert problems(store)[0].startswith("labels/a.csv, row 3: no trace file holds 't9'.")
        spoil_unnoticed(path)
    write_jsonl(project.traces / "b.jsonl", traces([9]))
    survey_traces(store, project)
    fetch_labelled_traces(store, project)
    assert store.column("SELECT trace_id FROM traces ORDER BY ALL") == ["t1", "t9"]
    assert table(store, "FROM problems") == []
