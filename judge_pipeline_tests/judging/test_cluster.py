"""A real Dask scheduler and two worker processes, on loopback."""

import os
import signal
import time

import psutil
import pytest
from distributed import Client

from judge_pipeline.judging.llm.cluster import local_cluster
from testbed.llm_server import error, fail_wrong_answers
from testbed.projects import (
    WEEKS,
    criterion,
    facts,
    fill_sheets,
    make_project,
    problems,
    rate,
    run_week,
    write_traces,
)
from testbed.simulations.kills import start_run


@pytest.fixture(scope="module")
def cluster():
    with local_cluster(2) as running:
        yield running


def project_on(address, root, server, n, **judging):
    judging = {"scheduler": address, "concurrency": 4, "probes": {"items": 0}} | judging
    project = make_project(
        root, criteria={"correct": criterion(model="openai/gpt-4o-mini", api_base=server.url)}, judging=judging
    )
    write_traces(project, n=n, models=["m"])
    return project


@pytest.mark.slow
def test_the_limit_on_calls_holds_across_workers(cluster, tmp_path, server):
    project = project_on(cluster.scheduler_address, tmp_path, server, 100, max_calls=37)
    run_week(project)
    assert len(server.calls) == rate(project)["n_judged"] == 37


@pytest.mark.slow
def test_the_budget_is_passed_only_by_the_calls_in_flight(cluster, tmp_path, server):
    project = project_on(cluster.scheduler_address, tmp_path, server, 100, budget_usd=0.002)
    run_week(project)
    (spent,) = facts(project, "SELECT sum(cost_usd) AS usd, max(cost_usd) AS each FROM judge_calls")
    assert 0.002 <= spent["usd"] < 0.002 + 4 * spent["each"]


@pytest.mark.slow
@pytest.mark.parametrize("is_spread", [True, False])
def test_the_rate_limit_is_a_total(cluster, tmp_path, server, is_spread):
    times = []
    server.respond = lambda call: times.append(time.monotonic()) or fail_wrong_answers(call)
    address = cluster.scheduler_address if is_spread else None
    run_week(project_on(address, tmp_path, server, 20, calls_per_minute=240))
    # 16 calls at four a second span at least 3.5 s, and half of that if each worker had the whole limit.
    assert len(times) == 20 and times[-1] - times[4] > 2.6


@pytest.mark.slow
def test_a_rate_limit_that_one_worker_meets_pauses_them_all(cluster, tmp_path, server):
    times = []

    def limit_one_call(call):
        with server.lock:
            times.append(time.monotonic())
            is_limited = len(times) == 30
        time.sleep(0.1)
        return error(429, headers={"Retry-After": "4"}) if is_limited else fail_wrong_answers(call)

    server.respond = limit_one_call
    project = project_on(cluster.scheduler_address, tmp_path, server, 120)
    run_week(project)
    # The news takes a turn or two to reach the other worker.
    assert not [each for each in times if 2.5 < each - times[29] < 4]
    assert (rate(project)["n_judged"], len(times)) == (120, 121)


@pytest.mark.slow
def test_a_bad_key_on_the_workers_stops_judging_with_one_message(cluster, tmp_path, server):
    server.respond = lambda call: error(401, "Wrong key")
    project = project_on(cluster.scheduler_address, tmp_path, server, 100)
    run_week(project)
    assert problems(project).count("key is missing or was refused") == 1 and len(server.calls) <= 4


@pytest.mark.slow
def test_a_killed_worker_loses_no_verdict_and_costs_only_its_calls_in_flight(cluster, tmp_path, server):
    with Client(cluster, set_as_default=False) as client:
        victim = min(client.run(os.getpid).values())

    def kill_midway(call):
        if any(call is each for each in server.calls[59:60]):
            os.kill(victim, signal.SIGKILL)
        return fail_wrong_answers(call)

    server.respond = kill_midway
    project = project_on(cluster.scheduler_address, tmp_path, server, 150)
    run_week(project)
    assert (rate(project)["n_judged"], rate(project)["raw_rate"]) == (150, 0.8)
    assert len(facts(project, "FROM judge_calls")) == 150 <= len(server.calls) <= 150 + 2


@pytest.mark.slow
def test_a_killed_driver_of_local_workers_pays_again_only_for_calls_in_flight(tmp_path, server):
    project = project_on(None, tmp_path, server, 240, workers=2)
    with start_run(project) as run:
        while len(server.calls) < 100:
            assert run.poll() is None
            time.sleep(0.002)
        assert len(psutil.Process(run.pid).children()) >= 2
        run.kill()
    run_week(project)
    assert rate(project)["n_judged"] == 240 <= len(server.calls) <= 240 + 4


@pytest.mark.slow
def test_a_provider_that_the_workers_lack_is_named(cluster, tmp_path, server):
    project = project_on(cluster.scheduler_address, tmp_path, server, 4, providers={"own": "absent:handler"})
    run_week(project)
    assert "On a Dask worker: pipeline.yaml: cannot load absent:handler" in problems(project) and not server.calls
    with Client(cluster, set_as_default=False) as client:
        logs = str(client.get_worker_logs())
    # Dask logs only each worker's first turn, and no prompt.
    assert logs.count("take_turn") <= 2 and "Question" not in logs


@pytest.mark.slow
def test_without_its_scheduler_a_run_says_so_and_still_publishes_returned_labels(tmp_path, server):
    run_week(project_on(None, tmp_path, server, 30))
    project = project_on("nonsense://127.0.0.1", tmp_path, server, 30)
    fill_sheets(project)
    write_traces(project, WEEKS[1], n=5, models=["m"])
    run_week(project, WEEKS[1])
    assert "Cannot reach the Dask scheduler" in problems(project) and rate(project)["basis"] == "audited"
