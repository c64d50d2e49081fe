"""The steps of a run share the counts that they load. In the other tests each loads its own, so that it is watched."""

import shutil

import pytest

from judge_pipeline.defs.step import Step
from judge_pipeline.project import Project
from testbed.projects import WEEKS, fill_sheets, make_project, published, run_week, write_traces


def live_a_week(project, week):
    models = ("small", "large", "tiny", "rare")
    write_traces(project, week, n=60, models=models, policy=lambda i: f"p{i % 3 % 2}", category=lambda i: f"c{i % 7}")
    run_week(project, week)
    fill_sheets(project, week)


@pytest.mark.slow
def test_sharing_changes_no_figure(tmp_path, monkeypatch):
    apart = make_project(tmp_path / "apart", labels={"total": 80}, sample={"traces_per_model": 50})
    live_a_week(apart, WEEKS[0])
    shared = Project(shutil.copytree(apart.root, tmp_path / "shared", symlinks=True))
    live_a_week(apart, WEEKS[1])
    monkeypatch.setattr(Step, "calibrations", property(lambda step: step.shared_calibrations()))
    live_a_week(shared, WEEKS[1])
    tables = published(shared)
    assert {row["basis"] for row in tables["pass_rates"]} >= {"audited", "carried"}
    assert tables == published(apart)
