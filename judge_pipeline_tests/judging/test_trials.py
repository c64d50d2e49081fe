"""`try` on criteria that are not pass/fail. The gold labels are imported, so the dev split is known."""

import re

import polars as pl
import pytest

from testbed.llm_server import reply, verdict
from testbed.projects import make_project, query, run_week, write_csv, write_traces

FIVE = {"kind": "score", "question": "How good?", "levels": {level: f"Level {level}" for level in range(1, 6)}}
SETTINGS = {"judging": {"probes": {"items": 0, "anchors": 0}}, "labels": {"per_model": 0, "shared_set": 0}}


def labelled_project(root, server, rubric, label_of, **columns):
    """Return a project whose judge in force is an LLM, with a draft beside it, and the numbers of its dev items."""
    judge = {"model": "openai/old", "api_base": server.url}
    project = make_project(root, criteria={"good": rubric | {"judge": judge}}, **SETTINGS)
    (root / "draft.yaml").write_text(str(judge | {"model": "openai/new", "template": "draft.txt"}))
    (root / "draft.txt").write_text("DRAFT {{ input }} {{ output }} {{ output_a }} {{ output_b }}")
    write_traces(project, n=24, models=["m"], name="t", **columns)
    (project.verdicts / "t.parquet").unlink()
    if "output_a" in columns:
        file = project.traces / "t.parquet"
        pl.read_parquet(file).drop("output", "model").write_parquet(file)
    labels = [{"trace_id": f"t-{n}", "criterion": "good", "annotator": "cy", "label": label_of(n)} for n in range(24)]
    write_csv(project.labels / "gold.csv", labels)
    run_week(project)
    return project, [int(row["trace_id"][2:]) for row in query(project, "FROM gold_labels WHERE split = 'dev'")]


def item_of(call):
    return int(re.search(r"Question t-(\d+)", call.prompt)[1])


def tried(cli, project, *options):
    code, text = cli(project, "try", "--judge", project.root / "draft.yaml", *options)
    assert code == 0, text
    return " ".join(text.split())


@pytest.fixture
def scored(tmp_path, server):
    """The judge in force agrees with people. The draft gives at least a 3, and cannot judge a 5."""

    def respond(call):
        score = item_of(call) % 5 + 1
        if "DRAFT" in call.prompt:
            score = "high" if score == 5 else max(score, 3)
        return reply(f'{{"reasoning": "So it seems.", "score": "{score}"}}')

    server.respond = respond
    project, dev = labelled_project(tmp_path, server, FIVE, lambda n: n % 5 + 1)
    return project, [n % 5 + 1 for n in dev]


def test_a_scores_draft_is_measured_against_gold_and_its_worst_errors_come_first(scored, cli):
    project, gold = scored
    text = tried(cli, project)
    n_scored = len(gold) - gold.count(5)
    error = (2 * gold.count(1) + gold.count(2)) / n_scored
    assert f"{(gold.count(3) + gold.count(4)) / n_scored:.1%} of {n_scored}" in text
    assert f"{error:.2f} +{error:.2f} {gold.count(5)} in force" in text
    assert f"100.0% of {len(gold)}" in text and "1.00 (1.00 to 1.00) 0.00 +0.00 0" in text
    assert re.findall(r"judge 3, people (\d)", text) == ["1"] * gold.count(1) + ["2"] * gold.count(2)
    assert f"Unscored of the draft: {gold.count(5)}" in text and "judge: So it seems." in text
    assert re.findall(r"people (\d)", tried(cli, project, "--show", 1)) == ["1"]


def test_pass_at_adds_tpr_and_tnr_without_a_run(scored, server, cli):
    project, gold = scored
    judge = {"model": "openai/old", "api_base": server.url}
    make_project(project.root, criteria={"good": FIVE | {"judge": judge, "pass_at": 3}}, **SETTINGS)
    text = tried(cli, project)
    n_fails = gold.count(1) + gold.count(2)
    assert f"False passes of the draft: {n_fails}" in text and "False fails of the draft: 0" in text
    assert f" 0.0% of {n_fails}" in text and "rank correlation" in text


def test_a_draft_that_the_kind_cannot_have_is_refused(scored, cli):
    project, _ = scored
    (project.root / "draft.yaml").write_text("check: {bans: [wrong]}")
    code, text = cli(project, "try", "--judge", project.root / "draft.yaml")
    assert code == 2 and "draft.yaml: checks, gates" in text


def test_a_spent_budget_says_to_try_again_and_no_figure_is_made_up(scored, server, cli):
    project, _ = scored
    judge = {"model": "openai/old", "api_base": server.url}
    make_project(project.root, criteria={"good": FIVE | {"judge": judge}}, judging={"max_calls": 0})
    text = tried(cli, project)
    assert "run `judge-pipeline try`" in text and "– of 0" in text


def test_a_pairwise_draft_is_tried_in_both_orders(tmp_path, server, cli):
    def respond(call):
        """The judge in force picks the right answer. The draft picks the wrong one, or on odd items the first."""
        right, wrong = "AB" if call.prompt.index("a right answer") < call.prompt.index("a wrong answer") else "BA"
        if "DRAFT" not in call.prompt:
            return verdict(right)
        return verdict("A" if item_of(call) % 2 else wrong)

    server.respond = respond
    answers = ("a right answer", "a wrong answer")
    project, dev = labelled_project(
        tmp_path,
        server,
        {"kind": "pairwise", "question": "Which is better?"},
        lambda n: "b" if n % 3 else "a",
        output_a=lambda n: answers[bool(n % 3)],
        output_b=lambda n: answers[not n % 3],
        model_a=lambda _: "small",
        model_b=lambda _: "large",
    )
    text = tried(cli, project, "--show", 24)
    n_split = sum(n % 2 for n in dev)
    n_opposite = len(dev) - n_split
    assert sum("DRAFT" in call.prompt for call in server.calls) == 2 * len(dev)
    assert f" 0.0% of {len(dev)}" in text and f"{n_opposite} {n_split} 0 in force" in text
    assert f"100.0% of {len(dev)}" in text and "output_b: a " in text
    assert [said == "tie" for said in re.findall(r"judge (\w+), people", text)] == [False] * n_opposite + [
        True
    ] * n_split
