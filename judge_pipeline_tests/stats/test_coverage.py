"""Quick versions of the coverage benchmarks. With few trials a cell, only the pooled share is precise."""

import numpy as np
import pytest
from scipy.stats import norm

from judge_pipeline.stats.looks import confidence_at_look
from testbed.simulations import audit_design, coverage
from testbed.simulations.worlds import GRID, World


def pooled(scores):
    return np.nanmean([score.coverage for score in scores])


@pytest.mark.parametrize("drawn", ["random", "by_verdict", "by_label"])
def test_one_models_intervals_cover_over_the_grid(drawn):
    assert pooled(coverage.single(world, drawn, 40) for world in GRID) >= 0.94


@pytest.mark.parametrize("case", [coverage.rolled_up, coverage.difference])
@pytest.mark.slow
def test_roll_ups_and_differences_cover(case):
    assert pooled(case(world, n_models, 25) for world, n_models in coverage.MODEL_GRID) >= 0.94


def test_twelve_models_near_a_rate_of_one_cover():
    assert coverage.rolled_up(World(0.97, 0.96, 0.78, 50), 12, 600).coverage >= 0.91


def test_the_pipelines_own_draw_covers_with_three_criteria_and_two_policies():
    assert audit_design.coverage(World(0.9, 0.96, 0.78, 50), 3, 2, 300).coverage >= 0.91


def test_the_weekly_bounds_are_crossed_as_rarely_as_they_say():
    variances = [1, 1, 4, 4, 9, 1, 1, 9, 9, 4, 1, 1]
    bounds = [norm.ppf((1 + confidence_at_look(variances[:look])) / 2) for look in range(1, 13)]
    paths = np.random.default_rng(0).normal(0, np.sqrt(variances), (100_000, 12)).cumsum(axis=1)
    assert (paths / np.sqrt(np.cumsum(variances)) > bounds).any(axis=1).mean() == pytest.approx(0.04, abs=0.003)
