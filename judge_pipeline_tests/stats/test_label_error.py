import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from judge_pipeline.stats.audited import audited_sum
from judge_pipeline.stats.cells import Cell
from judge_pipeline.stats.estimate import Estimate
from judge_pipeline.stats.in_range import nudges_into_range
from judge_pipeline.stats.label_error import ErrorRates, Item, Read
from judge_pipeline.stats.label_worth import worth_of

USUAL = {"pass": 0.9, "fail": 0.25}
# The chances of a false Pass and a false Fail. Ben reads a fifth of the items first.
PEOPLE = {"ana": (0.03, 0.04), "ben": (0.3, 0.01)}


def week(rng, n, looks, theta=0.85, is_ruled=False):
    """Return the truths and the items. `looks` are the chances of a second look at surprising labels and the rest."""
    truths, items = rng.random(n) < theta, []
    for truth in truths.tolist():
        passes = rng.random() < (0.95 if truth else 0.2)
        names = ["ben", "ana"] if rng.random() < 0.2 else ["ana", "ben"]
        reads = [Read(name, truth != (rng.random() < PEOPLE[name][truth])) for name in names]
        reads = reads[: 2 if rng.random() < looks[reads[0].passes == passes] else 1]
        ruling = truth if is_ruled and len({read.passes for read in reads}) > 1 else None
        items.append(Item("pass" if passes else "fail", tuple(reads), ruling))
    return truths, items


@pytest.fixture(scope="module")
def errors():
    rng = np.random.default_rng(0)
    return ErrorRates([week(rng, 10_000, (1, 0.1))[1] for _ in range(4)], rng)


@pytest.mark.parametrize("name", PEOPLE)
def test_each_persons_error_rates_are_found_from_second_looks_that_nobody_settles(errors, name):
    for draws, truth in zip(errors.of([name]), PEOPLE[name], strict=True):
        estimate = Estimate.from_draws(draws.mean(), draws, 0.99)
        assert estimate.holds(truth) and estimate.width < 0.1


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
