"""An analyst's weighted mean of `observations` gives the published figure, however untidy the week."""

import random

import pytest

from judge_pipeline.analysis import observations
from judge_pipeline.analysis.calibration import Calibrations
from judge_pipeline.warehouse.store import open_store
from judge_pipeline_tests.real_traffic.traffic import FEW_READS, answers, audit, export, write_test_set
from testbed.projects import (
    WEEK,
    WEEKS,
    criterion,
    facts,
    fill_sheets,
    honest,
    issue_sheets,
    make_project,
    query,
    rate,
    run_refresh,
    run_week,
    write_csv,
)

FIVE = {"kind": "score", "question": "How good?", "levels": {level: f"Level {level}" for level in range(1, 6)}}
RECORDED = {"judge": {"recorded": "tool"}}


def beside_published(project, table="pass_rates", figure="theta", value="gold", weight="weight"):
    """Return each row's published figure and the weighted mean of its observations, by week, criterion and name."""
    found = {}
    for row in query(project, f"FROM {table}"):
        where = f"week = '{row['week']}' AND criterion = '{row['criterion']}'"
        if row["level"] != "all":
            where += f" AND {row['level']} = '{row['name']}'"
        (ours,) = query(
            project, f"SELECT sum({weight} * {value}) / sum({weight}) AS mean FROM observations WHERE {where}"
        )
        found[row["week"], row["criterion"], row["level"], row["name"]] = row["basis"], row[figure], ours["mean"]
    return found


def assert_all_equal(found, n_rows):
    assert len(found) == n_rows
    for key, (basis, figure, mean) in found.items():
        assert (basis, mean) == ("audited", pytest.approx(figure, abs=1e-9)), key


def sometimes_unsure(seed):
    rng = random.Random(seed)
    return lambda item: "unsure" if rng.random() < 0.15 else honest(item)


def label_at_random(project, name, trace_ids, label_of, criterion="correct", drawn="random"):
    about = {"criterion": criterion, "annotator": "cy", "drawn": drawn}
    write_csv(
        project.labels / f"{name}.csv", [about | {"trace_id": each, "label": label_of(each)} for each in trace_ids]
    )


def test_the_weighted_mean_is_theta_in_every_slice_of_an_untidy_week(tmp_path):
    (tmp_path / "checks.py").write_text("def even(trace):\n    return len(trace['input']) % 2 == 0\n")
    criteria = {
        "correct": criterion() | {"challengers": {"other": {"check": "checks:even"}}},
        "even": criterion(check="checks:even"),
        "both": {"all_of": ["correct", "even"]},
    }
    project = make_project(
        tmp_path,
        criteria=criteria,
        annotators=["ana", "ben"],
        labels={"per_model": 40, "shared_set": 10, "anchors": 0},
        sample={"traces_per_model": 150},
        aliases={"large": ["large-old"]},
        tiers={"dear": ["large"], "cheap": ["small", "tiny"]},
    )
    policy = {"policy": lambda i: "new" if i % 3 else "old"}
    rows = [
        *answers("large", 900, 0.9, request_id=lambda i: f"r{i}", **policy),
        *answers("renamed", 300, 0.8, model="large-old", **policy),
        *answers("small", 400, 0.6, model="small", request_id=lambda i: f"s{i // 3 if i < 90 else i}", policy="old"),
        *answers("tiny", 60, 0.5, model="tiny", **policy),
        *answers("shadow", 80, 0.1, model="small", arm="shadow", policy="trial", request_id=lambda i: f"r{i}"),
    ]
    rows = [row | {"verdict": None} if number % 41 == 0 else row for number, row in enumerate(rows)]
    audit(project, WEEK, [{"arm": "routed"} | row for row in rows], sometimes_unsure(0))
    label_of = {row["trace_id"]: honest(row) for row in rows}.get
    label_at_random(project, "random", [row["trace_id"] for row in rows[:1600:25]], label_of)
    label_at_random(project, "picked", [row["trace_id"] for row in rows[1:200:25]], label_of, drawn="hand_picked")
    write_test_set(project, "test-set", rows[2:900:25])
    run_refresh(project)

    assert_all_equal(beside_published(project), n_rows=3 * 8)
    (traffic,) = query(project, "SELECT sum(weight) AS n FROM observations WHERE criterion = 'correct'")
    assert traffic["n"] == pytest.approx(rate(project)["n_traces"])
    weighted = query(
        project, "SELECT DISTINCT drawn FROM observations WHERE weight IS NOT NULL AND trace_id IS NOT NULL"
    )
    assert {row["drawn"] for row in weighted} == {"audit", "shared", "random"}
    unweighted = query(project, "SELECT DISTINCT drawn FROM observations WHERE weight IS NULL AND gold IS NOT NULL")
    assert {row["drawn"] for row in unweighted} >= {"by_label", "hand_picked"}
    assert facts(project, "FROM other_observations") and not query(
        project,
        "SELECT 1 FROM observations WHERE trace_id IS NOT NULL GROUP BY criterion, trace_id HAVING count(*) > 1",
    )


@pytest.mark.slow
def test_a_verdict_without_a_decided_label_gets_a_row_with_the_value_that_theta_assumes(tmp_path):
    project = make_project(tmp_path, labels=FEW_READS)
    rows = answers("a", 300, 0.8, tpr=1, tnr=1)
    audit(project, WEEK, rows, lambda item: honest(item).replace("Fail", "unsure"))
    run_refresh(project)
    assert_all_equal(beside_published(project), n_rows=3)
    assert query(project, "SELECT drawn, gold, weight FROM observations WHERE trace_id IS NULL") == [
        {"drawn": "assumed", "gold": 0, "weight": pytest.approx(60)}
    ]


@pytest.mark.slow
def test_unlabelled_traffic_counts_in_the_whole_and_gives_its_own_slices_no_number(tmp_path):
    project = make_project(tmp_path, labels=FEW_READS)
    rows = answers("a", 600, 0.9) + answers("b", 300, 0.7, model="small")
    export(project, "week", rows + answers("c", 200, 0.3, model="new"))
    issue_sheets(project)
    label_at_random(
        project, "labels", [row["trace_id"] for row in rows[::6]], {r["trace_id"]: honest(r) for r in rows}.get
    )
    export(project, "late", answers("late", 2, 1, model="small"))
    run_refresh(project)
    found = {key[2:]: each for key, each in beside_published(project).items()}
    assert_all_equal({key: found[key] for key in [("all", "all"), ("model", "large")]}, n_rows=2)
    assert found["model", "new"] == ("uncalibrated", None, None)
    # The late traces have the value that the whole assumes for them, and not the one that their model's θ̂ does.
    _, theta, mean = found["model", "small"]
    assert 0 < abs(theta - mean) < 2 / 302


@pytest.mark.slow
def test_a_carried_week_has_no_weights(tmp_path):
    project = make_project(tmp_path, labels=FEW_READS)
    audit(project, WEEK, answers("a", 300, 0.8))
    export(project, "next", answers("a", 300, 0.8, WEEKS[1]))
    run_week(project, WEEKS[1])
    basis, theta, mean = beside_published(project)[WEEKS[1], "correct", "all", "all"]
    assert (basis, mean) == ("carried", None) and theta is not None


def export_graded(project, name, rows, verdict_of, week=WEEK):
    export(project, f"{week}", rows)
    (project.verdicts / f"{week}.parquet").unlink()
    verdicts = [
        {"trace_id": row["trace_id"], "criterion": name, "judge": "tool", "verdict": verdict_of(row)} for row in rows
    ]
    write_csv(project.verdicts / f"{week}.csv", verdicts)


@pytest.mark.parametrize("cut", [{}, {"pass_at": 4}])
@pytest.mark.slow
def test_the_weighted_mean_of_scores_is_the_mean_score(tmp_path, cut):
    rng = random.Random(0)
    project = make_project(tmp_path, criteria={"good": FIVE | RECORDED | cut}, labels=FEW_READS)
    rows = answers(
        "a", 700, 1, model=lambda i: "small" if i % 4 else "large", output=lambda i: f"worth {rng.randint(1, 5)}"
    )
    export_graded(project, "good", rows, lambda row: int(row["output"][-1]) + rng.choice([0, 0, 0.4, 1]))
    issue_sheets(project)
    fill_sheets(project, answer=lambda item: "unsure" if rng.random() < 0.1 else item["output"][-1])
    label_at_random(project, "random", [row["trace_id"] for row in rows[::30]], lambda _: rng.randint(1, 5), "good")
    run_refresh(project)
    assert_all_equal(beside_published(project, "mean_scores", "mean_score", "gold_score", "score_weight"), n_rows=5)
    if cut:
        assert_all_equal(beside_published(project), n_rows=5)
    else:
        assert_all_equal(beside_published(project, "mean_scores", "mean_score", "gold_score"), n_rows=5)


@pytest.mark.slow
def test_the_weighted_mean_of_preferences_is_the_win_rate(tmp_path):
    rng = random.Random(0)
    better = {"kind": "pairwise", "question": "Which is better?"} | RECORDED
    project = make_project(tmp_path, criteria={"better": better}, labels=FEW_READS)
    sides = [("x", "y"), ("y", "x"), ("x", "y"), ("z", "x")]
    pairs = [
        {"trace_id": f"p{i}", "timestamp": f"{WEEK} 12:00", "input": f"Why {i}?"}
        | {"model_a": sides[i % 4][0], "model_b": sides[i % 4][1]}
        | {"output_a": f"worth {rng.randint(1, 4)}", "output_b": f"worth {rng.randint(1, 3)}"}
        for i in range(400)
    ]

    def preferred(pair):
        if pair["output_a"] == pair["output_b"]:
            return "tie"
        return "a" if pair["output_a"] > pair["output_b"] else "b"

    write_csv(project.traces / "pairs.csv", pairs)
    about = {"criterion": "better", "judge": "tool"}
    verdicts = [
        about | {"trace_id": pair["trace_id"], "verdict": rng.choice([preferred(pair), preferred(pair), "a"])}
        for pair in pairs
    ]
    write_csv(project.verdicts / "pairs.csv", verdicts)
    issue_sheets(project)
    fill_sheets(project, answer=preferred)
    run_refresh(project)
    means = query(
        project,
        """
        SELECT 'all' AS model_a, 'all' AS model_b, sum(weight * gold) / sum(weight) AS win_rate FROM observations
        UNION ALL
        SELECT least(model_a, model_b), greatest(model_a, model_b),
            sum(weight * IF(model_a < model_b, gold, 1 - gold)) / sum(weight)
        FROM observations GROUP BY 1, 2 ORDER BY ALL
        """,
    )
    win_rates = query(project, "SELECT model_a, model_b, win_rate FROM win_rates ORDER BY ALL")
    assert len(means) == 3 and means == [pytest.approx(row, abs=1e-9) for row in win_rates]


@pytest.mark.slow
def test_only_the_week_whose_inputs_changed_is_built_again(tmp_path, monkeypatch):
    project = make_project(tmp_path, labels=FEW_READS)
    for week in WEEKS[:2]:
        export(project, str(week), answers("a", 100, 0.8, week))
        issue_sheets(project, week)
    run_refresh(project)
    built = []
    weigh_labels = observations.weigh_labels

    def recording(calibrations, weeks):
        built.append(weeks)
        return weigh_labels(calibrations, weeks)

    monkeypatch.setattr(observations, "weigh_labels", recording)
    with open_store(project) as store:
        store.execute("UPDATE traces SET input = '', is_erased = false")
        observations.build_observations(Calibrations(store, project.settings))
    assert built == []
    fill_sheets(project, WEEKS[0])
    run_refresh(project)
    assert built == [[WEEKS[0]]]
