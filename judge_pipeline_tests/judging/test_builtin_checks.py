import duckdb
import pytest

from judge_pipeline.config.checks import BuiltinCheck
from judge_pipeline.judging.checks.loading import load_check
from judge_pipeline.judging.secrets import Redactor
from judge_pipeline.project import Project

SCHEMA = {"json_schema": {"type": "object", "required": ["id"]}}
ALIASES = {"reference": "contained", "reference_separator": "/"}


def judge(folder, check, output, reference=None):
    loaded = load_check(Project(folder), BuiltinCheck.model_validate(check))
    return loaded.run({"input": "User: hi", "output": output, "reference": reference}, Redactor())


@pytest.mark.parametrize(
    ("check", "passes", "fails", "reference"),
    [
        ({"json": True}, '{"a": 1}', '{"a": NaN}', None),
        (SCHEMA, '{"id": 1}', '{"name": 1}', None),
        ({"requires": ["Order  number"]}, "Your ORDER number is 4", "Your order is 4", None),
        ({"bans": ["free", "免费"]}, "The freezer", "这是免费的", None),
        ({"regex": r"^\d+$"}, "12", "12 or so", None),
        ({"min_length": 1, "max_length": 3}, "abc", "", None),
        ({"tools": ["search"]}, 'Tool call: search({"q": 1})', "Tool call: wipe({})", None),
        (
            {"tools": ["search"]},
            '{"name": "Ada"}',
            '{"tool_calls": [{"function": {"name": "wipe", "arguments": "{}"}}]}',
            None,
        ),
        (ALIASES, "It was the Beatles.", "It was 19640.", "The Beatles/1964"),
        (ALIASES, "It is hepatitis A.", "Hepatitis B", "Hepatitis A"),
        ({"reference": "exact"}, "c#", "C++", "C#"),
        ({"reference": "exact"}, "-1,200.5", "1200.5", "-1200.5"),
    ],
)
def test_each_check_passes_one_answer_and_fails_another(tmp_path, check, passes, fails, reference):
    assert [judge(tmp_path, check, output, reference).verdict for output in (passes, fails)] == ["pass", "fail"]


def test_a_missing_reference_is_unscored(tmp_path):
    assert judge(tmp_path, ALIASES, "x")[:2] == ("unscored", "cannot be checked: the trace has no reference")


@pytest.mark.parametrize(
    ("output", "verdict", "cause"),
    [
        ("```sql\nSELECT n * 1.0 FROM t ORDER BY n DESC;\n```", "pass", None),
        ("SELECT DISTINCT n FROM t", "fail", "other rows"),
        ("SELECT * FROM range(10000000000)", "fail", "other rows"),
        ("SELEC n", "fail", "syntax error"),
        ("DROP TABLE t; SELECT 1", "fail", "single SELECT"),
        ("FROM read_csv('{folder}/rows.csv')", "fail", "disabled"),
        ("SELECT sum(hash(range)) FROM range(1000000000000)", "fail", "out of time"),
    ],
)
def test_sql_runs_against_the_fixture_and_nothing_else(tmp_path, output, verdict, cause):
    with duckdb.connect(tmp_path / "shop.duckdb") as fixture:
        fixture.execute("CREATE TABLE t AS SELECT unnest([1, 2, 2]) AS n")
    (tmp_path / "rows.csv").write_text("n\n1\n2\n2\n")
    check = {"sql": {"database": "shop.duckdb", "timeout_seconds": 2}}
    outcome = judge(tmp_path, check, output.format(folder=tmp_path), "SELECT n FROM t")
    assert outcome.verdict == verdict and (cause is None or cause in outcome.reasoning)
    assert judge(tmp_path, check, "SELECT 1", "FROM missing").verdict == "unscored"
