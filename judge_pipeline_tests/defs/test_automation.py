import threading
import time
from datetime import UTC, datetime, timedelta

import dagster as dg
import pytest

from judge_pipeline.defs.schedule import is_due
from judge_pipeline.errors import InputError
from judge_pipeline.warehouse.store import locked
from judge_pipeline.weeks import last_complete_week
from judge_pipeline_tests.defs.dagster_runs import Sensor, definitions, launch, let_files_settle
from testbed.projects import WEEK, WEEKS, fill_sheets, make_project, query, rate, run_refresh, write_traces

# This schedule has always had its turn since the last week ended.
EVERY_MINUTE = "* * * * *"


def test_the_schedule_runs_last_week_on_monday_in_the_projects_zone(issued):
    defs = definitions(make_project(issued.root, timezone="Asia/Tokyo"))
    schedule = defs.resolve_schedule_def("every_week")
    context = dg.build_schedule_context(
        scheduled_execution_time=datetime(2026, 1, 11, 21, tzinfo=UTC), repository_def=defs.get_repository_def()
    )
    assert [request.partition_key for request in schedule.evaluate_tick(context).run_requests] == [str(WEEK)]
    assert (schedule.cron_schedule, schedule.execution_timezone) == ("0 6 * * 1", "Asia/Tokyo")


def test_a_wrong_cron_line_is_named(tmp_path):
    with pytest.raises(InputError, match="schedule is not a cron line"):
        definitions(make_project(tmp_path, schedule="mondays"))


def test_a_week_is_due_once_the_schedule_has_had_its_turn(tmp_path):
    settings, latest = make_project(tmp_path).settings, last_complete_week("UTC")
    assert is_due(settings, latest - timedelta(weeks=1))
    assert not is_due(settings, latest + timedelta(weeks=1))


def test_the_label_sensor_fires_once_for_files_that_have_settled(issued):
    sensor = Sensor(issued, "labels_returned")
    fill_sheets(issued)
    assert not sensor.tick()
    let_files_settle(issued)
    assert [len(sensor.tick()), len(sensor.tick())] == [1, 0]


def test_labels_are_tried_again_when_the_settings_are_mended(issued):
    sensor, settings = Sensor(issued, "labels_returned"), issued.settings_file.read_text()
    fill_sheets(issued)
    let_files_settle(issued)
    issued.settings_file.write_text("criteria: [")
    assert sensor.tick()
    with pytest.raises(InputError):
        run_refresh(issued)
    assert not sensor.tick()
    issued.settings_file.write_text(settings)
    assert sensor.tick()


def test_a_run_that_never_published_is_tried_again_ever_more_rarely(issued, monkeypatch):
    sensor, start = Sensor(issued, "labels_returned"), time.time()
    let_files_settle(issued)
    fired = []
    for minute in (0, 4, 6, 15, 17, 36, 38):
        monkeypatch.setattr(time, "time", lambda minute=minute: start + 60 * minute)
        fired += [minute] if sensor.tick() else []
    assert fired == [0, 6, 17, 38]


def test_what_a_held_week_left_unpublished_is_published_by_the_sensor(issued, instance):
    sensor = Sensor(issued, "labels_returned")
    let_files_settle(issued)
    assert sensor.tick()
    launch(issued, instance, week=WEEKS[1])
    assert sensor.tick()
    run_refresh(issued)
    assert not sensor.tick()


def test_no_sensor_starts_a_run_that_would_only_wait_for_the_lock(issued):
    sensors = [Sensor(issued, name) for name in ("labels_returned", "trace_files_changed")]
    let_files_settle(issued)
    is_locked, is_done = threading.Event(), threading.Event()

    def hold_the_lock():
        with locked(issued):
            is_locked.set()
            is_done.wait()

    holder = threading.Thread(target=hold_the_lock)
    holder.start()
    try:
        is_locked.wait()
        assert not any(sensor.tick() for sensor in sensors)
    finally:
        is_done.set()
        holder.join()
    assert all(sensor.tick() for sensor in sensors)


@pytest.mark.slow
def test_a_mended_trace_file_runs_the_week_that_waited_for_it(issued, instance):
    write_traces(issued, WEEKS[1])
    broken = issued.traces / "broken.parquet"
    broken.write_bytes(b"PAR1")
    sensor = Sensor(issued, "trace_files_changed")

    def follow_the_sensor():
        let_files_settle(issued)
        runs = []
        while requests := sensor.tick():
            (request,) = requests
            runs.append((request.job_name, request.partition_key))
            launch(issued, instance, request.job_name, request.partition_key, request.tags)
        return runs

    assert not launch(issued, instance, week=WEEKS[1]).success
    assert follow_the_sensor() == [("weekly", str(WEEKS[1]))]
    assert not (issued.sheets / str(WEEKS[1])).exists()
    broken.unlink()
    assert follow_the_sensor() == [("weekly", str(WEEKS[1]))]
    assert rate(issued, week=WEEKS[1])["n_traces"] == 400 and (issued.sheets / str(WEEKS[1])).exists()
    write_traces(issued, WEEKS[1], name="late")
    assert follow_the_sensor() == [("refresh", None)]
    assert query(issued, "SELECT week FROM drawn_weeks WHERE needs_draw") == [{"week": WEEKS[1]}]
    assert [request.partition_key for request in Sensor(issued, "traces_came_late").tick()] == [str(WEEKS[1])]


def test_the_latest_weeks_export_runs_that_week_once_it_is_due(tmp_path):
    latest = last_complete_week("UTC")
    project = make_project(tmp_path, schedule=EVERY_MINUTE)
    sensor = Sensor(project, "trace_files_changed")
    assert not sensor.tick()
    write_traces(project, latest, n=10)
    let_files_settle(project)
    assert [request.job_name for request in sensor.tick()] == ["refresh"]
    assert not sensor.tick()
    run_refresh(project)
    assert [request.partition_key for request in sensor.tick()] == [str(latest)]
