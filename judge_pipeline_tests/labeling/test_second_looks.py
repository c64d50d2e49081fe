"""Labels are read again, blind, and every figure allows for how often they are wrong."""

import random

import pytest

from judge_pipeline.labeling.draw.second_looks import effort
from judge_pipeline.stats.carried import rogan_gladen
from testbed.projects import (
    WEEK,
    WEEKS,
    criterion,
    facts,
    fill_sheets,
    honest,
    issue_sheets,
    make_project,
    problems,
    query,
    rate,
    read_sheet,
    run_refresh,
    write_csv,
    write_traces,
)

LOOKS = """
SELECT s.*, first.annotator AS first_reader, first.label, verdict
FROM second_looks s JOIN (FROM human_labels WHERE kind = 'audit') first USING (trace_id) JOIN verdicts USING (trace_id)
"""


def slipping(chance):
    def answer(item):
        return (
            {"Pass": "Fail", "Fail": "Pass"}[honest(item)]
            if random.Random(item["item_id"]).random() < chance
            else honest(item)
        )

    return answer


def live(project, weeks, answer, n=200):
    for week in weeks:
        write_traces(project, week, n=n)
        issue_sheets(project, week)
        fill_sheets(project, week, answer)
    run_refresh(project)


def test_surprising_and_unsure_labels_and_a_share_of_the_rest_go_to_someone_else_among_next_weeks_items(issued):
    fill_sheets(issued, answer=lambda item: "unsure" if item["input"].endswith("7") else honest(item))
    assert not facts(issued, "FROM second_looks")
    live(issued, WEEKS[1:2], honest)
    looks = facts(issued, LOOKS)
    assert len(looks) == 60
    for row in looks:
        why = "unsure" if row["label"] == "unsure" else "random" if row["label"] == row["verdict"] else "surprising"
        assert row["why"] == why and row["annotator"] != row["first_reader"]
        assert 0.1 <= row["chance"] < 0.13 if why == "random" else row["chance"] == 1 and row["annotator"]
    assert {row["why"] for row in looks if row["annotator"]} == {"unsure", "random", "surprising"}
    folder = issued.sheets / str(WEEKS[1])
    assert sorted(path.name for path in folder.glob("*.csv")) == ["ana.csv", "ben.csv"]
    assert list(read_sheet(folder / "ana.csv")[0]) == ["item_id", "input", "output", "correct", "note"]
    assert not query(issued, "FROM gold_labels WHERE drawn = 'audit' AND label = 'unsure'")


@pytest.mark.slow
def test_one_person_reads_again_and_their_difference_waits_for_the_adjudicator(tmp_path):
    project = make_project(tmp_path, labels={"total": 40, "shared_set": 0})
    live(project, WEEKS[:1], lambda item: "Pass", n=50)
    live(project, WEEKS[1:3], honest, n=50)
    disputed = query(project, "FROM gold_labels WHERE label = 'disputed'")
    assert {row["labels"] for row in disputed} == {'{"annotator":"pass","annotator (second look)":"fail"}'}
    assert {row["annotator"] for row in query(project, "FROM second_looks WHERE look = 3")} == {None}
    ruling = {"criterion": "correct", "annotator": "lead", "role": "adjudicator", "label": "Fail"}
    write_csv(project.labels / "rulings.csv", [{"trace_id": row["trace_id"]} | ruling for row in disputed])
    run_refresh(project)
    (passes,) = query(project, f"FROM annotator_errors WHERE week = '{WEEK}'")
    assert (passes["n_overturned"], passes["n_open"]) == (len(disputed), 0)
    assert query(project, "SELECT n_rulings FROM annotator_reads WHERE annotator = 'lead'") == [
        {"n_rulings": len(disputed)}
    ]


@pytest.fixture(scope="module")
def with_slips(tmp_path_factory):
    criteria = {"correct": criterion(), "again": criterion(check={"bans": ["wrong"]})}
    project = make_project(
        tmp_path_factory.mktemp("slips"),
        criteria=criteria | {"both": {"all_of": list(criteria)}},
        annotators=["ana", "ben", "cho"],
        labels={"total": 600},
    )
    live(project, WEEKS[:4], slipping(0.08), n=500)
    return project


@pytest.mark.slow
def test_a_third_person_settles_a_difference(with_slips):
    settled = query(
        with_slips,
        "FROM gold_labels SEMI JOIN (FROM second_looks WHERE look = 3) USING (trace_id) WHERE criterion = 'correct'",
    )
    assert len(settled) > 20 and {(row["decided_by"], len(row["reads"])) for row in settled} == {("majority", 3)}


@pytest.mark.slow
def test_figures_allow_for_slips_before_and_after_their_second_looks(with_slips):
    (errors,) = query(with_slips, f"FROM label_errors WHERE week = '{WEEKS[3]}' AND criterion = 'correct'")
    assert errors["false_fail_low"] < 0.08 < errors["false_fail_high"] < 0.12
    # Taken as true, the labels would give 0.752.
    (four,) = query(
        with_slips, f"FROM four_week_rates WHERE week = '{WEEKS[3]}' AND name = 'all' AND criterion = 'correct'"
    )
    assert 0.76 < four["ci_low"] < 0.8 < four["ci_high"]
    first, latest = rate(with_slips), rate(with_slips, week=WEEKS[3])
    assert latest["ci_low"] < 0.8 < latest["ci_high"] and first["ci_low"] < 0.8 < first["ci_high"]
    assert {row["width_floor"] for row in query(with_slips, "FROM pass_rates")} == {0}


@pytest.mark.slow
def test_theta_is_still_rogan_gladen_and_the_weighted_mean(with_slips):
    rows = query(
        with_slips,
        """
        FROM pass_rates JOIN judge_accuracy USING (week, criterion, level, name) JOIN (
            SELECT week, criterion, coalesce(model, 'all') AS name, sum(weight * gold) / sum(weight) AS mean
            FROM observations GROUP BY week, criterion, ROLLUP (model)
        ) USING (week, criterion, name)""",
    )
    assert len(rows) == 4 * 3 * 5
    for row in rows:
        assert row["theta"] == pytest.approx(rogan_gladen(row["raw_rate"], row["tpr"], row["tnr"]))
        assert row["theta"] == pytest.approx(row["mean"])


@pytest.mark.slow
def test_each_persons_overturned_passes_and_fails_are_weighted_to_all_their_labels(with_slips):
    rows = query(with_slips, f"FROM annotator_errors WHERE week = '{WEEKS[3]}' AND criterion = 'correct'")
    assert len(rows) == 6 and all(row["ci_low"] <= row["overturn_rate"] <= row["ci_high"] for row in rows)
    wrong = query(
        with_slips,
        """SELECT annotator, label, avg(((label = 'pass') <> contains(output, 'right'))::INT) AS share
        FROM human_labels JOIN traces USING (trace_id)
        WHERE criterion = 'correct' AND kind IN ('audit', 'shared') GROUP BY ALL""",
    )
    shares = {(row["annotator"], row["label"]): row["share"] for row in wrong}
    assert all(row["ci_low"] < shares[row["annotator"], row["label"]] < row["ci_high"] for row in rows)


def test_slips_that_people_mend_after_a_difference_still_show_how_often_they_slip(issued):
    fill_sheets(issued)
    fill_sheets(issued, answer=slipping(0.2), who="ben")
    run_refresh(issued)
    (before,) = query(issued, "FROM label_errors")
    disputed = {
        row["input"] for row in query(issued, "FROM gold_labels JOIN traces USING (trace_id) WHERE label = 'disputed'")
    }
    fill_sheets(
        issued, answer=lambda item: honest(item) if item["input"] in disputed else slipping(0.2)(item), who="ben"
    )
    run_refresh(issued)
    (after,) = query(issued, "FROM label_errors")
    assert after["n_differing"] == before["n_differing"] == len(disputed) > 0 and after["false_fail"] > 0
    overturned = query(issued, "SELECT annotator, sum(n_overturned) AS n FROM annotator_errors GROUP BY 1 ORDER BY 1")
    assert [row["n"] for row in overturned] == [0, len(disputed)]


@pytest.mark.slow
def test_low_agreement_is_reported_on_the_small_shared_set_of_a_small_budget(tmp_path):
    project = make_project(tmp_path, annotators=["ana", "ben"], labels={"per_annotator": 60})
    live(project, WEEKS[:4], slipping(0.25))
    assert "agreed too little" in problems(project)


def test_fewer_looks_are_asked_for_as_they_confirm_but_never_none():
    assert [effort(n, 0) for n in (0, 24, 10_000)] == [1, 0.5, 0.25] and effort(200, 20) == 1
