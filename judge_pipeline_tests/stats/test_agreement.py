import krippendorff
import numpy as np
import polars as pl
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from statsmodels.stats import inter_rater

from judge_pipeline.stats.agreement import MISSING, agreement, agreements, comparable
from judge_pipeline.stats.drift import drift
from testbed.projects import SHARED, needs_shared


def codes(letters):
    return ["-FP".index(letter) - 1 for letter in letters]


def measure(ratings, n_levels=2):
    return agreement(ratings, n_levels, np.random.default_rng(0))


def of_items(items):
    return measure([codes(item) for item in items])


@pytest.mark.parametrize(
    ("items", "expected"),
    [
        (["PP"] * 70 + ["PF"] * 8 + ["FP"] * 7 + ["FF"] * 15, {"percent": 0.85, "cohen_kappa": 0.569954}),
        (list(zip("PPFPPFPPPF", "PPFFPPPPPF", strict=True)), {"cohen_kappa": 11 / 21}),
        (["PP"] * 19 + ["PF"], {"percent": 0.95, "cohen_kappa": 0, "gwet_ac1": 0.947438}),
        (["PPP", "PPP", "PPF", "PFF", "FFF", "PPP"], {"fleiss_kappa": 0.5}),
        (["PPP", "PP-", "FFP", "F-F", "PFP", "-PP", "FFF", "PPP"], {"krippendorff_alpha": 0.615385}),
    ],
)
def test_known_values(items, expected):
    assert {name: of_items(items)[name].value for name in expected} == pytest.approx(expected, abs=1e-6)


def test_kappa_is_undefined_when_everyone_gives_one_label():
    result = of_items(["PP"] * 12)
    assert result["cohen_kappa"].value is None and "one label" in result["cohen_kappa"].reason
    assert result["percent"].value == 1


def test_two_agreed_fails_in_forty_do_not_prove_perfect_agreement():
    kappa = of_items(["PP"] * 38 + ["FF"] * 2)["cohen_kappa"]
    assert kappa.value == 1 and kappa.low < 0.6


def test_the_interval_of_kappa_covers():
    rng, shares = np.random.default_rng(0), [0.70, 0.08, 0.07, 0.15]
    results = [of_items(rng.choice(["PP", "PF", "FP", "FF"], 40, p=shares))["cohen_kappa"] for _ in range(400)]
    assert np.mean([result.holds(0.569954) for result in results]) >= 0.93


def tables(raters, lowest):
    return arrays(np.int64, st.tuples(st.integers(3, 25), raters), elements=st.integers(lowest, 2), fill=st.nothing())


@given(tables(st.integers(2, 5), 0))
def test_cohen_and_fleiss_match_statsmodels(table):
    assume(len(np.unique(table[:, :2])) > 1)
    counts, _ = inter_rater.aggregate_raters(table, n_cat=3)
    assert measure(table, 3)["fleiss_kappa"].value == pytest.approx(inter_rater.fleiss_kappa(counts), abs=1e-9)
    crossed = np.bincount(3 * table[:, 0] + table[:, 1], minlength=9).reshape(3, 3)
    expected = inter_rater.cohens_kappa(crossed, return_results=False)
    assert measure(table[:, :2], 3)["cohen_kappa"].value == pytest.approx(expected, abs=1e-9)


@given(tables(st.integers(2, 5), MISSING))
def test_alpha_matches_the_krippendorff_package(table):
    usable = comparable(table)
    assume(len(usable) > 1 and len(np.unique(usable[usable != MISSING])) > 1)
    expected = krippendorff.alpha(np.where(table == MISSING, np.nan, table).T, level_of_measurement="nominal")
    assert measure(table, 3)["krippendorff_alpha"].value == pytest.approx(expected, abs=1e-9)


def public_ratings(name, levels, item="trace_id"):
    labels = pl.read_parquet(SHARED / "data" / name / "labels.parquet").filter(~pl.col("is_gold"))
    if item not in labels.columns:
        labels = labels.join(pl.read_parquet(SHARED / "data" / name / "traces.parquet"), on="trace_id")
    coded = labels.with_columns(pl.col("label").replace_strict(levels, range(len(levels))))
    wide = coded.pivot("annotator", index=item, values="label", aggregate_function="first", sort_columns=True)
    return wide.drop(item).fill_null(MISSING).to_numpy()


@needs_shared
def test_the_annotators_of_nq301_agree_as_published():
    ratings = public_ratings("nq301", ["fail", "pass"], "answer_id")
    assert measure(ratings[:, :2])["cohen_kappa"].value == pytest.approx(0.7349, abs=5e-5)


@needs_shared
def test_the_annotators_of_pandalm_agree_as_published():
    ratings = public_ratings("pandalm", ["b", "tie", "a"])
    pairs = [measure(ratings[:, pair], 3)["cohen_kappa"].value for pair in ([0, 1], [0, 2], [1, 2])]
    assert pairs == pytest.approx([0.8520, 0.8789, 0.8617], abs=5e-5)
    assert measure(ratings, 3)["fleiss_kappa"].value == pytest.approx(0.8642, abs=5e-5)


def test_drift_known_value():
    assert drift(codes("PPFPFPFPPFPF"), codes("PPPPFPPPPFPP")) == (12, pytest.approx(0.4375), 3, 0, 0.25, "lenient")


@pytest.mark.parametrize(
    ("first", "later", "direction"),
    [("FFFFFP", "PPPPPF", "lenient"), ("FFPP", "PPPP", "none"), ("PPP", "FFF", "strict")],
)
def test_drift_has_a_direction_from_three_net_flips(first, later, direction):
    assert drift(codes(first), codes(later)).direction == direction


@pytest.mark.parametrize(("n_levels", "metric"), [(2, "nominal"), (5, "ordinal")])
def test_many_pairs_together_get_what_each_gets_alone(n_levels, metric):
    rng = np.random.default_rng(0)
    tables = [(np.zeros((9, 2), dtype=int), None), (np.zeros((1, 2), dtype=int), None)]
    for n in rng.integers(30, 60, size=23):
        first = rng.integers(n_levels, size=n)
        second = np.where(rng.random(n) < 0.7, first, rng.integers(n_levels, size=n))
        tables.append((np.column_stack([first, second]), rng.random(n) + 0.5))
    for (table, weights), together in zip(tables, agreements(tables, n_levels, rng, metric=metric), strict=True):
        for name, alone in agreement(table, n_levels, rng, metric=metric, item_weights=weights).items():
            found = together[name]
            assert (found.value, found.reason) == (pytest.approx(alone.value), alone.reason)
            assert (found.low, found.high) == pytest.approx((alone.low, alone.high), abs=0.08)
