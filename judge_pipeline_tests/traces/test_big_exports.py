"""A big export is converted in several processes, and for the draw only in part. Neither may change a trace."""

import signal
import subprocess
import sys

import pytest

from judge_pipeline.ingest.formats import converting, span_rows, workers
from judge_pipeline.ingest.trace_columns import CONTENT, extra_object, trace_rows
from judge_pipeline.traces.files.open_source import open_source
from judge_pipeline.traces.files.sources import list_sources
from judge_pipeline_tests.traces.files import problems, write_jsonl
from judge_pipeline_tests.traces.test_formats import observation, span
from testbed.exports import EXPORTS, write_export
from testbed.projects import WEEK, draw_week, make_project

# It is killed while both workers are busy, and the next batch is half way down the pipe.
KILLED_PARENT = """
import os, signal, time
import joblib
from judge_pipeline.ingest.formats.workers import in_parallel

joblib.cpu_count = lambda: 2
for number, _ in enumerate(in_parallel(lambda _: time.sleep(0.3), (bytes(2**22) for _ in range(100)))):
    if number == 3:
        time.sleep(0.1)
        os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.fixture
def converted(monkeypatch):
    """The ids of the spans that this process converts."""
    ids = []
    make_row = span_rows.Converter._row

    def noting(self, step, found):
        ids.append(step.id)
        return make_row(self, step, found)

    monkeypatch.setattr(span_rows.Converter, "_row", noting)
    return ids


def traces_by_row(store, project, rows=None):
    (source_file,) = list_sources(project).values()
    with open_source(store, project, source_file) as table:
        extra, names = extra_object(table)
        query = trace_rows(store, table, rows and f"SELECT unnest({rows})")
        found = store.rows(f"SELECT row, cause, {CONTENT}, {extra} FROM ({query})", **table.parameters, **names)
    return {each["row"]: each for each in found}


@pytest.mark.slow
@pytest.mark.parametrize("unit", ["trace", "call"])
@pytest.mark.parametrize("tool", EXPORTS)
def test_chosen_rows_are_the_same_when_only_their_traces_are_converted(
    store, project, converted, monkeypatch, tool, unit
):
    monkeypatch.setattr(converting, "BATCH_CHARACTERS", 100_000)
    write_export(project.traces / "a.jsonl", tool, 600_000)
    project = make_project(project.root, traces={"unit": unit, "columns": {"category": "metadata.customer"}})
    whole = traces_by_row(store, project)
    assert all(each["cause"] is None and each["category"].startswith("c") for each in whole.values())
    n_spans = len(converted)
    chosen = sorted(whole)[3::10]
    assert traces_by_row(store, project, chosen) == {row: whole[row] for row in chosen}
    assert n_spans < len(converted) < 1.3 * n_spans


def test_spans_of_no_trace_keep_their_rows_among_the_others(store, project):
    chat = {"gen_ai.request.model": "m", "gen_ai.prompt": "q"}
    traces = [["", "t", ""], ["u", ""], ["", "t", "v"]]
    batches = [
        [span(f"{n}{m}", chat | {"gen_ai.completion": f"a{n}{m}"}, traceId=trace) for m, trace in enumerate(names)]
        for n, names in enumerate(traces)
    ]
    write_jsonl(project.traces / "a.json", [{"resourceSpans": [{"scopeSpans": [{"spans": each}]}]} for each in batches])
    whole = traces_by_row(store, project)
    assert {row: each["output"] for row, each in whole.items()}.items() >= {3: "a02", 7: "a21"}.items()
    assert traces_by_row(store, project, [3, 7]) == {row: whole[row] for row in (3, 7)}


def test_traces_that_share_the_id_of_a_step_are_converted_together(store, project):
    tool = observation("tool", 0, 1, trace_id="u", type="TOOL", metadata='{"policy": "cheap"}')
    root = observation("root", 0, 1, type="SPAN", parent_observation_id="")
    write_jsonl(project.traces / "a.jsonl", [root, observation("a", 0, 1), tool, observation("b", 0, 1, trace_id="u")])
    whole = traces_by_row(store, project)
    assert traces_by_row(store, project, [4]) == {4: whole[4]}


@pytest.mark.slow
def test_several_processes_give_the_same_traces_as_one(store, project, converted, monkeypatch):
    write_export(project.traces / "a.jsonl", "OTLP", 1_500_000)
    alone = traces_by_row(store, project)
    converted.clear()
    monkeypatch.setattr(converting, "BATCH_CHARACTERS", 1)
    monkeypatch.setattr(workers, "FEW_BATCHES", 1)
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    assert traces_by_row(store, project) == alone
    assert not converted


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*tasks.*:UserWarning")
@pytest.mark.parametrize("few_batches", [1, 99])
def test_a_full_disk_in_the_middle_of_an_export_is_told_and_passes(store, project, monkeypatch, few_batches):
    def fail(*_):
        raise OSError(28, "No space left on device")

    write_export(project.traces / "a.jsonl", "Langfuse", 1_000_000)
    monkeypatch.setattr(converting, "BATCH_CHARACTERS", 5000)
    monkeypatch.setattr(workers, "FEW_BATCHES", few_batches)
    with monkeypatch.context() as patched:
        patched.setattr(converting.Conversion, "_add", fail)
        assert not draw_week(store, project, WEEK)
    assert any("No space left" in each for each in problems(store, "bad_input"))
    assert draw_week(store, project, WEEK)


@pytest.mark.slow
def test_the_workers_of_a_killed_run_end():
    # The output ends only when the workers, which share it, have ended too.
    killed = subprocess.run([sys.executable, "-c", KILLED_PARENT], capture_output=True, timeout=120, check=False)
    assert killed.returncode == -signal.SIGKILL
