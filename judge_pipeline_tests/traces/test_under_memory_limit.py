"""The limit on memory must not stop an erasure or a redaction, nor push text to disk before it is redacted."""

import pytest

from judge_pipeline.judging.recorded import verdict_files
from judge_pipeline.privacy import matching
from judge_pipeline.privacy.erasing import mark_as_erased
from judge_pipeline.privacy.scrubbing import scrub
from judge_pipeline.warehouse import memory
from judge_pipeline.warehouse.store import open_store
from judge_pipeline_tests.traces.test_storing import limit_of
from testbed.projects import WEEK, draw_week, make_project, write_traces

LIMIT = 120 * 10**6


@pytest.fixture(autouse=True)
def small_limit(monkeypatch):
    monkeypatch.setattr(memory, "LEAST_TEXT_BYTES", 1)
    monkeypatch.setattr(memory, "NEEDED_BYTES", f"SELECT {LIMIT}")


@pytest.mark.slow
@pytest.mark.parametrize("by_pattern", [False, True])
def test_more_text_than_the_limit_is_taken_out(tmp_path, by_pattern):
    project = make_project(tmp_path, traces={"redact": ["secret"] * by_pattern})
    with open_store(project) as store:
        store.execute(
            """INSERT INTO traces BY NAME SELECT range::VARCHAR AS trace_id, $week AS week, false AS is_erased,
                'secret ' || repeat(md5(trace_id), 125) AS input FROM range(40_000)""",
            week=WEEK,
        )
        store.execute("INSERT INTO trace_sizes SELECT trace_id, week, strlen(input) FROM traces")
    with open_store(project) as store:
        store.execute("SET threads = 2")
        if not by_pattern:
            mark_as_erased(store, project.settings, store.column("SELECT trace_id FROM traces"))
        scrub(store, project)
        assert limit_of(store) <= LIMIT
        assert store.value("SELECT count(*) FROM traces WHERE input NOT LIKE 'secret%'") == 40_000


@pytest.mark.parametrize(
    ("module", "step", "work"),
    [
        (verdict_files, "_clean_reasoning", verdict_files.import_recorded_verdicts),
        (matching, "_load_exported", lambda *given: matching.find_matches(*given, "input LIKE '%7'")),
    ],
)
def test_text_that_is_not_yet_redacted_is_held_without_a_limit(store, project, monkeypatch, module, step, work):
    machines = limit_of(store)
    write_traces(project, n=10)
    assert draw_week(store, project, WEEK)
    assert limit_of(store) <= LIMIT
    limits = []
    own = getattr(module, step)
    monkeypatch.setattr(module, step, lambda *given: limits.append(limit_of(store)) or own(*given))
    work(store, project)
    assert limits == [machines]
