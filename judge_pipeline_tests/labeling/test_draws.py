from collections import Counter
from itertools import pairwise

import numpy as np
import pytest

from judge_pipeline.labeling.draw.anchors import balance
from judge_pipeline.labeling.draw.shared_set import Candidate, choose
from testbed.projects import (
    WEEK,
    WEEKS,
    facts,
    fill_sheets,
    make_project,
    read_sheet,
    run_week,
    write_traces,
)


def candidates(**sizes):
    """A tenth are of a small tier, which the audit draws nine times as often."""
    buckets = [bucket for bucket, size in sizes.items() for _ in range(size)]
    tiers = [("rare", 0.09) if i % 10 == 0 else ("usual", 0.01) for i in range(len(buckets))]
    return [Candidate(str(i), tier, "c", buckets[i], chance) for i, (tier, chance) in enumerate(tiers)]


def shared(rng, **sizes):
    return [each for each, _ in choose(candidates(**sizes), 40, rng)]


def test_the_shared_set_has_its_shares_and_follows_the_audit_over_tiers():
    chosen = shared(np.random.default_rng(0), easy=280, borderline=80, likely_failure=40)
    assert Counter(each.bucket for each in chosen) == {"easy": 14, "borderline": 16, "likely_failure": 10}
    assert Counter(each.tier for each in chosen if each.bucket == "easy") == {"rare": 7, "usual": 7}


def test_a_short_bucket_hands_its_share_on():
    chosen = shared(np.random.default_rng(0), easy=300, borderline=4, likely_failure=40)
    assert Counter(each.bucket for each in chosen) == {"easy": 21, "borderline": 4, "likely_failure": 15}


def test_a_shared_item_is_drawn_as_often_as_its_recorded_chance():
    rng, left = np.random.default_rng(0), candidates(easy=60, borderline=20, likely_failure=20)
    draws = [pair for _ in range(1000) for pair in choose(left, 40, rng)]
    times, chances = Counter(each for each, _ in draws), dict(draws)
    assert len(times) == 100 and max(times.values()) <= 1000
    assert [times[each] / 1000 * (1 - each.audit_chance) for each in left] == pytest.approx(
        [chances[each] for each in left], abs=0.06
    )


def test_anchors_are_half_fail_as_far_as_there_are_fails():
    failed = {str(i): ["correct"] if i >= 30 else [] for i in range(40)}
    assert sum(bool(failed[each]) for each in balance(failed, [], 12)) == 6
    assert len(balance(dict(list(failed.items())[:32]), [], 12)) == 12


def test_sheets_are_blind_and_share_no_ids(issued):
    ana, ben = (read_sheet(issued.sheets / str(WEEK) / f"{name}.csv") for name in ("ana", "ben"))
    assert list(ana[0]) == ["item_id", "input", "output", "correct", "note"]
    assert len(ana) == len(ben) == 50
    assert not {item["item_id"] for item in ana} & {item["item_id"] for item in ben}
    assert len({item["input"] for item in ana} & {item["input"] for item in ben}) == 20
    kinds = [row["kind"] for row in facts(issued, "FROM items WHERE annotator = 'ana' ORDER BY position")]
    assert set(kinds[:15]) == set(kinds[-15:]) == {"audit", "shared"}


def test_the_audit_gives_rare_failures_more_than_their_share(issued):
    rows = facts(
        issued, "SELECT stratum, count(*) AS n, count(*) FILTER (in_audit) AS drawn FROM audit_sample GROUP BY 1"
    )
    assert {row["stratum"]: (row["n"], row["drawn"]) for row in rows} == {
        "passes": (348, 48),
        "fails correct": (52, 12),
    }


def test_a_sheet_is_never_overwritten_and_a_lost_one_comes_back_the_same(issued):
    ana, ben = (issued.sheets / str(WEEK) / f"{name}.csv" for name in ("ana", "ben"))
    original = ben.read_bytes()
    ana.write_text("item_id,correct\n")
    ben.unlink()
    run_week(make_project(issued.root, annotators=["cy"], seed=5))
    assert (ana.read_text(), ben.read_bytes()) == ("item_id,correct\n", original)
    assert not ana.with_name("cy.csv").exists()


def test_formulas_stay_text_and_long_text_is_not_cut_silently(tmp_path):
    project = make_project(tmp_path)
    write_traces(project, n=2, models=["m"], output=lambda i: ["=1+1", "x" * 40_000 + "END"][i])
    run_week(project)
    folder = project.sheets / str(WEEK)
    formula, long = sorted((item["output"] for item in read_sheet(folder / "annotator.csv")), key=len)
    assert formula == "'=1+1"
    (whole,) = (folder / "long-texts").iterdir()
    assert whole.name in long[:150] and whole.read_text().endswith("END") and len(long) < 32_767


@pytest.mark.slow
def test_the_same_anchors_return_every_second_week(issued):
    for earlier, week in pairwise(WEEKS[:4]):
        fill_sheets(issued, earlier)
        write_traces(issued, week)
        run_week(issued, week)
    query = (
        "SELECT week, list(trace_id ORDER BY trace_id) AS traces FROM items WHERE kind = 'anchor' AND annotator = 'ana'"
    )
    second, fourth = facts(issued, f"{query} GROUP BY week ORDER BY week")
    assert (second["week"], fourth["week"]) == (WEEKS[1], WEEKS[3])
    assert second["traces"] == fourth["traces"] and len(second["traces"]) == 12
