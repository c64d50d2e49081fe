"""Big text files are found by their records' extents and split in batches. Here the blocks and batches are tiny."""

import json
import os
import random

import polars as pl
import pytest

from judge_pipeline.ingest import extents, streaming
from judge_pipeline.ingest.errors import UnreadableFileError, explained_errors
from judge_pipeline.ingest.files import open_file
from judge_pipeline.ingest.layout import Layout
from judge_pipeline_tests.traces.files import problems, read, table, trace, traces, write_jsonl
from testbed.projects import WEEK, draw_week, make_project

N_FILES = int(os.environ.get("RANDOM_FILES", "30"))
LAYOUT = Layout(optional=("a", "b", "c"))
CELLS = ["", "", " ", "x", "a", "é ü", "x^", " y ", "1;5", '""', '""""', '"q""q"', '"1,5"', '"a\nb"', '"a\r\n\r\nb"']
RARE_CELLS = ["\ufeffz", "\x1c", "\xa0", "\0", "\\", "#", "NULL", '5" disk', '"a"b', '"open', ' "a"', "a\rb", '"\r"']
LINES = [b'{"a": 1}', b'{"b": "\xc3\xa9"}\r', b' \t{"a": NaN,} ', b"", b" \r", b"[1]", b"null", b'{"a": "cut', b"{}{}"]
LINES += [b'{"a": "\xff"}', b'{"a": 1},', b'{"c": {"d": [1]}}']


@pytest.fixture(autouse=True)
def tiny_batches(monkeypatch):
    monkeypatch.setattr(extents, "BLOCK_BYTES", 16)
    monkeypatch.setattr(extents, "BATCH_BYTES", 100)
    monkeypatch.setattr(streaming, "HELD_BYTES", 0)


def random_csv(chance):
    def row():
        if chance.random() < 0.15:
            return chance.choice([[], ["a", "b", "c"], ["", "", ""], [" "], ["x", "y"], ["x", "y", "z", "more"]])
        return [chance.choice(RARE_CELLS if chance.random() < 0.02 else CELLS) for _ in range(3)] + unnamed

    unnamed = chance.choice([[], [], [""]])
    header = chance.choice([["a", "b", "c"], ['"a"', "b", "c", ""]])
    titles = chance.choice([[], [], [['The 5" report'], []]])
    delimiter, end = chance.choice(",,;\t"), chance.choice(["\n", "\r\n"])
    rows = [*titles, header, *(row() for _ in range(chance.randrange(14)))]
    return chance.choice(["", "\ufeff"]) + end.join(map(delimiter.join, rows)) + chance.choice(["", end])


def rows_of(store, opened, only_rows=None):
    columns = ", ".join(column.sql for column in opened.columns.values())
    query = f"SELECT row, fault, {columns} FROM ({opened.scan(only_rows)})"
    return store.connection.execute(query, opened.parameters).fetchall()


def outcome(store, open_table):
    try:
        opened = open_table()
    except UnreadableFileError as error:
        return error.describe("file")
    return rows_of(store, opened), sorted(rows_of(store, opened, "FROM range(0, 99, 3)"))


@pytest.mark.slow
def test_a_csv_file_splits_in_bulk_as_it_does_row_by_row(store, tmp_path):
    n_in_bulk = 0
    for seed in range(N_FILES):
        chance = random.Random(seed)
        encoding = chance.choice(["utf-8", "utf-8", "cp1252"])
        path = tmp_path / f"{seed}.csv"
        path.write_bytes(random_csv(chance).encode(encoding, "ignore"))
        file = open_file(path, "file", LAYOUT, encoding)
        in_bulk = outcome(store, lambda file=file: file.table(store, tmp_path))
        assert in_bulk == outcome(store, lambda file=file: file.staged_table(tmp_path)), path.read_bytes()
        n_in_bulk += not isinstance(in_bulk, str) and file.table(store, tmp_path).source is not None
    assert n_in_bulk > N_FILES / 2


def test_json_lines_are_numbered_and_rejected_as_by_duckdbs_reader(store, tmp_path):
    for seed in range(N_FILES // 3):
        chance = random.Random(seed)
        lines = [LINES[0], *chance.choices(LINES[: chance.choice([5, len(LINES)])], k=12)]
        path = tmp_path / f"{seed}.jsonl"
        path.write_bytes(chance.choice([b"", b"\xef\xbb\xbf", b"\n\n"]) + b"\n".join(lines))
        opened = open_file(path, "file", LAYOUT, "utf-8").table(store, tmp_path)
        expected = store.connection.execute(
            """SELECT ordinality, NOT coalesce(starts_with(json, '{'), false), json ->> 'a'
            FROM read_json_objects($path, format = 'newline_delimited', ignore_errors = true) WITH ORDINALITY""",
            {"path": str(path)},
        ).fetchall()
        assert [(row, bool(fault), a) for row, fault, a, *_ in rows_of(store, opened)] == expected, lines


def test_a_streamed_file_is_filtered_mapped_and_drawn(store, project):
    rows = "".join(f't{n},13/01/2026,{"prod" if n % 2 else "test"},m,q,a {n},"0,{n}"\n' for n in range(1, 7))
    (project.traces / "a.csv").write_text(
        f"id,timestamp,env,model,input,output,cost_usd\n{rows}".replace("13/01", "05/01", 5)
    )
    project = make_project(project.root, traces={"columns": {"trace_id": "id"}, "where": "env = 'prod' OR id = 't6'"})
    assert draw_week(store, project, WEEK)
    assert table(store, "SELECT trace_id, output, cost_usd FROM traces ORDER BY 1") == [
        (f"t{n}", f"a {n}", n / 10) for n in (1, 3, 5)
    ]


def test_the_draw_reads_only_the_sampled_lines(store, project, monkeypatch):
    path = write_jsonl(project.traces / "a.jsonl", traces(range(500)))
    project = make_project(project.root, sample={"traces_per_model": 20})
    assert read(store, project, "trace_id")[-1] == ("t499",)
    sizes = []
    read_bytes = extents._read
    monkeypatch.setattr(
        extents, "_read", lambda file, start, end: sizes.append(end - start) or read_bytes(file, start, end)
    )
    assert draw_week(store, project, WEEK)
    assert 1 < sum(sizes) / path.stat().st_size < 1.1


def test_a_file_that_is_written_anew_with_the_same_size_and_time_is_read_anew(store, project):
    path = write_jsonl(project.traces / "a.jsonl", [trace(1, output="long"), trace(2, output="")])
    assert read(store, project, "output") == [("long",), ("",)]
    before = path.stat()
    write_jsonl(path, [trace(1, output=""), trace(2, output="long")])
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert read(store, project, "output") == [("",), ("long",)]


@pytest.mark.parametrize("mapping", [{}, {"columns": {"model": "'m'"}}])
def test_a_failing_disk_and_ctrl_c_are_not_taken_for_a_damaged_file(store, project, monkeypatch, mapping):
    write_jsonl(project.traces / "a.jsonl", traces(range(30)))
    project = make_project(project.root, traces=mapping)
    assert len(read(store, project, "trace_id")) == 30
    failures = [OSError(5, "Input/output error"), KeyboardInterrupt()]

    def fail(*_):
        raise failures.pop(0)

    with monkeypatch.context() as patched:
        patched.setattr(extents, "_read", fail)
        assert not draw_week(store, project, WEEK)
        assert any("it cannot be read ([Errno 5]" in each for each in problems(store, "bad_input"))
        with pytest.raises(KeyboardInterrupt):
            draw_week(store, project, WEEK)
    assert draw_week(store, project, WEEK)


def test_a_file_that_is_cut_while_it_is_open_is_tried_again(store, tmp_path):
    path = write_jsonl(tmp_path / "a.jsonl", [{"a": number} for number in range(30)])
    opened = open_file(path, "file", LAYOUT, "utf-8").table(store, tmp_path)
    path.write_text(json.dumps({"a": 0}))
    with pytest.raises(UnreadableFileError, match="changed while") as raised, explained_errors():
        rows_of(store, opened)
    assert not raised.value.lasting


@pytest.mark.parametrize("row", ['1,"two\nlines",3\n', "1,2,3,4,5\n"])
def test_a_csv_file_that_is_exported_again_while_it_is_open_is_tried_again(store, tmp_path, row):
    path = tmp_path / "a.csv"
    path.write_text("a,b,c\n" + "one,two,three\n" * 30)
    opened = open_file(path, "file", LAYOUT, "utf-8").table(store, tmp_path)
    path.write_text("a,b,c\n" + row * 60)
    with pytest.raises(UnreadableFileError, match="changed while") as raised, explained_errors():
        rows_of(store, opened)
    assert not raised.value.lasting


@pytest.mark.parametrize("kind", ["csv", "ndjson"])
def test_a_window_function_sees_the_whole_file_when_a_sample_is_read_again(store, project, kind):
    columns = {
        "trace_id": "row_number() OVER (ORDER BY turn::INT)",
        "context": "lag(turn::INT) OVER (ORDER BY turn::INT)",
    }
    project = make_project(project.root, traces={"columns": columns}, sample={"traces_per_model": 20})
    rows = pl.DataFrame([trace(turn, turn=turn) for turn in range(1, 101)])
    getattr(rows, f"write_{kind}")(project.traces / f"a.{kind}")
    assert draw_week(store, project, WEEK)
    assert store.column("SELECT trace_id::INT - coalesce(context::INT, 0) FROM traces") == [1] * 20
