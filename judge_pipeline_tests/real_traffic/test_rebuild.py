"""After any sequence of edits, the tables equal a rebuild from nothing."""

import random
import shutil

import pytest

from judge_pipeline import hashing
from judge_pipeline.project import Project
from judge_pipeline.schema import TABLES
from judge_pipeline.warehouse.store import open_store
from judge_pipeline_tests.real_traffic.traffic import answers, audit, export, write_test_set
from testbed.projects import (
    ROOT,
    WEEKS,
    facts,
    fill_sheets,
    issue_sheets,
    make_project,
    published,
    run_refresh,
    write_csv,
)

SETTINGS = {
    "labels": {"per_model": 40, "shared_set": 0, "anchors": 0},
    "what_if": {"by_number": {"model": "IF(number % 2 = 0, 'small', 'large')"}},
}
LABELLED = """
SELECT item_id, trace_id, items.week, label, verdict, (items.week, model, stratum) AS cell, extra ->> 'number' AS number
FROM items JOIN gold_labels USING (trace_id) JOIN verdicts USING (trace_id) JOIN traces USING (trace_id)
JOIN audit_sample USING (trace_id) ORDER BY item_id
"""


def shadowed(name, week, n=80):
    both = {"request_id": lambda i: f"{name}-{week}-r{i}", "number": lambda i: i, "latency_ms": lambda i: i}
    served = answers(name, n, 0.7, week, tnr=0.5, policy="current", cost_usd=0.01, **both)
    shadow = {"model": "small", "policy": "cheap", "arm": "shadow", "cost_usd": 0.001}
    return served + answers(f"{name}-shadow", n, 0.6, week, tnr=0.5, **shadow, **both)


def rule(project, name, labels):
    rows = [{"item_id": item["item_id"], "correct": label} for item, label in labels]
    write_csv(project.labels / f"{name}.csv", rows)


def swap_two_labels(project, rng, name):
    """Within one cell, so that no count moves."""
    items = facts(project, LABELLED)
    pairs = [
        (one, other)
        for one in items
        for other in items
        if (one["cell"], one["label"], other["label"]) == (other["cell"], "pass", "fail")
        and int(one["number"]) % 2 != int(other["number"]) % 2
    ]
    rule(project, name, zip(rng.choice(pairs), ("fail", "pass"), strict=True))


def doubt_a_label(project, rng, name):
    rule(project, name, [(rng.choice(facts(project, LABELLED)), "unsure")])


def correct_verdicts(project, rng, name):
    rows = [
        {"trace_id": item["trace_id"], "criterion": "correct", "judge": "tool", "verdict": rng.choice(["pass", "fail"])}
        for item in rng.sample(facts(project, LABELLED), 4)
    ]
    write_csv(project.verdicts / f"{name}.csv", rows)


def add_a_sliver(project, rng, name):
    export(project, name, answers(name, 1, 1, rng.choice(WEEKS[:2]), policy="current", number=0, latency_ms=900))


def add_late_traces(project, rng, name):
    week = rng.choice(WEEKS[:2])
    export(project, name, shadowed(name, week, 20))
    issue_sheets(project, week)
    fill_sheets(project, week, who="*-late*")


def import_a_test_set(project, rng, name):
    write_test_set(project, name, export(project, name, answers(name, 10, 0.5, WEEKS[3], number=0)))


def rename_a_model(project, rng, name):
    make_project(project.root, **SETTINGS, aliases={name: ["small"]})


EDITS = [doubt_a_label, correct_verdicts, add_a_sliver, add_late_traces, import_a_test_set, rename_a_model]


def rebuilt(project, folder):
    copy = Project(shutil.copytree(project.root, folder, symlinks=True))
    with open_store(copy) as store:
        for table in (table for table in TABLES if table.is_derived):
            store.execute(f"DELETE FROM {table.name}")
    run_refresh(copy)
    return published(copy)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.slow
def test_after_any_edits_the_tables_equal_a_rebuild_from_nothing(tmp_path, seed):
    rng, project = random.Random(seed), make_project(tmp_path / "project", **SETTINGS)
    for week in WEEKS[:2]:
        audit(project, week, shadowed("a", week))
    run_refresh(project)
    for number, edit in enumerate(rng.sample([swap_two_labels, *rng.sample(EDITS, 3)], 4)):
        edit(project, rng, f"edit{number}")
        run_refresh(project)
        assert not facts(project, "FROM problems WHERE severity <> 'warning'")
        assert published(project) == rebuilt(project, tmp_path / str(number)), edit.__name__


def test_a_change_to_any_source_file_rebuilds_the_results(tmp_path, monkeypatch):
    package = shutil.copytree(ROOT / "judge_pipeline", tmp_path / "package")
    monkeypatch.setattr(hashing, "__file__", str(package / "hashing.py"))
    before = hashing.code_digest.__wrapped__()
    (package / "analysis/routing/what_if.py").write_text("")
    assert hashing.code_digest.__wrapped__() != before
