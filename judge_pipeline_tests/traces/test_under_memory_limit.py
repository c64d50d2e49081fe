"""The limit on memory must stop no work, and push no text to disk before it is redacted."""

import pytest

from judge_pipeline.judging.recorded import verdict_files
from judge_pipeline.privacy import matching
from judge_pipeline.privacy.erasing import mark_as_erased
from judge_pipeline.privacy.scrubbing import scrub
from judge_pipeline.traces.sample.pairs import pair_shadow_answers
from judge_pipeline.warehouse import memory
from judge_pipeline.warehouse.store import open_store
from judge_pipeline_tests.traces.test_storing import limit_of
from testbed.projects import WEEK, draw_week, make_project, write_traces

LIMIT = 120 * 10**6


@pytest.fixture(autouse=True)
def small_limit(monkeypatch):
    monkeypatch.setattr(memory, "LEAST_TEXT_BYTES", 1)
    monkeypatch.setattr(memory, "NEEDED_BYTES", f"SELECT {LIMIT}")


def store_more_text_than_the_limit(project):
    with open_store(project) as store:
        store.execute(
            """INSERT INTO traces BY NAME SELECT range::VARCHAR AS trace_id, $week AS week, false AS is_erased,
                false AS is_pair, 1 AS batch, (range // 2)::VARCHAR AS request_id,
                IF(range % 2, 'shadow', 'routed') AS arm, 'secret ' || repeat(md5(trace_id), 125) AS output
            FROM range(40_000)""",
            week=WEEK,
        )
        store.execute("INSERT INTO trace_sizes SELECT trace_id, week, strlen(output) FROM traces")


@pytest.mark.slow
@pytest.mark.parametrize("by_pattern", [False, True])
def test_more_text_than_the_limit_is_taken_out(tmp_path, by_pattern):
    project = make_project(tmp_path, traces={"redact": ["secret"] * by_pattern})
    store_more_text_than_the_limit(project)
    with open_store(project) as store:
        store.execute("SET threads = 2")
        if not by_pattern:
            mark_as_erased(store, project.settings, store.column("SELECT trace_id FROM traces"))
        scrub(store, project)
        assert limit_of(store) <= LIMIT
        assert store.value("SELECT count(*) FROM traces WHERE output NOT LIKE 'secret%'") == 40_000


@pytest.mark.slow
def test_the_database_opens_after_a_large_erasure_was_killed(project):
    store_more_text_than_the_limit(project)
    with open_store(project) as store:
        memory.lift_memory_limit(store.connection)
        # Like a kill, this leaves the change in the log.
        store.execute("SET checkpoint_threshold = '1TB'; PRAGMA disable_checkpoint_on_shutdown")
        store.execute("UPDATE traces SET output = ''")
    with open_store(project) as store:
        assert store.value("SELECT max(output) FROM traces") == ""


@pytest.mark.slow
def test_more_text_than_the_limit_is_made_into_pairs(tmp_path):
    better = {"kind": "pairwise", "question": "Which is better?", "judge": {"recorded": "tool"}}
    project = make_project(tmp_path, criteria={"better": better})
    store_more_text_than_the_limit(project)
    with open_store(project) as store:
        store.execute(
            """SET threads = 2;
            INSERT INTO trace_sample BY NAME SELECT week, trace_id, true AS paired FROM traces;
            INSERT INTO traffic_batches BY NAME
            SELECT week, batch, is_pair, true AS paired, count(*) AS n_traces, count(*) AS n_sampled
            FROM traces GROUP BY ALL"""
        )
        pair_shadow_answers(store, project.settings, WEEK)
        assert limit_of(store) <= LIMIT
        assert store.value("SELECT count(*) FROM trace_sizes WHERE n_bytes > 8000") == 20_000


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
