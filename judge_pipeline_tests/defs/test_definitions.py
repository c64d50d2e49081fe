import os
from datetime import UTC, datetime
from itertools import pairwise

import dagster as dg

from judge_pipeline.defs.graph import build_definitions
from judge_pipeline.defs.home import dagster_home
from judge_pipeline.defs.launch import run_pipeline
from testbed.projects import WEEK, fill_sheets, make_project


def test_the_assets_form_one_documented_chain(issued):
    definitions = build_definitions(issued)
    dg.Definitions.validate_loadable(definitions)
    graph = definitions.resolve_asset_graph()
    chain = "trace_files trace_sample verdicts audit_sample shared_set sheets human_labels gold_labels"
    chain = [
        dg.AssetKey(name) for name in f"{chain} calibration_cells judge_accuracy pass_rates policy_comparisons".split()
    ]
    for parent, child in pairwise(chain):
        assert parent in graph.get(child).parent_keys
    assert {key.path[0] for key in chain if graph.get(key).is_partitioned} == {
        "trace_sample",
        "verdicts",
        "audit_sample",
        "shared_set",
        "sheets",
    }
    for spec in definitions.resolve_all_asset_specs():
        assert (
            spec.description.startswith("One ")
            and spec.freshness_policy
            and spec.metadata["dagster/column_schema"].columns
        )


def test_the_schedule_runs_last_week_on_monday_in_the_projects_zone(issued):
    definitions = build_definitions(make_project(issued.root, timezone="Asia/Tokyo"))
    schedule = definitions.resolve_schedule_def("every_week")
    context = dg.build_schedule_context(
        scheduled_execution_time=datetime(2026, 1, 11, 21, tzinfo=UTC), repository_def=definitions.get_repository_def()
    )
    assert [request.partition_key for request in schedule.evaluate_tick(context).run_requests] == [str(WEEK)]
    assert (schedule.cron_schedule, schedule.execution_timezone) == ("0 6 * * 1", "Asia/Tokyo")


def test_the_sensor_fires_once_for_files_that_have_settled(issued):
    definitions, cursor = build_definitions(issued), None

    def fires():
        nonlocal cursor
        context = dg.build_sensor_context(cursor=cursor, definitions=definitions)
        tick = definitions.resolve_sensor_def("labels_returned").evaluate_tick(context)
        cursor = tick.cursor
        return bool(tick.run_requests)

    fill_sheets(issued)
    assert not fires()
    for path in issued.root.rglob("*.*"):
        os.utime(path, (0, 0))
    assert (fires(), fires()) == (True, False)


def test_a_run_is_recorded_with_previews_and_checks(issued):
    fill_sheets(issued)
    run_pipeline(issued)
    with dg.DagsterInstance.from_config(str(dagster_home(issued))) as instance:
        (run,) = instance.get_runs()
        metadata = instance.get_latest_materialization_event(dg.AssetKey("pass_rates")).asset_materialization.metadata
        report = instance.get_latest_materialization_event(dg.AssetKey("report")).asset_materialization.metadata
        logs = instance.all_logs(run.run_id, dg.DagsterEventType.ASSET_CHECK_EVALUATION)
    assert run.is_success and metadata["preview"].records[0].data["basis"] == "audited"
    assert "data:image/png" in report["Raw against corrected"].value
    checks = {(data := log.dagster_event.event_specific_data).check_name: data.passed for log in logs}
    assert (
        checks.items() >= {"low_kappa": True, "weak_judge": True, "unscored_share": True, "stale_data": False}.items()
    )
