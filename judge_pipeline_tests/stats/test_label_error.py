import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from judge_pipeline.stats.audited import audited_sum
from judge_pipeline.stats.cells import Cell
from judge_pipeline.stats.label_error import ErrorRates, Item, log_likelihood, nudges_into_range, worth_of

USUAL = {"pass": 0.9, "fail": 0.25}


def week(rng, n, looks, theta=0.9, false_pass=0.1, false_fail=0.04, is_ruled=False):
    """Return the truths and the items. `looks` are the chances of a second look at surprising labels and the rest."""
    truths, items = rng.random(n) < theta, []
    for truth in truths.tolist():
        passes = rng.random() < (0.95 if truth else 0.2)
        reads = (rng.random(2) < (1 - false_fail if truth else false_pass)).tolist()
        reads = reads[: 2 if rng.random() < looks[reads[0] == passes] else 1]
        items.append(
            Item("pass" if passes else "fail", tuple(reads), truth if is_ruled and len(set(reads)) > 1 else None)
        )
    return truths, items


@pytest.fixture(scope="module")
def errors():
    rng = np.random.default_rng(0)
    return ErrorRates(log_likelihood(week(rng, 10_000, (1, 0.1))[1]) for _ in range(4))


def test_both_error_rates_are_found_from_second_looks_that_nobody_settles(errors):
    false_pass, false_fail = errors.estimates(0.95)
    assert false_pass.holds(0.1) and false_pass.width < 0.05
    assert false_fail.holds(0.04) and false_fail.width < 0.015


@pytest.mark.parametrize("looks", [(0, 0), (1, 0.1), (0.25, 0.025)])
@pytest.mark.parametrize("is_ruled", [False, True])
def test_values_are_unbiased_at_another_rate_than_the_usual_however_many_are_read_again(errors, looks, is_ruled):
    truths, items = week(np.random.default_rng(1), 40_000, looks, theta=0.6, is_ruled=is_ruled)
    worth = worth_of(items, errors, USUAL)
    values = np.array([worth[item].value for item in items])
    assert values[truths].mean() == pytest.approx(1, abs=0.01)
    assert values[~truths].mean() == pytest.approx(0, abs=0.025)


@given(st.lists(st.tuples(st.floats(-0.3, 1.3), st.floats(0.01, 5)), min_size=1, max_size=8))
def test_nudged_means_are_rates_and_keep_their_weighted_mean(groups):
    means, weights = np.transpose(groups)
    nudged = means + nudges_into_range(means, weights)
    assert nudged.min() >= -1e-9 and nudged.max() <= 1 + 1e-9
    assert np.average(nudged, weights=weights) == pytest.approx(np.clip(np.average(means, weights=weights), 0, 1))
    if means.min() >= 0 and means.max() <= 1:
        assert nudged == pytest.approx(means, abs=1e-9)


def test_a_common_shift_widens_a_rate_and_cancels_in_a_difference():
    plain, shifted = (audited_sum([(1, [Cell("pass", 1000, 100, 80, shift=shift)])]) for shift in (0, 3))
    assert shifted.variance == pytest.approx(plain.variance + 0.03**2)
    assert shifted.estimate().width > plain.estimate().width + 0.03
    assert (shifted - shifted).variance == pytest.approx((plain - plain).variance)


def test_many_thin_cells_are_about_as_sure_as_one_with_their_labels():
    thin = audited_sum([(0.25, [Cell("pass", 100, 3, n_passed) for n_passed in (2, 3, 3, 3)])] * 4)
    whole = audited_sum([(1, [Cell("pass", 1600, 48, 44)])])
    assert thin.value == pytest.approx(whole.value)
    assert thin.estimate().width == pytest.approx(whole.estimate().width, rel=0.05)
