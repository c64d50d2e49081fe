"""The example in docs/examples, which has two projects and the user's own assets in one code location."""

import runpy
import shutil

import dagster as dg
import pytest

from judge_pipeline.weeks import last_complete_week
from testbed.projects import ROOT, make_project, rate, read_sheet, write_traces


@pytest.mark.filterwarnings("ignore::dagster.BetaWarning")
@pytest.mark.slow
def test_two_projects_and_the_users_assets_share_a_code_location(tmp_path, monkeypatch, instance):
    week = last_complete_week("UTC")
    support, search = make_project(tmp_path / "support"), make_project(tmp_path / "search")
    write_traces(support, week, n=30)
    write_traces(search, week, n=20)
    shutil.move(support.traces, tmp_path / "exports")
    support.traces.mkdir()
    monkeypatch.setenv("JUDGE_ROOT", str(tmp_path))
    defs = runpy.run_path(ROOT / "docs/examples/platform_definitions.py")["defs"]
    dg.Definitions.validate_loadable(defs)
    graph = defs.resolve_asset_graph()
    for key in graph.get_all_asset_keys() - {dg.AssetKey("support_export"), dg.AssetKey("support_quality")}:
        assert {parent.path[0] for parent in graph.get(key).parent_keys} <= {key.path[0], "support_export"}

    cursor = None

    def downstream_is_due():
        nonlocal cursor
        result = dg.evaluate_automation_conditions(defs, instance, cursor=cursor)
        cursor = result.cursor
        return result.get_num_requested(dg.AssetKey("support_quality")) == 1

    assert not downstream_is_due()
    assert defs.resolve_job_def("search_weekly").execute_in_process(instance=instance, partition_key=str(week)).success
    assert rate(search, week=week)["n_traces"] == 40 and not support.warehouse.exists()
    assert not downstream_is_due()

    # This is what "Materialize" does in the UI, with the user's export and all that comes after it selected.
    selection = dg.AssetSelection.assets("support_export").downstream() | dg.AssetSelection.key_prefixes("support")
    keys = list(selection.resolve(graph) & graph.executable_asset_keys)
    job = defs.resolve_implicit_global_asset_job_def()
    assert job.execute_in_process(instance=instance, partition_key=str(week), asset_selection=keys).success
    assert rate(support, week=week)["n_traces"] == 60
    assert [row["week"] for row in read_sheet(tmp_path / "support_quality.csv")] == [str(week)]
    downstream_is_due()
    assert defs.resolve_job_def("support_refresh").execute_in_process(instance=instance).success
    assert [downstream_is_due(), downstream_is_due()] == [True, False]
