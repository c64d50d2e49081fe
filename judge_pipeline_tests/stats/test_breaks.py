import numpy as np

from judge_pipeline.stats.breaks import WeeklyDifference, fall_in_labels, fall_in_verdicts


def readings(values, error):
    return [WeeklyDifference(value, error**2, 1) for value in values]


def test_steady_weeks_raise_a_false_alarm_in_under_five_percent_of_twelve_week_runs():
    rng, alarms = np.random.default_rng(0), []
    for _ in range(400):
        corrected, raw = readings(rng.normal(0, 0.05, 12), 0.05), readings(rng.normal(0, 0.013, 12), 0.013)
        alarms.append(any(fall_in_labels(corrected[:n]) or fall_in_verdicts(raw[:n], 0.03) for n in range(2, 13)))
    assert np.mean(alarms) < 0.05


def test_a_fall_is_placed_at_its_first_week_and_a_rise_is_none():
    assert fall_in_labels(readings([0] * 8 + [-0.15] * 3, 0.05)).start == 8
    assert fall_in_labels(readings([0] * 8 + [0.3] * 3, 0.05)) is None


def test_verdicts_that_always_move_from_week_to_week_are_no_fall():
    assert fall_in_verdicts(readings([0.04, -0.04] * 4, 0.002), 0.03) is None
    assert fall_in_verdicts(readings([0.0] * 7 + [-0.04], 0.002), 0.03).start == 7
