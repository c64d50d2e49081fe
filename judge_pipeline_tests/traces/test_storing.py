"""A draw stores its text a batch at a time, under a limit on memory that follows the data."""

import signal
import subprocess
import sys

import pytest

from judge_pipeline.traces.files import rereading
from judge_pipeline.warehouse import memory
from judge_pipeline.warehouse.store import open_store
from judge_pipeline_tests.privacy.searching import files_with
from testbed.projects import WEEK, WEEKS, draw_week, make_project, write_traces

# It is killed when its third batch of text is in the database, which has to put most of it on disk.
KILLED_DRAW = f"""
import datetime, os, pathlib, signal, sys
from judge_pipeline.project import Project
from judge_pipeline.warehouse.store import Store, open_store
from testbed.projects import draw_week

def insert_and_die(store, table, frame, insert=Store.append_large):
    store.execute("SET memory_limit = '24MB'")
    insert(store, table, frame)
    if store.value("SELECT count(*) FROM traces") >= 3000:
        os.kill(os.getpid(), signal.SIGKILL)

Store.append_large = insert_and_die
project = Project(pathlib.Path(sys.argv[1]))
with open_store(project) as store:
    draw_week(store, project, {WEEK!r})
"""


def limit_of(store):
    return store.value("SELECT parse_formatted_bytes(current_setting('memory_limit'))")


@pytest.mark.slow
def test_a_killed_draw_stores_nothing_and_leaves_no_unredacted_text_on_disk(tmp_path):
    project = make_project(tmp_path, traces={"redact": ["secret-\\d+"]})
    write_traces(project, output=lambda i: f"KEPT secret-{i} " + f"{i:09} " * 1000, n=2000)
    killed = subprocess.run([sys.executable, "-c", KILLED_DRAW, project.root], check=False)
    assert killed.returncode == -signal.SIGKILL
    assert files_with(project, "secret-") == []
    assert files_with(project, "KEPT")
    with open_store(project) as store:
        for name in ("traces", "trace_sizes", "trace_sample", "traffic_batches", "seen_traces"):
            assert store.value(f"SELECT count(*) FROM {name}") == 0
        assert draw_week(store, project, WEEK)
        assert store.value("SELECT count(*) FROM traces WHERE output LIKE 'KEPT [redacted] %'") == 4000


def test_only_much_text_brings_a_limit_and_longer_texts_a_higher_one(project, monkeypatch):
    def limit_with(n_traces, n_bytes):
        with open_store(project) as store:
            store.execute(
                f"DELETE FROM trace_sizes; INSERT INTO trace_sizes SELECT '', NULL, {n_bytes} FROM range({n_traces})"
            )
        with open_store(project) as store:
            store.execute("SET threads = 2")
            memory.limit_memory(store.connection)
            return limit_of(store)

    machines = limit_with(0, 0)
    assert limit_with(6000, 5000) == machines
    assert limit_with(3000, 10**9) == pytest.approx(machines, rel=0.1)
    assert limit_with(200_000, 5000) < limit_with(200_000, 20_000) < 600 * 10**6
    monkeypatch.setenv(memory.NO_LIMIT_VARIABLE, "1")
    assert limit_with(200_000, 5000) == machines


def test_the_sizes_of_all_stored_traces_are_known_after_a_draw_even_if_they_were_lost(store, project, monkeypatch):
    monkeypatch.setattr(rereading, "BATCH_ROWS", 150)
    monkeypatch.setattr(memory, "LEAST_TEXT_BYTES", 1)
    store.execute("SET threads = 2")
    machines = limit_of(store)
    for week in WEEKS[:2]:
        store.execute("DELETE FROM trace_sizes")
        write_traces(project, week, input=lambda _: "é", output=lambda _: "abc")
        assert draw_week(store, project, week)
    assert store.rows("SELECT n_bytes, count(*) AS n FROM trace_sizes GROUP BY ALL") == [{"n_bytes": 7, "n": 800}]
    assert limit_of(store) < machines
