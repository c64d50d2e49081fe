import signal
import socket
import subprocess
import sys
import time
from datetime import timedelta

import dagster as dg
import pytest

from judge_pipeline.defs.home import dagster_home
from judge_pipeline.weeks import last_complete_week
from testbed.projects import WEEK, fill_sheets, make_project, query, rate, run_week, write_traces


def wait_for(instance, tag):
    for _ in range(480):
        if instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.SUCCESS], tags=tag)):
            return
        time.sleep(0.5)
    raise AssertionError(f"no successful run with {tag}")


@pytest.mark.slow
def test_the_schedule_and_the_sensor_fire_under_the_real_daemon(tmp_path, page):
    week = last_complete_week("UTC")
    before = week - timedelta(weeks=1)
    project = make_project(tmp_path)
    for each in (WEEK, before):
        write_traces(project, each)
        run_week(project, each)
    # The daemon's first run then finds text to erase, and writes the database anew in the middle of its work.
    project = make_project(tmp_path, schedule="* * * * *", retention={"text_weeks": 2})
    write_traces(project, week)
    fill_sheets(project, before)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    command = [sys.executable, "-m", "judge_pipeline", "ui", "--project", project.root, "--port", port]
    with dg.DagsterInstance.from_config(str(dagster_home(project))) as instance, subprocess.Popen(command) as ui:
        try:
            wait_for(instance, {"dagster/sensor_name": "labels_returned"})
            page.goto(f"http://127.0.0.1:{port}/assets/pass_rates")
            page.get_by_text("the corrected pass rate").first.wait_for(timeout=90_000)
            wait_for(instance, {"dagster/schedule_name": "every_week"})
        finally:
            ui.send_signal(signal.SIGINT)
    assert [rate(project, week=each)["basis"] for each in (before, week)] == ["audited", "carried"]
    assert query(project, "SELECT DISTINCT week FROM traces WHERE is_erased") == [{"week": WEEK}]
