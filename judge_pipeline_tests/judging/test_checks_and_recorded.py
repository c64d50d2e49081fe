import pytest

from judge_pipeline.errors import InputError
from judge_pipeline.judging.checks.loading import load_check
from judge_pipeline_tests.judging.bench import WEEKS
from testbed.projects import make_project


def test_the_last_recorded_verdict_counts_and_a_missing_one_is_unscored(bench):
    bench.use(recorded="tool")
    corrected, emptied, absent = bench.add("a", "b", "c")
    for trace_id, verdict in [(corrected, "fail"), (corrected, "pass"), (emptied, "pass"), (emptied, None)]:
        bench.record(trace_id, verdict)
    bench.record(absent, "pass", judge="another")
    bench.judge()
    assert bench.verdicts("(verdict, reason)") == [
        ("pass", None),
        ("unscored", "not recorded: the verdict from tool is empty"),
        ("unscored", "not recorded: verdicts/ has no row from tool"),
    ]


def test_late_recorded_verdicts_reach_old_weeks_under_their_own_judge(bench):
    bench.use(recorded="tool")
    (old,) = bench.add("a")
    bench.judge()
    bench.use(recorded="another")
    (new,) = bench.add("b", week=WEEKS[1])
    bench.judge(WEEKS[1])
    bench.record(old, "fail")
    bench.record(old, "pass", judge="another")
    bench.record(new, "pass", judge="another")
    bench.judge_labelled()
    assert bench.verdicts() == ["fail", "pass"]


def test_a_check_sees_extra_columns_and_only_a_bool_is_a_verdict(bench):
    (bench.root / "checks.py").write_text(
        "def fits(trace):\n    return trace['output'] and int(trace['output']) < trace['limit']\n"
    )
    bench.use(check="checks:fits")
    bench.add("1", "9", "", "x", extra='{"limit": 5}')
    bench.judge()
    assert bench.verdicts() == ["pass", "fail", "unscored", "unscored"]
    assert bench.verdicts("reason")[2:] == [
        "check failed: it returned str, not True or False",
        "check failed: ValueError: invalid literal for int() with base 10: 'x'",
    ]


def test_an_edited_check_is_a_new_version_and_cannot_judge_for_the_old_one(bench):
    (bench.root / "checks.py").write_text("from limits import LIMIT\nfits = lambda trace: LIMIT > 1\n")
    (bench.root / "limits.py").write_text("LIMIT = 2\n")
    bench.use(check="checks:fits")
    bench.add("a")
    bench.judge()
    (bench.root / "limits.py").write_text("LIMIT = 0\n")
    bench.add("b", week=WEEKS[1])
    bench.judge(WEEKS[1])
    bench.label(*bench.add("c", sampled=False), "random")
    bench.judge_labelled()
    assert bench.verdicts("(trace_id, verdict)") == [("t000", "pass"), ("t001", "fail"), ("t002", "fail")]
    assert bench.judged_under(*bench.versions()) == ["t000"]


def test_two_projects_do_not_share_a_module(tmp_path):
    results = []
    for answer in (True, False):
        project = make_project(tmp_path / str(answer))
        (project.root / "checks.py").write_text(f"fits = lambda trace: {answer}\n")
        results.append(load_check(project, "checks:fits").function({}))
    assert results == [True, False]


@pytest.mark.parametrize(
    ("source", "message"), [("", "cannot load checks:fits"), ("def (", "SyntaxError"), ("fits = 1", "not a function")]
)
def test_a_check_that_cannot_be_loaded_is_bad_input(bench, source, message):
    (bench.root / "checks.py").write_text(source)
    bench.use(check="checks:fits")
    with pytest.raises(InputError, match=message):
        bench.judge()
