import pytest

from judge_pipeline_tests.privacy.searching import files_with
from testbed.projects import WEEK, criterion, fill_sheets, make_project, query, run_week, write_csv, write_traces

BETTER = {"better": {"kind": "pairwise", "question": "Which is better?", "judge": {"recorded": "tool"}}}


def write_pairs(project, name, n):
    rows = [
        {"trace_id": f"{name}{i}", "timestamp": f"{WEEK} 12:00", "input": "Why?", "model_a": "x", "model_b": "y"}
        | {"output_a": f"First {name}{i}.", "output_b": "Second" + "." * (i % 20)}
        for i in range(n)
    ]
    write_csv(project.traces / f"{name}.csv", rows)
    verdicts = [{"trace_id": row["trace_id"], "criterion": "better", "judge": "tool", "verdict": "a"} for row in rows]
    write_csv(project.verdicts / f"{name}.csv", verdicts)


@pytest.mark.slow
def test_a_pair_that_is_erased_by_its_first_answer_before_it_is_sampled_only_widens_the_win_rate(tmp_path, cli):
    project = make_project(tmp_path, criteria=BETTER)
    write_pairs(project, "early", 40)
    run_week(project)
    write_pairs(project, "late", 30)
    assert cli(project, "erase", "--where", "output_a = 'First late3.'", "--yes").code == 0
    run_week(project)
    fill_sheets(project, answer=lambda item: "A" if item["output_a"].startswith("First") else "B")
    run_week(project)
    (row,) = query(project, "FROM win_rates WHERE model_a = 'x'")
    assert row["win_rate"] > 0.98 and row["ci_low"] < 0.98 and row["basis"] == "audited"


def test_a_shadow_pair_is_erased_by_its_second_answer(tmp_path, cli):
    project = make_project(tmp_path, criteria=BETTER | {"correct": criterion()})
    shadowed = {"request_id": lambda i: f"r{i // 2}", "arm": lambda i: ["routed", "shadow"][i % 2]}
    write_traces(project, n=10, output=lambda i: f"right WORD{i}END", **shadowed)
    write_csv(
        project.verdicts / "pairs.csv", [{"trace_id": "x", "criterion": "better", "judge": "tool", "verdict": "a"}]
    )
    run_week(project)
    assert files_with(project, "WORD3END")
    assert cli(project, "erase", "--where", "output_b LIKE '%WORD3END'", "--yes").code == 0
    assert not files_with(project, "WORD3END") and files_with(project, "WORD5END")


def test_an_extra_column_with_a_pairs_name_keeps_its_type(tmp_path, cli):
    project = make_project(tmp_path)
    write_traces(project, n=10, model_a=lambda i: i)
    run_week(project)
    assert cli(project, "erase", "--where", "model_a > 16", "--yes").code == 0
    assert query(project, "SELECT count(*) AS n FROM traces WHERE is_erased") == [{"n": 3}]
