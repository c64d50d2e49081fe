"""Small files are read together, and each has to give what it gives alone."""

import gzip
import json

import polars as pl
import pytest

from judge_pipeline import signature
from judge_pipeline.ingest import bundles
from judge_pipeline.traces.sample.sampling import draw_sample
from judge_pipeline.traces.survey import survey_traces
from judge_pipeline.warehouse.store import Store, open_store
from judge_pipeline_tests.traces.files import problems, spoil_unnoticed, table, trace, traces, write_jsonl
from testbed.projects import WEEK, criterion, draw_week, make_project

ENDINGS = ["parquet", "jsonl", "csv"]
OUTCOME = ("trace_files", "trace_index", "trace_file_days", "rejected_rows", "failed_traces", "problems", "traces")


def write(path, rows):
    if path.suffix == ".jsonl":
        write_jsonl(path, rows)
    elif path.suffix == ".csv":
        pl.DataFrame(rows).write_csv(path)
    else:
        pl.DataFrame(rows).write_parquet(path)
    return path


def hour(number, **columns):
    return traces(range(100 * number, 100 * number + 30), **columns)


def write_hours(project, ending, hours):
    return [write(project.traces / f"{number:02}.{ending}", rows) for number, rows in enumerate(hours)]


def outcome(project):
    """Index the files and draw the week in a new database. Return all that was stored."""
    project.database.unlink(missing_ok=True)
    with open_store(project) as store:
        draw_week(store, project, WEEK)
        return {name: store.rows(f"FROM {name} ORDER BY ALL") for name in OUTCOME}


@pytest.fixture
def same_as_alone(monkeypatch):
    def compare(project):
        together = outcome(project)
        monkeypatch.setattr(bundles, "MAX_SMALL_BYTES", -1)
        assert together == outcome(project)
        return together

    return compare


@pytest.mark.parametrize("ending", ENDINGS)
def test_more_files_take_no_more_queries(tmp_path, monkeypatch, ending):
    queries = []
    for name in ("execute", "column", "rows", "frame"):
        method = getattr(Store, name)
        monkeypatch.setattr(Store, name, lambda *args, own=method, **named: queries.append(1) or own(*args, **named))
    counts = []
    for n_files in (2, 20):
        project = make_project(tmp_path / str(n_files))
        write_hours(project, ending, [[*hour(each), trace(0, model="")] for each in range(n_files)])
        queries.clear()
        assert len(outcome(project)["traces"]) == 30 * n_files
        counts.append(len(queries))
    assert counts[0] == counts[1]


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_bad_file_has_its_own_message_and_row_numbers(store, project, ending):
    hours = [hour(number, input="two\nlines") for number in range(5)]
    hours[1][4]["model"] = hours[3][6]["trace_id"] = hours[3][7]["trace_id"] = ""
    write_hours(project, ending, hours)
    survey_traces(store, project)
    header = ending == "csv"
    (warning,), (refusal,) = problems(store), problems(store, "bad_input")
    assert warning.startswith(f"traces/01.{ending}, row {5 + header}: model is empty")
    assert refusal.startswith(f"traces/03.{ending}, row {7 + header}: trace_id is empty")
    assert "1 of 30" in warning
    assert "2 of 30" in refusal
    assert store.value("SELECT n_rows FROM trace_weeks") == 4 * 30 - 1


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_changed_or_removed_file_is_forgotten_alone(store, project, ending):
    paths = write_hours(project, ending, map(hour, range(4)))
    survey_traces(store, project)
    spoil_unnoticed(paths[0])
    paths[1].unlink()
    write(paths[2], hour(2)[:5])
    survey_traces(store, project)
    counts = "SELECT count(*) FROM trace_index JOIN trace_files USING (file_id) GROUP BY file ORDER BY file"
    assert store.column(counts) == [30, 5, 30]
    assert table(store, "FROM problems") == []


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_file_that_changes_before_the_draw_is_named_and_nothing_is_stored(store, project, ending):
    paths = write_hours(project, ending, map(hour, range(4)))
    survey_traces(store, project)
    write(paths[2], hour(9) + hour(3))
    assert f"traces/02.{ending} changed while" in draw_sample(store, project, WEEK).message
    assert table(store, "FROM traces") == []


def test_text_that_turns_out_damaged_in_the_draw_is_blamed_on_its_file(store, project):
    for number in range(4):
        frame = pl.DataFrame(hour(number, output="spoilt" if number == 2 else "fine"))
        path = project.traces / f"{number}.parquet"
        frame.write_parquet(path, compression="uncompressed", statistics=False)
        path.write_bytes(path.read_bytes().replace(b"spoilt", b"\xff\xfeoilt"))
    survey_traces(store, project)
    assert "traces/2.parquet: it is damaged" in draw_sample(store, project, WEEK).message


@pytest.mark.slow
@pytest.mark.parametrize("ending", ENDINGS)
def test_files_with_other_columns_and_types_read_as_alone(project, same_as_alone, ending):
    hours = [
        *map(hour, range(2)),
        *(hour(number, region="eu") for number in (2, 3)),
        hour(4, region=7),
        *(hour(number, cost_usd=cost) for number, cost in ((5, 0.5), (6, "0,25"), (7, "1.25"), (8, 2))),
        *([*hour(number, call_failed=False), trace(number + 50, call_failed=True)] for number in (9, 10)),
        *(hour(number, file_index=5, file_row_number=1) for number in (11, 12)),
        [dict(reversed(row.items())) for row in hour(13)],
        # This one repeats the first.
        hour(0),
    ]
    write_hours(project, ending, hours)
    assert len(same_as_alone(project)["traces"]) == 14 * 30


@pytest.mark.slow
@pytest.mark.parametrize("ending", ENDINGS)
def test_how_one_file_writes_dates_and_numbers_says_nothing_of_the_next(project, same_as_alone, ending):
    dates = ["1/13/2026", "1/13/2026", "1/6/2026", "13/1/2026"]
    hours = [hour(number, timestamp=date, cost_usd="1.234") for number, date in enumerate(dates)]
    hours[0][0]["cost_usd"] = "0,25"
    write_hours(project, ending, hours)
    refused = [row["file"] for row in same_as_alone(project)["trace_files"] if row["severity"] == "bad_input"]
    assert refused == ["traces/00.csv"] * (ending == "csv") + [f"traces/02.{ending}"]


@pytest.mark.slow
def test_untidy_and_broken_text_files_read_as_alone(project, same_as_alone):
    def lines(number):
        return "".join(json.dumps(row) + "\n" for row in hour(number)).encode()

    def cells(number, **columns):
        return pl.DataFrame(hour(number, **columns)).write_csv().encode()

    header = cells(0).partition(b"\n")[0]
    files = {
        "a.jsonl": lines(0).rstrip(),
        "b.jsonl": lines(1).replace(b"\n", b"\r\n") + b'{"trace_id": "cut',
        "c.jsonl": lines(2).replace(b"\n", b"\n\n") + b"[]",
        "d.jsonl.gz": gzip.compress(lines(3) + b"{}"),
        "e.jsonl": lines(4).replace(b'"model"', b'"Model"'),
        "f.jsonl": lines(5).replace(b'"model"', b'"llm"'),
        "g.jsonl": lines(6).replace(b'"model"', b'"Model": "n", "model"', 1),
        "h.jsonl": lines(7).replace(b'"q"', b'"\xff"', 1),
        "i.jsonl": b"{\n" + lines(8),
        "j.jsonl": b"",
        "a.csv": cells(10).rstrip(),
        "b.csv": cells(11) + b'x,2026-01-05,m,q,"cut',
        "c.csv": cells(12, input='say "a,\nb"') + b"\n\n" + header + b"\nx,y\n",
        "d.csv.gz": gzip.compress(cells(13) + b"x,y\n"),
        "e.csv": header + b"\n\n",
        "f.csv": b"Title\n" + cells(14) + b"x,y\n",
        "g.csv": cells(15) + cells(16, policy="p"),
        "h.csv": cells(17, input="é").replace("é".encode(), b"\xe9"),
        "i.csv": cells(18, input="a 5 inch").replace(b" inch", b'"') + b"x,y\n",
        **{f"j{number}.csv": b"\xef\xbb\xbf" + cells(number).replace(b"\n", b"\r\n") + b"x" for number in (19, 20)},
        "k.csv": cells(21).decode().encode("utf-16"),
    }
    for name, content in files.items():
        (project.traces / name).write_bytes(content)
    assert len(same_as_alone(project)["trace_files"]) == len(files)


@pytest.mark.slow
@pytest.mark.parametrize(
    "columns",
    [{"category": "typeof(seconds)"}, {"category": "row_number() OVER ()"}, {"latency_ms": "seconds::INT * 1000"}],
)
def test_a_mapping_sees_each_file_by_itself(tmp_path, same_as_alone, columns):
    project = make_project(tmp_path, traces={"columns": columns, "where": "env = 'prod'"})
    kinds = [(1, "prod"), (2, "prod"), (3, "test"), (1.5, "prod"), ("slow", "prod")]
    write_hours(project, "jsonl", [hour(number, seconds=kind[0], env=kind[1]) for number, kind in enumerate(kinds)])
    assert len(same_as_alone(project)["trace_index"]) >= 3 * 30


@pytest.mark.slow
def test_calls_of_our_judge_are_looked_for_in_the_same_files_as_alone(tmp_path, same_as_alone):
    project = make_project(tmp_path, criteria={"correct": criterion(model="openai/judge-1")})
    models = ["m", "judge-1", "m"]
    write_hours(
        project, "parquet", [hour(number, model=model, input=signature.JUDGING) for number, model in enumerate(models)]
    )
    assert len(same_as_alone(project)["trace_index"]) == 2 * 30


@pytest.mark.slow
def test_a_mapping_that_fails_far_into_the_text_of_a_draw_is_blamed(store, project):
    settings = {"sample": {"traces_per_model": 30_000}, "traces": {"columns": {"reference": "note::INT"}}}
    rows = traces(range(30_000), note="1", input="q" * 1000)
    rows[-1]["note"] = "x"
    write(project.traces / "a.parquet", rows)
    project = make_project(project.root, **settings)
    survey_traces(store, project)
    assert "traces.columns or traces.where fails on a row" in draw_sample(store, project, WEEK).message
    assert table(store, "FROM traces") == []
