"""The corrected mean score of each model, tier and policy, and of all served traffic."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from judge_pipeline.analysis.calibration import CalibratedWeek, Calibrations
from judge_pipeline.analysis.evidence import COST_AND_LATENCY, GROUPS
from judge_pipeline.analysis.graded import graded, parts_of
from judge_pipeline.analysis.groups import TrafficGroup, is_audited, total, traffic_of
from judge_pipeline.analysis.pools import pool_note
from judge_pipeline.analysis.result_rows import interval, joined, unsure_note
from judge_pipeline.analysis.shared_questions import with_shared_questions
from judge_pipeline.analysis.slicing import slices
from judge_pipeline.schema.means import MEAN_SCORES
from judge_pipeline.stats.corrected_mean import corrected_mean, raw_mean
from judge_pipeline.stats.rate_distribution import RateDistribution
from judge_pipeline.warehouse.store import Row
from judge_pipeline.warehouse.writers import Writer

WRITER = Writer(writes=(MEAN_SCORES,), reads=(*GROUPS, *COST_AND_LATENCY, "drawn_weeks"))


class GradedMean(NamedTuple):
    """A mean from 0 to 1. Where there is no distribution, the reason says why."""

    distribution: RateDistribution | None
    reason: str | None


def build_mean_scores(calibrations: Calibrations) -> None:
    calibrations.build(WRITER, MEAN_SCORES, _rows, only=lambda week: week.has_mean_score)


def graded_mean(groups: Sequence[TrafficGroup], whole: Sequence[TrafficGroup] = ()) -> GradedMean:
    """Estimate the mean of graded groups. It is enough that a `whole` which they are part of is audited."""
    if not is_audited(whole or groups) or not any(group.has_labels for group in groups):
        reason = "fewer than 20 audit labels are back" if total(groups, "n_labels") else "no audit labels yet"
        return GradedMean(None, pool_note(groups) or reason)
    missing = ", ".join(sorted({group.key.model for group in groups if not group.has_labels}))
    mean = with_shared_questions(corrected_mean(parts_of(groups)), groups)
    return GradedMean(mean, f"some traffic has no labels: {missing}" if missing else None)


def counts_and_basis(week: CalibratedWeek, groups: Sequence[TrafficGroup], mean: GradedMean) -> Row:
    return {
        "n_judged": total(groups, "n_sampled"),
        "n_unscored": total(groups, "n_sampled", "unscored"),
        "n_labels": total(groups, "n_labels"),
        "basis": "audited" if mean.distribution else "uncalibrated",
        "reason": joined(week.gap_note, mean.reason, unsure_note(total(groups, "n_unsure"))),
        "judge_version": week.versions.judge_version,
    }


def _rows(week: CalibratedWeek) -> Iterator[Row]:
    for level, name, groups in slices(graded(week.groups)):
        mean = graded_mean(groups)
        row = {
            "level": level,
            "name": name,
            "n_traces": traffic_of(groups),
            "raw_mean": week.on_scale(raw_mean(parts_of(groups))),
            **counts_and_basis(week, groups, mean),
            **week.evidence.cost_and_latency(groups),
        }
        if mean.distribution:
            row |= interval(week.estimate_on_scale(mean.distribution), "mean_score")
        yield row
