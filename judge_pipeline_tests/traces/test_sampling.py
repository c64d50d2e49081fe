from datetime import timedelta

import pytest
from scipy.stats import kstest

from judge_pipeline.traces.sample.quotas import share_sample
from judge_pipeline.traces.survey import survey_traces
from judge_pipeline.warehouse.store import open_store
from judge_pipeline_tests.traces.files import problems, spoil_unnoticed, table, trace, traces, write_jsonl
from testbed.projects import WEEK, draw_week, make_project


@pytest.mark.parametrize(
    ("total", "sizes", "quotas"),
    [
        (40, [900, 100], [30, 10]),
        (100, [3, 4], [3, 4]),
        (100, [4, 100], [4, 96]),
        (10, [10**6, 2], [9, 1]),
        (2, [5, 5, 5], [1, 1, 1]),
    ],
)
def test_a_sample_is_shared_by_the_square_root_of_traffic(total, sizes, quotas):
    assert share_sample(total, sizes) == quotas


def test_traffic_cost_and_latency_count_every_distinct_trace(store, project):
    project = make_project(project.root, sample={"traces_per_model": 40})
    big = [trace(number, policy="big", cost_usd=0.01, latency_ms=100.2 + number % 2) for number in range(900)]
    write_jsonl(project.traces / "a.jsonl", big)
    write_jsonl(project.traces / "b.jsonl", [*big[:50], *traces(range(900, 1000)), *traces([1000], model="n")])
    assert draw_week(store, project, WEEK)
    assert table(store, "SELECT model, policy, n_traces, n_sampled, n_costed, cost_usd FROM traffic") == [
        ("m", "big", 900, 30, 900, 9.0),
        ("m", "default", 100, 10, 0, None),
        ("n", "default", 1, 1, 0, None),
    ]
    assert table(store, "SELECT latency_ms, n_traces FROM latencies") == [([100, 101], [450, 450]), ([], []), ([], [])]
    assert store.value("SELECT count(*) FROM traces") == store.value("SELECT count(*) FROM trace_sample") == 41
    assert problems(store) == []


def test_the_sample_is_uniform_and_depends_on_the_seed_but_not_on_file_order(tmp_path):
    def sample(name, rows, **settings):
        project = make_project(tmp_path / name, sample={"traces_per_model": 200}, **settings)
        write_jsonl(project.traces / "a.jsonl", rows[:700])
        write_jsonl(project.traces / "b.jsonl", rows[700:])
        with open_store(project) as store:
            draw_week(store, project, WEEK)
            return dict(table(store, "SELECT trace_id, sample_order FROM trace_sample"))

    rows = traces(range(2000))
    first = sample("first", rows)
    assert sample("reversed", rows[::-1]) == first
    assert len(first.keys() & sample("seeded", rows, seed=1).keys()) < 100
    assert kstest([int(trace_id[1:]) / 2000 for trace_id in first], "uniform").pvalue > 0.01
    assert 0 <= min(first.values()) < 0.08 < max(first.values()) < 0.12


def test_served_and_shadow_answers_are_sampled_together(store, project):
    project = make_project(project.root, sample={"traces_per_model": 20})
    served = [trace(number, request_id=f"r{number}", model="ab"[number % 2]) for number in range(300)]
    shadows = [trace(1000 + number, request_id=f"r{number}", model="c", arm="Shadow") for number in range(100)]
    write_jsonl(project.traces / "a.jsonl", served + shadows)
    assert draw_week(store, project, WEEK)
    requests = """SELECT count(*), count(DISTINCT sample_order) FROM trace_sample JOIN traces USING (trace_id)
        WHERE paired GROUP BY request_id"""
    assert table(store, requests) == [(2, 1)] * 20
    assert table(store, "SELECT paired, sum(n_traces), sum(n_sampled) FROM traffic GROUP BY 1 ORDER BY 1") == [
        (False, 200, 40),
        (True, 200, 40),
    ]


def test_models_that_answer_the_same_requests_are_sampled_on_the_same_ones(store, project):
    project = make_project(project.root, sample={"traces_per_model": 10})
    rows = [trace(number, request_id=number // 2, model="ab"[number % 2]) for number in range(200)]
    write_jsonl(project.traces / "a.jsonl", rows)
    assert draw_week(store, project, WEEK)
    assert store.column("SELECT count(*) FROM traces GROUP BY request_id") == [2] * 10


def test_a_week_waits_for_an_unreadable_file_and_is_never_redrawn(store, project):
    write_jsonl(project.traces / "a.jsonl", traces(range(7)))
    (project.traces / "b.parquet").write_text("half")
    assert not draw_week(store, project, WEEK)
    assert "waits for traces/b.parquet" in problems(store)[0]
    (project.traces / "b.parquet").unlink()
    assert draw_week(store, project, WEEK)
    assert table(store, "FROM problems") == []
    before = table(store, "FROM trace_sample")
    (project.traces / "b.parquet").write_text("half")
    assert draw_week(store, make_project(project.root, seed=5, sample={"traces_per_model": 2}), WEEK)
    assert table(store, "FROM trace_sample") == before


def test_a_week_with_no_traces_has_no_sample(store, project):
    assert not draw_week(store, project, WEEK)
    assert problems(store)[0].startswith("Week 2026-01-05 has no traces")


def test_a_draw_that_cannot_read_a_file_stores_nothing(store, project):
    write_jsonl(project.traces / "a.jsonl", traces(range(7)))
    path = write_jsonl(project.traces / "b.jsonl", traces(range(7, 14)))
    survey_traces(store, project)
    spoil_unnoticed(path)
    assert not draw_week(store, project, WEEK)
    assert "traces/b.jsonl" in problems(store, "bad_input")[0]
    assert table(store, "FROM traces") == table(store, "FROM seen_traces") == []
    path.unlink()
    assert draw_week(store, project, WEEK)


def test_the_same_id_with_other_content_is_reported_and_the_earliest_counts(store, project):
    write_jsonl(project.traces / "a.jsonl", traces(range(7)))
    write_jsonl(project.traces / "b.jsonl", [trace(3, timestamp="2026-01-08T01:00:00Z", output="first")])
    assert draw_week(store, project, WEEK)
    assert store.column("SELECT output FROM traces WHERE trace_id = 't3'") == ["first"]
    assert store.value("SELECT n_traces FROM traffic") == 7
    (message,) = problems(store)
    assert message.startswith("traces/a.jsonl, row 4: the same trace_id has other content in traces/b.jsonl, row 1")


def test_an_id_that_another_week_stored_is_reported_and_left_out(store, project):
    write_jsonl(project.traces / "a.jsonl", traces(range(7)) + traces([6, 7], timestamp="2026-01-13"))
    assert draw_week(store, project, WEEK)
    assert draw_week(store, project, WEEK + timedelta(days=7))
    assert store.column("SELECT n_traces FROM traffic ORDER BY week") == [7, 1]
    assert store.value("SELECT count(*) FROM traces") == 8
    assert any("row 8: trace_id 't6' is already stored" in message for message in problems(store))
