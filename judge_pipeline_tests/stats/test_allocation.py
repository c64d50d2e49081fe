"""Sharing labels among strata, and searching for the number that is enough."""

from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from judge_pipeline.stats.allocation import allocate
from judge_pipeline.stats.planning import first_enough, round_counts

STRATA = st.lists(st.tuples(st.floats(0.01, 10), st.integers(1, 6)), min_size=1, max_size=4)


@given(STRATA, st.integers(0, 20))
def test_no_other_sharing_gives_a_smaller_variance(strata, spare):
    weights, rooms = (dict(enumerate(column)) for column in zip(*strata, strict=True))
    total = min(len(strata) + spare, sum(rooms.values()))

    def variance(counts):
        return sum(weight**2 / n for weight, n in zip(weights.values(), counts, strict=True))

    possible = [each for each in product(*(range(1, room + 1) for room in rooms.values())) if sum(each) == total]
    counts = tuple(allocate(len(strata) + spare, weights, rooms).values())
    assert counts in possible
    assert variance(counts) == pytest.approx(min(map(variance, possible)))


def test_each_stratum_gets_its_least_before_any_gets_more():
    weights, rooms = {"large": 100, "small": 1, "empty": 5}, {"large": 50, "small": 50, "empty": 0}
    assert allocate(3, weights, rooms, least=2) == {"large": 2, "small": 1, "empty": 0}
    assert allocate(9, weights, rooms, least=2) == {"large": 7, "small": 2, "empty": 0}
    assert allocate(5, {}, {}) == {}


@pytest.mark.parametrize(("needed", "found"), [(10, 153), (154, 160), (1234, 1300), (4310, 4321), (4322, None)])
def test_a_forecast_is_rounded_up_to_two_figures(needed, found):
    assert first_enough(lambda n: n >= needed, round_counts(153, 4321)) == found
