"""Quick versions of benchmarks/untidy.py. A few runs can only show a gross fault."""

import numpy as np
import pytest

from testbed.simulations.untidy import coverage, run_case
from testbed.simulations.untidy_weeks import CASES, HEALTHY


@pytest.mark.slow
def test_intervals_cover_and_the_gate_holds_over_all_untidy_cases():
    outcomes = [run_case(case._replace(weeks=2), 0) for case in CASES if "collapses" not in case.name]
    assert np.mean([each for outcome in outcomes for kind in outcome.holds.values() for each in kind]) >= 0.93
    assert min(coverage(outcomes).values()) >= 0.8 and not any(outcome.passed_wrongly for outcome in outcomes)


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_each_untidy_case(case):
    outcomes = [run_case(case, seed) for seed in range(3)]
    assert np.mean([each for outcome in outcomes for kind in outcome.holds.values() for each in kind]) >= 0.93
    assert sum(outcome.passed_wrongly for outcome in outcomes) <= 1


@pytest.mark.slow
def test_a_healthy_project_is_quiet_in_nine_weeks_of_ten():
    weeks = [stages for seed in range(4) for stages in run_case(HEALTHY, seed).warnings]
    assert np.mean([not stages for stages in weeks]) >= 0.9
