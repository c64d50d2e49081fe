"""Traces, verdicts and labels go through one reader, so each kind takes the files that the others take."""

import gzip
import json
from datetime import datetime

import polars as pl
import pytest
import xlsxwriter

from judge_pipeline.ingest.errors import UnreadableFileError
from judge_pipeline.ingest.table_file import read_whole
from judge_pipeline.judging.recorded.verdict_files import import_recorded_verdicts
from judge_pipeline.labeling.returns.records import read_records
from judge_pipeline.traces.index.indexing import index_trace_files
from judge_pipeline_tests.labeling.opendocument import write_ods
from judge_pipeline_tests.traces.files import problems, read, table, write_jsonl
from testbed.projects import WEEK, draw_week, make_project

HEADER = ["trace_id", "timestamp", "model", "input", "output", "cost_usd"]
NOON = datetime.fromisoformat("2026-01-06 12:00")
ROWS = [
    {"trace_id": "007", "criterion": "correct", "judge": "tool", "verdict": "pass"},
    {"trace_id": "008", "criterion": "correct", "judge": "tool", "verdict": "fail"},
]
CSV = pl.DataFrame(ROWS).write_csv()
LINES = pl.DataFrame(ROWS).write_ndjson()


def write_xlsx(path, *tabs):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yy hh:mm"}) as book:
        for rows in tabs:
            tab = book.add_worksheet()
            for number, row in enumerate(rows):
                tab.write_row(number, 0, row)


def label_rows(path):
    return read_records(read_whole(path), path.name, "utf-8")


def text(content):
    return lambda path: path.write_bytes(content.encode())


WAYS_TO_SAVE = {
    "a.xlsx": lambda path: write_xlsx(path, [["Notes"]], [[], ["Title"], ROWS[0], *(row.values() for row in ROWS)]),
    "a.ods": lambda path: write_ods(path, ROWS),
    "a.pq": pl.DataFrame(ROWS).write_parquet,
    "a.tsv.gz": lambda path: path.write_bytes(gzip.compress(CSV.replace(",", "\t").encode())),
    "long_title.csv": text("Title\n" * 100 + CSV),
    "stray_quote_in_title.csv": text('"Export\n' + CSV),
    "two_line_name.csv": text(CSV.replace("\n", ",\n").replace("verdict,", 'verdict,"my\nnotes"')),
    "old_line_ends.csv": text(CSV.replace("\n", "\r")),
    "lines.json": text(LINES),
    "array.jsonl": text(json.dumps(ROWS, indent=2)),
}


@pytest.mark.parametrize("name", WAYS_TO_SAVE)
def test_sql_and_python_get_the_same_rows_from_a_file(store, project, name):
    path = project.verdicts / name
    WAYS_TO_SAVE[name](path)
    import_recorded_verdicts(store, project)
    assert store.rows("SELECT trace_id, criterion, judge, verdict FROM recorded_verdicts ORDER BY 1") == ROWS
    assert [{column: row.cells[column] for column in ROWS[0]} for row in label_rows(path)] == ROWS


def test_traces_come_from_every_tab_of_a_workbook_that_has_ids(store, project):
    first = [["Export"], HEADER, ["007", NOON, "m", " q\n", "NULL", 0.00000125]]
    write_xlsx(project.traces / "a.xlsx", [["model", "calls"], ["m", 2]], first, [HEADER, [8, NOON, "m", "NA", 1.5]])
    assert read(store, project, "row") == [(3,), (5,)]
    assert draw_week(store, project, WEEK)
    assert table(store, "SELECT trace_id, timestamp, input, output, cost_usd FROM traces ORDER BY 1") == [
        ("007", NOON, " q\n", "NULL", 0.00000125),
        ("8", NOON, "NA", "1.5", None),
    ]


def test_a_workbooks_own_column_names_can_be_mapped(store, project):
    tabs = [[["Export"], ["id", "at", "llm", "q", "a"], [number, NOON, "m", "q", "a"]] for number in (1, 2)]
    write_xlsx(project.traces / "a.xlsx", [["Made by", "ana"]], *tabs)
    columns = {"trace_id": "id", "timestamp": '"at"', "model": "llm", "input": "q", "output": "a"}
    mapped = make_project(project.root, traces={"columns": columns})
    assert read(store, mapped, "trace_id, cause") == [("1", None), ("2", None)]


def test_tabs_with_different_columns_are_refused_and_an_empty_workbook_is_a_warning(store, project):
    row = ["1", NOON, "m", "q", "a"]
    write_xlsx(project.traces / "a.xlsx", [HEADER, row], [[*HEADER[:4], "answer"], row])
    write_xlsx(project.traces / "b.xlsx", [])
    index_trace_files(store, project)
    assert "a.xlsx: its tabs have different columns" in problems(store, "bad_input")[0]
    assert "b.xlsx: the file has no rows" in problems(store)[0]


def test_a_cell_of_two_lines_above_the_header_is_one_row(store, project):
    path = project.verdicts / "a.csv"
    path.write_text('"Week 2\nby Ana"\n' + CSV.replace("fail", "maybe"))
    import_recorded_verdicts(store, project)
    assert store.column("SELECT row FROM rejected_rows") == [4]
    assert [record.row for record in label_rows(path)] == [3, 4]


def test_the_line_that_is_not_in_the_encoding_is_named(store, project):
    (project.verdicts / "a.csv").write_bytes((CSV + "009,correct,café,pass\n").encode("cp1252"))
    import_recorded_verdicts(store, project)
    assert "line 4 is not utf-8 text" in problems(store, "bad_input")[0]


def test_a_log_whose_first_line_was_cut_after_its_brace_loses_no_other_line(tmp_path):
    path = tmp_path / "log.jsonl"
    path.write_text("{\n\n" + LINES)
    assert [(record.row, bool(record.fault)) for record in label_rows(path)] == [(1, True), (3, False), (4, False)]


def test_a_json_document_that_was_cut_is_refused_whole(tmp_path):
    path = tmp_path / "a.json"
    path.write_text(f"[\n{json.dumps(ROWS[0])}\n")
    with pytest.raises(UnreadableFileError, match="is not JSON"):
        label_rows(path)


def test_a_cut_line_in_a_tools_export_is_reported(tmp_path):
    responses = {"correct.responses": ["pass"], "correct.responses.users": ["u"]}
    path = write_jsonl(tmp_path / "a.jsonl", [{"id": "t", "correct.responses.status": ["submitted"], **responses}])
    path.write_text(path.read_text() + '{"id": "cu')
    assert [(record.cells.get("label"), bool(record.fault)) for record in label_rows(path)] == [
        ("pass", False),
        (None, True),
    ]


def test_a_filled_in_file_may_have_any_ending_and_rows_of_any_length(tmp_path):
    path = tmp_path / "ana.final"
    path.write_bytes(b'item_id,correct,note\r\nk1,Pass\r\nk2,Fail,"a\r\nb",see me\r\n')
    assert [record.cells for record in label_rows(path)] == [
        {"item_id": "k1", "correct": "Pass", "note": ""},
        {"item_id": "k2", "correct": "Fail", "note": "a\r\nb"},
    ]
