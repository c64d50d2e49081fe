"""Parts that are worked on ahead come back in order, and only a few are held."""

import time

import pytest

from judge_pipeline.ingest.threads import N_THREADS, map_ahead


def test_results_keep_their_order_though_later_parts_end_first():
    def slowly(number):
        time.sleep(0.01 * (number % 2 == 0))
        return -number

    assert list(map_ahead(slowly, range(20))) == [-number for number in range(20)]


def test_only_a_few_parts_are_taken_ahead():
    parts = iter(range(1000))
    assert next(map_ahead(str, parts)) == "0"
    assert next(parts) == N_THREADS + 1


def test_an_error_comes_after_the_results_before_it():
    results = map_ahead(int, ["1", "two", "3"])
    assert next(results) == 1
    with pytest.raises(ValueError, match="two"):
        next(results)
