import json
import random
from contextlib import closing

import pytest

from judge_pipeline.judging.llm.journal import Journal
from judge_pipeline.labeling.returns.inbox import read_label_files
from judge_pipeline.project import Project
from judge_pipeline.schema import TABLES
from judge_pipeline.warehouse.store import open_store
from testbed.projects import ROOT, facts, fill_sheets, published, query, rate, run_refresh, run_week


def test_a_backup_restores_every_table_and_holds_no_env_file(issued, cli, tmp_path):
    fill_sheets(issued)
    run_refresh(issued)
    for name in (".env", "keys.env"):
        (issued.root / name).write_text("KEY=1")
    file, restored = tmp_path / "backup.tar.gz", Project(tmp_path / "restored")
    assert [cli(issued, "backup", file).code, cli(issued, "backup", file).code, cli(issued, "restore", file).code] == [
        0,
        2,
        2,
    ]
    assert cli(restored, "restore", file).code == 0
    assert published(restored) == published(issued) and not list(restored.root.glob("*.env"))
    run_week(restored)
    assert rate(restored) == rate(issued)
    file.write_bytes(file.read_bytes()[:2000])
    assert "not a whole backup" in cli(Project(tmp_path / "other"), "restore", file).text


@pytest.mark.parametrize(
    "backup", sorted((ROOT / "judge_pipeline_tests/formats").glob("*.tar.gz")), ids=lambda path: path.name
)
def test_a_project_of_each_stored_format_opens_whole(backup, cli, tmp_path):
    project, expected = (
        Project(tmp_path / "project"),
        json.loads(backup.with_name(backup.name.replace(".tar.gz", ".json")).read_text()),
    )
    assert cli(project, "restore", backup).code == 0
    run_refresh(project)
    with open_store(project) as store:
        for table in (table for table in TABLES if table.fact):
            columns = store.column(f"DESCRIBE {table.name}")
            assert set(columns) == {column.name for column in table.columns}, "add a migration"
        n_rows = {name: store.value(f"SELECT count(*) FROM {name}") for name in expected["rows"]}
    for name, n_stored in expected["rows"].items():
        # A bound that this release computes otherwise is added to the history.
        assert n_rows[name] >= n_stored if name.endswith("_history") else n_rows[name] == n_stored, name
    assert rate(project)["theta"] == pytest.approx(expected["theta"])
    win_rates = {f"{row['model_a']} / {row['model_b']}": row["win_rate"] for row in query(project, "FROM win_rates")}
    assert win_rates == pytest.approx(expected.get("win_rates", {}))
    assert query(project, "FROM traces WHERE is_pair AND output_b IS NULL") == []


def test_a_damaged_backup_restores_nothing(issued, cli, tmp_path):
    file, restored = tmp_path / "backup.tar.gz", Project(tmp_path / "restored")
    (issued.root / "noise").write_bytes(noise := random.Random(0).randbytes(300_000))
    cli(issued, "backup", file)
    damaged = bytearray(file.read_bytes())
    damaged[damaged.index(noise[150_000:150_008])] ^= 1
    file.write_bytes(damaged)
    for source in (file, tmp_path):
        code, text = cli(restored, "restore", source)
        assert code == 2 and "not a whole backup" in text and not restored.root.exists()


def test_a_backup_after_a_killed_run_has_its_replies_and_the_result_that_analysts_had(issued, cli, tmp_path):
    fill_sheets(issued)
    with open_store(issued) as store:
        read_label_files(store, issued)
    with closing(Journal(issued)) as journal:
        journal.append({"request": "r", "trace_id": "t", "take": 0, "raw_reply": "paid for"})
    settings = issued.settings_file.read_text()
    issued.settings_file.write_text("criteria: [")
    file, restored = tmp_path / "backup.tar.gz", Project(tmp_path / "restored")
    assert [cli(issued, "backup", file).code, cli(restored, "restore", file).code] == [0, 0]
    assert published(restored) == published(issued) and (restored.state / "dagster/dagster.yaml").exists()
    restored.settings_file.write_text(settings)
    run_week(restored)
    assert facts(restored, "SELECT raw_reply FROM judge_calls") == [{"raw_reply": "paid for"}]
    assert rate(restored)["n_labels"] == 80
