import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import beta

from judge_pipeline.stats import corrected_rate
from judge_pipeline.stats.accuracy import Audit, LabelledSet
from judge_pipeline.stats.audited import audited
from judge_pipeline.stats.carried import rogan_gladen
from judge_pipeline.stats.cells import Cell
from judge_pipeline.stats.corrected_mean import TrafficPart, corrected_mean
from testbed.simulations.worlds import World


def arrays(true_passes, false_fails, true_fails, false_passes):
    counts = [true_passes, false_fails, true_fails, false_passes]
    return np.repeat([1, 1, 0, 0], counts), np.repeat([1, 0, 0, 1], counts)


def verdicts(passes, n):
    return np.arange(n) < passes


def test_a_balanced_test_set_gives_the_textbook_value():
    estimate = corrected_rate(*arrays(45, 5, 40, 10), verdicts(750, 1000), drawn="by_label")
    assert estimate.value == pytest.approx(0.785714, abs=1e-6)
    assert (estimate.low, estimate.high) == pytest.approx((0.68, 0.92), abs=0.02)


def test_the_correction_undoes_a_harsh_judge_on_average():
    rng = np.random.default_rng(0)
    draws = [World(0.8, 0.7, 0.95, 100).arrays("by_label", rng) for _ in range(600)]
    assert np.mean([draw[2].mean() for draw in draws]) == pytest.approx(0.570, abs=0.002)
    assert np.mean([corrected_rate(*draw, drawn="by_label").value for draw in draws]) == pytest.approx(0.806, abs=0.01)


@pytest.mark.parametrize(("counts", "rates"), [((78, 2, 10, 10), (0.975, 0.5)), ((66, 14, 17, 3), (0.825, 0.85))])
def test_tpr_and_tnr_tell_apart_judges_with_the_same_kappa(counts, rates):
    assert LabelledSet(*counts).rates == pytest.approx(rates)


@pytest.mark.parametrize("drawn", ["random", "by_verdict", "by_label"])
@pytest.mark.parametrize(("counts", "passes"), [((25, 0, 25, 0), 1000), ((25, 0, 25, 0), 980), ((24, 1, 20, 5), 950)])
def test_a_perfect_judge_or_a_rate_near_one_still_gets_a_real_interval(drawn, counts, passes):
    estimate = corrected_rate(*arrays(*counts), verdicts(passes, 1000), drawn=drawn)
    assert 0 <= estimate.low < estimate.high <= 1
    assert estimate.holds(estimate.value)


def test_fifty_passes_of_fifty_give_the_jeffreys_bound():
    estimate = corrected_rate([1] * 50, [1] * 50, [1] * 1000, drawn="random")
    assert (estimate.low, estimate.high) == pytest.approx((beta.ppf(0.025, 48.5, 0.5), 1), abs=0.001)


@pytest.mark.parametrize(
    ("counts", "passes", "cause"),
    [
        ((10, 40, 10, 40), 500, "no better than chance"),
        ((45, 5, 0, 0), 500, "no human Fail"),
        ((150, 150, 290, 10), 990, "does not fit"),
    ],
)
def test_a_correction_that_cannot_be_made_has_a_reason_and_no_number(counts, passes, cause):
    estimate = corrected_rate(*arrays(*counts), verdicts(passes, 1000), drawn="by_label")
    assert (estimate.value, estimate.low, estimate.high) == (None, None, None)
    assert cause in estimate.reason


@pytest.mark.parametrize(
    ("bad", "cause"), [([1, 0.9], "0.9"), ([1, float("nan")], "nan"), (["pass", "x"], "pass"), ([1], "pair up")]
)
def test_malformed_verdicts_are_refused_by_name(bad, cause):
    with pytest.raises(ValueError, match=cause):
        corrected_rate([1, 0], bad, [1, 0], drawn="random")


cell_counts = st.tuples(st.integers(20, 900), st.integers(1, 15), st.integers(1, 15))


@given(st.lists(st.tuples(st.integers(1, 10**6), cell_counts, cell_counts, cell_counts), min_size=1, max_size=4))
def test_the_audited_rate_is_rogan_gladen_on_its_own_confusion_matrix(draws):
    groups = [
        TrafficPart(
            traffic, [Cell(v, size, a + b, a) for v, (size, a, b) in zip(("pass", "pass", "fail"), cells, strict=True)]
        )
        for traffic, *cells in draws
    ]
    raw = np.average(
        [1 - g.cells[2].size / sum(c.size for c in g.cells) for g in groups], weights=[g.traffic for g in groups]
    )
    tpr, tnr = Audit([(group.traffic, group.cells) for group in groups]).rates
    theta = corrected_mean(groups).value
    if abs(tpr + tnr - 1) > 1e-6:
        assert theta == pytest.approx(rogan_gladen(raw, tpr, tnr), abs=1e-6)


def test_the_computed_bounds_match_random_draws_from_the_same_model():
    cells, rng = [Cell("pass", 1700, 35, 34), Cell("fail", 300, 15, 3)], np.random.default_rng(0)
    shapes = [(np.array([cell.total, cell.n - cell.total]) * (cell.n - 2) / cell.n + 0.5) for cell in cells]
    means = np.column_stack([rng.beta(*each, 400_000) for each in shapes])
    draws = (rng.dirichlet([1700.5, 300.5], 400_000) * means).sum(axis=1)
    assert audited(cells).limits(0.95) == pytest.approx(np.quantile(draws, [0.025, 0.975]), abs=0.002)


def test_unscored_traces_without_labels_widen_the_interval_by_their_share():
    estimate = audited([Cell("pass", 600, 60, 60), Cell("unscored", 400)]).estimate()
    assert estimate.low < 0.6 and estimate.value < 1 and estimate.high > 0.99


def test_unsure_labels_span_both_outcomes():
    estimate = audited([Cell("pass", 1000, 90, 80, unsure=10)]).estimate()
    assert estimate.low == pytest.approx(audited([Cell("pass", 1000, 100, 80)]).estimate().low)
    assert estimate.high == pytest.approx(audited([Cell("pass", 1000, 100, 90)]).estimate().high)


def test_importing_the_statistics_loads_neither_dagster_nor_duckdb():
    code = "import sys, judge_pipeline.stats; print({'dagster', 'duckdb'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
