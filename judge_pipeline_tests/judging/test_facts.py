"""The stored facts hold what judges said, and `problems` is only a log."""

import duckdb

from judge_pipeline.judging.composites import combine_criteria
from judge_pipeline.judging.stops import judging_stopped
from judge_pipeline.labeling.rubrics import record_rubrics
from judge_pipeline.schema.probes import ANCHOR_VERDICTS, STABILITY_VERDICTS
from testbed.projects import ROOT, WEEK, criterion


def test_a_composite_is_in_the_published_names_and_not_among_the_judges_facts(bench):
    parts = {"correct": criterion(), "plain": criterion()}
    bench.configure(parts | {"good": {"all_of": ["plain", "correct"]}})
    (trace_id,) = bench.add("an answer")
    bench.record(trace_id, "fail")
    bench.judge()
    for _ in range(2):
        combine_criteria(bench.store, bench.project.settings)
    assert bench.verdicts("(criterion, verdict)") == [("correct", "fail"), ("good", "fail"), ("plain", "unscored")]
    assert bench.store.column("SELECT name FROM judge_versions WHERE kind = 'composite'") == ["correct and plain"]
    assert bench.store.column("SELECT sequence FROM week_versions ORDER BY ALL") == [1, 2, 3]
    for fact in ("judge_verdicts", "registered_judges", "taken_versions"):
        assert bench.store.column(f"SELECT criterion FROM {fact} ORDER BY ALL") == [*parts]


def test_pass_at_changes_the_published_verdict_and_not_the_stored_one(bench):
    score = {
        "kind": "score",
        "question": "How good?",
        "levels": dict.fromkeys("123", "So."),
        "judge": {"recorded": "tool"},
    }
    (trace_id,) = bench.add("an answer")
    bench.record(trace_id, "1.5")
    bench.configure({"correct": score})
    bench.judge()
    for pass_at, verdict in ((2, "pass"), (3, "fail"), (None, "scored")):
        bench.configure({"correct": score | {"pass_at": pass_at}})
        record_rubrics(bench.store, bench.project.settings)
        assert bench.verdicts() == [verdict]
        assert bench.store.column("SELECT verdict FROM judge_verdicts") == ["scored"]


def test_a_stop_is_known_without_the_log_and_leaves_its_week_unfinished(bench):
    bench.use_model("no-such-model")
    bench.add("an answer")
    bench.judge()
    (message,) = bench.problems("failure")
    bench.store.execute("DELETE FROM problems")
    assert judging_stopped(bench.store) == message
    bench.use(recorded="tool")
    later = WEEK.replace(day=12)
    bench.add("an answer", week=later)
    bench.judge(later)
    assert judging_stopped(bench.store) is None
    assert bench.problems() == [
        f"Judging of week {WEEK} was stopped. Finish it with `judge-pipeline run --week {WEEK}`."
    ]


def test_the_tables_of_format_2_are_parted_into_the_same_facts(bench):
    """Format 2 stored what the views now show."""
    score = {"kind": "score", "question": "So?", "levels": dict.fromkeys("12", "So."), "judge": {"recorded": "tool"}}
    (bench.root / "own.py").write_text("def check(trace):\n    return 1 / 0\n")
    criteria = {"failing": criterion(check="own:check"), "lacking": criterion(check={"reference": "exact"})}
    bench.configure(criteria | {"correct": score | {"pass_at": 2}, "good": {"all_of": [*criteria]}})
    (trace_id,) = bench.add("an answer")
    bench.record(trace_id, "2")
    record_rubrics(bench.store, bench.project.settings)
    bench.judge()
    combine_criteria(bench.store, bench.project.settings)
    for number, table in enumerate((STABILITY_VERDICTS, ANCHOR_VERDICTS)):
        bench.store.append(table, [{"week": WEEK, "trace_id": trace_id, "round": number}])
    assert bench.verdicts() == ["pass", "unscored", "unscored", "unscored"]
    assert bench.store.column("SELECT cause FROM judge_verdicts ORDER BY ALL") == ["cannot_check", "check_failed", None]

    with duckdb.connect() as old:
        for name in ("verdicts", "judge_versions", "week_versions", "probe_verdicts"):
            old.from_arrow(bench.store.frame(f"FROM {name}").to_arrow()).create(name)
        old.execute((ROOT / "judge_pipeline/warehouse/formats/3/verdicts.sql").read_text())
        facts = [name for (name,) in old.execute("SELECT table_name FROM duckdb_tables").fetchall()]
        assert len(facts) == 6
        for name in facts:
            rows = f"FROM {name} ORDER BY ALL"
            assert old.execute(rows).fetchall() == bench.store.connection.execute(rows).fetchall(), name
