import pytest

from judge_pipeline.errors import InputError
from judge_pipeline_tests.judging.bench import WEEKS
from testbed.projects import criterion, make_project


@pytest.mark.parametrize(
    "change", [{"model": "openai/other"}, {"rubric": {"pass": "It is exact."}}, {"parameters": {"temperature": 1}}]
)
def test_a_changed_judge_makes_new_calls_and_changing_back_makes_none(bench, server, change):
    bench.add("right")
    bench.judge()
    bench.use_model(**change)
    bench.judge()
    bench.use_model()
    bench.judge()
    first, second, third = bench.versions()
    assert first == third != second
    assert (bench.judged_under(second), len(server.calls)) == (["t000"], 2)


def test_connection_settings_and_spelt_out_defaults_start_no_version(bench, server):
    bench.add("right")
    bench.judge()
    bench.use_model(timeout_seconds=5, api_key_env="OTHER", parameters={"temperature": 0.0}, judging={"concurrency": 3})
    bench.judge()
    assert (len(bench.versions()), len(server.calls)) == (1, 1)


def test_an_old_week_is_completed_under_its_own_version_until_it_is_rejudged(bench, server):
    bench.use_model(judging={"max_calls": 1})
    bench.add("right", "right")
    bench.add("right", week=WEEKS[1])
    bench.judge()
    bench.use_model("openai/newer", rubric={"question": "Is it exact?"})
    bench.judge()
    assert [call.body["model"] for call in server.calls] == ["smol", "smol"]
    assert "Is the answer right?" in server.calls[1].prompt
    (warning,) = bench.problems()
    assert "--rejudge" in warning
    bench.judge(rejudge=True)
    assert [bench.judged_under(version) for version in bench.versions()] == [["t000", "t001"]] * 2
    assert bench.problems() == []


def test_labels_of_four_earlier_weeks_and_test_sets_are_carried_to_a_new_judge(bench, server):
    for week in WEEKS[:5]:
        bench.label(bench.add("right", "right", week=week)[0])
        bench.judge(week)
    bench.label(*bench.add("wrong", sampled=False), "by_label")
    bench.use_model("openai/newer")
    bench.add("right", week=WEEKS[5])
    bench.judge(WEEKS[5])
    bench.judge_labelled()
    bench.judge_labelled()
    assert bench.judged_under(*bench.versions(WEEKS[5])) == ["t002", "t004", "t006", "t008", "t010", "t011"]
    assert bench.judged_under(*bench.versions()) == [f"t{n:03}" for n in range(11)]
    assert len(server.calls) == 17


def test_labels_are_not_carried_across_rubrics(bench):
    bench.label(*bench.add("right"), "by_label")
    bench.judge()
    bench.use_model(rubric={"fail": "It is vague."})
    bench.add("right", week=WEEKS[1])
    bench.judge(WEEKS[1])
    bench.judge_labelled()
    assert bench.judged_under(*bench.versions(WEEKS[1])) == ["t001"]


def test_an_imported_label_is_judged_though_its_week_takes_no_version(bench):
    imported, from_a_sheet = bench.add("wrong", "right", sampled=False)
    bench.label(imported, "hand_picked")
    bench.label(from_a_sheet)
    bench.judge_labelled()
    assert (bench.verdicts("(trace_id, verdict)"), bench.versions()) == ([(imported, "fail")], [])


@pytest.mark.parametrize(
    ("judge", "message"),
    [
        ({"model": "openai/smol", "recorded": "tool"}, "exactly one of"),
        ({"api_base": "http://127.0.0.1/v1"}, "exactly one of"),
        ({"recorded": "tool", "parameters": {"seed": 1}}, "applies only to a judge with a model"),
        ({"check": "checks.py"}, "module:name"),
        ({"model": "openai/smol", "api_base": "127.0.0.1:8080"}, "not a web address"),
        ({"model": "openai/smol", "api_base": "http://me:hunter2@127.0.0.1/v1"}, "no credentials"),
        ({"model": "openai/smol", "api_base": "http://127.0.0.1/v1?key=hunter2"}, "no credentials"),
        ({"model": "openai/smol", "api_key_env": "sk-hunter2"}, "and not the key"),
        ({"model": "openai/smol", "parameters": {"api_key": "hunter2"}}, "Use api_key_env"),
        ({"model": "openai/smol", "parameters": {"stream": True}}, "set by the pipeline"),
    ],
)
def test_a_bad_judge_is_refused_without_quoting_a_secret(tmp_path, judge, message):
    with pytest.raises(InputError, match=message) as refusal:
        _ = make_project(tmp_path, criteria={"correct": criterion(**judge)}).settings
    assert "hunter2" not in str(refusal.value)
