"""A corrected mean of scores or preferences: the audited estimator, with the judge's answer in bands as the verdict."""

from collections import Counter
from collections.abc import Iterator, Sequence

from judge_pipeline.analysis.calibration import CalibratedWeek, Calibrations
from judge_pipeline.analysis.groups import TrafficGroup, is_audited, keyed_cells, slices, total
from judge_pipeline.analysis.refresh import interval, joined
from judge_pipeline.config.settings import Settings
from judge_pipeline.schema.labeling import CUT
from judge_pipeline.schema.means import MEAN_SCORES
from judge_pipeline.stats.audited import audited
from judge_pipeline.stats.cells import Cell, borrow
from judge_pipeline.stats.estimate import Estimate
from judge_pipeline.stats.rate_distribution import RateDistribution
from judge_pipeline.warehouse.store import Row, Store

# Narrower bands would each have too few labels to help.
LABELS_PER_BAND = 10


def banded_cells(counts: Sequence[Row]) -> list[Cell]:
    """Neighbouring answers of the judge are merged by how many labels they have, never by what the labels say."""
    asked: Counter[float] = Counter()
    for row in counts:
        if row["judged_as"] is not None:
            asked[row["judged_as"]] += row["n_labels"]
    bands, band, filled, left = {}, 0, 0, asked.total()
    for answer in sorted(asked):
        if filled >= LABELS_PER_BAND and left >= LABELS_PER_BAND:
            band, filled = band + 1, 0
        bands[answer], filled, left = band, filled + asked[answer], left - asked[answer]
    rows = [
        row
        | {
            "verdict": str(bands.get(row["judged_as"], "unscored")),
            "label_sum": row["outcome_sum"],
            "spread": row["outcome_spread"],
        }
        for row in counts
    ]
    cells = borrow(list(keyed_cells(rows).values()))
    # The bands share one prior. One for each would pull a mean score towards the middle of the scale.
    return [cell if cell.verdict in ("unscored", CUT) else cell._replace(verdict="scored") for cell in cells]


def corrected_mean(
    groups: Sequence[TrafficGroup], whole: Sequence[TrafficGroup] = ()
) -> tuple[RateDistribution | None, str | None]:
    """From 0 to 1, or None with the reason. Traffic without labels widens it by its share.

    It is enough that a `whole` which the groups are part of is audited.
    """
    if not is_audited(whole or groups) or not any(group.has_labels for group in groups):
        return None, "fewer than 20 audit labels are back" if total(groups, "n_labels") else "no audit labels yet"
    traffic, known = sum(group.n_traces for group in groups), [group for group in groups if group.has_labels]
    shares = [group.n_traces / traffic for group in known]
    distribution = sum(
        (audited(banded_cells(group.counts), share) * share for group, share in zip(known, shares, strict=True)),
        RateDistribution(),
    )
    if len(known) == len(groups):
        return distribution, None
    unknown = [group for group in groups if group not in known]
    guess = distribution.value / sum(shares)
    raw_known, raw_unknown = raw_mean(known), raw_mean(unknown)
    if raw_known is not None and raw_unknown is not None:
        guess = min(max(guess + raw_unknown - raw_known, 0), 1)
    missing = ", ".join(sorted({group.key.model for group in unknown}))
    return distribution + RateDistribution.unknown(guess) * (1 - sum(shares)), f"some traffic has no labels: {missing}"


def raw_mean(groups: Sequence[TrafficGroup]) -> float | None:
    scored = sum(
        group.trace_weight * (group.total("n_sampled") - group.total("n_sampled", "unscored")) for group in groups
    )
    return sum(group.trace_weight * group.total("judge_sum") for group in groups) / scored if scored else None


def counts_and_basis(
    week: CalibratedWeek, groups: Sequence[TrafficGroup], distribution: RateDistribution | None, reason: str | None
) -> Row:
    unsure = total(groups, "n_unsure")
    return {
        "n_judged": total(groups, "n_sampled"),
        "n_unscored": total(groups, "n_sampled", "unscored"),
        "n_labels": total(groups, "n_labels"),
        "basis": "audited" if distribution else "uncalibrated",
        "reason": joined(
            week.gap_note, reason, f"{unsure} unsure, skipped or disputed labels widen the interval" if unsure else None
        ),
        "judge_version": week.versions.judge_version,
    }


def build_mean_scores(store: Store, settings: Settings) -> None:
    Calibrations(store, settings).build(MEAN_SCORES, _rows, kind="score")


def _rows(week: CalibratedWeek) -> Iterator[Row]:
    lowest, highest = week.rubric.scale

    def on_scale(value: float | None) -> float | None:
        return None if value is None else lowest + (highest - lowest) * value

    for level, name, groups in slices(week.groups):
        distribution, reason = corrected_mean(groups)
        mean = distribution.estimate(week.evidence.settings.confidence) if distribution else Estimate.undefined("")
        yield {
            "level": level,
            "name": name,
            "n_traces": sum(group.n_traces for group in groups),
            "raw_mean": on_scale(raw_mean(groups)),
            **{column: on_scale(value) for column, value in interval(mean, "mean_score").items()},
            **counts_and_basis(week, groups, distribution, reason),
            **week.evidence.cost_and_latency(groups),
        }
