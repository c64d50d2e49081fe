import gzip

import polars as pl

from judge_pipeline.traces.survey import survey_traces
from judge_pipeline_tests.traces.files import problems, spoil_unnoticed, table, trace, traces, write_jsonl
from testbed.projects import WEEK, draw_week


def test_an_unchanged_file_is_not_read_again_and_a_changed_one_is(store, project):
    path = write_jsonl(project.traces / "a.jsonl", traces(range(7)))
    survey_traces(store, project)
    spoil_unnoticed(path)
    survey_traces(store, project)
    assert table(store, "FROM trace_weeks") == [(WEEK, 7, 0)]
    write_jsonl(path, traces(range(9)))
    survey_traces(store, project)
    assert table(store, "FROM trace_weeks") == [(WEEK, 9, 0)]


def test_a_few_bad_rows_are_listed_as_a_spreadsheet_numbers_them(store, project):
    good = pl.DataFrame(traces(range(38), input="two\nlines")).write_csv()
    path = project.traces / "a.csv"
    path.write_text(f"Title\n{good}\nx,2026-01-05,,q,a\ny,2026-01-05,m,q,a,b\n")
    for _ in range(2):
        survey_traces(store, project)
        assert table(store, "SELECT file, row, left(cause, 14) FROM rejected_rows ORDER BY row") == [
            ("traces/a.csv", 42, "model is empty"),
            ("traces/a.csv", 43, "it has 6 cells"),
        ]
        assert "traces/a.csv, row 42: model is empty" in problems(store)[0]
    assert table(store, "FROM trace_weeks") == [(WEEK, 38, 0)]
    path.unlink()
    survey_traces(store, project)
    assert table(store, "FROM rejected_rows") == table(store, "FROM problems") == []


def test_a_file_with_over_five_percent_bad_rows_is_refused(store, project):
    path = write_jsonl(project.traces / "a.jsonl", [*traces(range(37)), trace(37, arm="canary")])
    path.write_text(path.read_text() + '{"trace_id": "cut')
    survey_traces(store, project)
    (message,) = problems(store, "bad_input")
    assert message.startswith("traces/a.jsonl, row 38: arm 'canary' is unknown")
    assert "2 of 39" in message
    assert store.column("SELECT row FROM rejected_rows ORDER BY row") == [38, 39]
    assert table(store, "FROM trace_weeks") == []


def test_each_unreadable_file_is_named_with_its_cause_until_it_is_fixed(store, project):
    header = b"trace_id,timestamp,model,input,output\n"
    files = {
        "a.csv": (b"id,timestamp,model,input,answer\n1,2,3,4,5", "Columns found: id, timestamp, model, input, answer"),
        "b.parquet": (b"PAR1 half copied", "damaged"),
        "c.csv.gz": (gzip.compress(header * 99)[:-9], "not a whole gzip file"),
        "d.csv": (header + b'1,2026-01-05,m,q,"cut', "row 2: its quotes do not pair up"),
        "e.doc": (b"?", "its ending is not"),
        "e.xls": (b"?", "not a whole xlsx file or other workbook"),
        "f.csv": (b"Model," + header, "two columns are named 'model'"),
        "g.json": (b'[{"trace_id": 1}, {', "damaged"),
    }
    for name, (content, _) in files.items():
        (project.traces / name).write_bytes(content)
    for _ in range(2):
        survey_traces(store, project)
        for message, (name, (_, cause)) in zip(problems(store, "bad_input"), files.items(), strict=True):
            assert message.startswith(f"traces/{name}")
            assert cause in message


def test_an_empty_file_is_a_warning_and_its_day_is_named(store, project):
    write_jsonl(project.traces / "a.jsonl", traces(number for number in range(140) if number % 7 != 2))
    (project.traces / "b.csv").write_text("trace_id,timestamp,model,input,output\n")
    (project.traces / "c.jsonl").write_text("\n")
    (project.traces / "d.parquet").touch()
    assert draw_week(store, project, WEEK)
    assert table(store, "SELECT gap FROM traffic_gaps") == [("Wednesday 2026-01-07",)]
    assert ["has no rows" in message for message in problems(store)] == [True] * 3


def test_only_unseen_traces_are_late_even_after_old_files_are_deleted(store, project):
    first = write_jsonl(project.traces / "a.jsonl", traces(range(7)))
    assert draw_week(store, project, WEEK)
    first.unlink()
    write_jsonl(project.traces / "again.jsonl", traces(range(7)))
    survey_traces(store, project)
    assert (table(store, "FROM trace_weeks"), problems(store)) == ([(WEEK, 7, 0)], [])

    write_jsonl(project.traces / "b.jsonl", traces([6, 7, 8, 8]))
    write_jsonl(project.traces / "c.jsonl", traces([8, 9]))
    survey_traces(store, project)
    assert table(store, "FROM trace_weeks") == [(WEEK, 13, 3)]
    assert table(store, "SELECT n_traces, n_sampled FROM traffic") == [(10, 7)]

    assert draw_week(store, project, WEEK)
    for path in project.traces.iterdir():
        path.unlink()
    survey_traces(store, project)
    assert (table(store, "FROM trace_weeks"), problems(store)) == ([(WEEK, 0, 3)], [])
    assert table(store, "SELECT n_traces, n_sampled FROM traffic") == [(10, 10)]
