"""Each failure mode's corrected share of the traffic: in the week, over four weeks, and against the weeks before."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import islice

from judge_pipeline.analysis.calibration import RATES, WEEKS_CARRIED, CalibratedWeek, Calibrations
from judge_pipeline.analysis.groups import traffic_of
from judge_pipeline.analysis.rates.mode_shares import Mode, ModeShares
from judge_pipeline.analysis.result_rows import bounds, interval, joined
from judge_pipeline.schema.failure_modes import FAILURE_MODE_RATES
from judge_pipeline.stats.rate_distribution import RateDistribution
from judge_pipeline.warehouse.store import Row
from judge_pipeline.warehouse.writers import Writer

WRITER = Writer(
    writes=(FAILURE_MODE_RATES,),
    reads=(*RATES, "observations", "gold_labels", "human_labels", "failure_modes", "sheet_criteria"),
)

LISTED_AT = "SELECT (mode, listed_at) FROM failure_modes WHERE criterion = $criterion"
LISTED_LATE = "the mode was listed after the week's sheets went out, so the interval allows for Fails without a mode"


def build_failure_mode_rates(calibrations: Calibrations) -> None:
    store = calibrations.store
    settings = calibrations.settings

    @cache
    def shares_of(week: CalibratedWeek) -> ModeShares:
        return ModeShares(week, dict(store.column(LISTED_AT, criterion=week.criterion)))

    def has_modes(week: CalibratedWeek) -> bool:
        criterion = settings.criteria.get(week.criterion)
        return bool(criterion and criterion.failure_modes and week.served and not (week.is_graded or week.is_exact))

    calibrations.build(WRITER, FAILURE_MODE_RATES, partial(_rows, calibrations, shares_of), only=has_modes)


def _rows(
    calibrations: Calibrations, shares_of: Callable[[CalibratedWeek], ModeShares], week: CalibratedWeek
) -> Iterator[Row]:
    confidence = calibrations.settings.confidence
    listed = calibrations.settings.criteria[week.criterion].failure_modes
    shares = shares_of(week)
    removed = sorted(shares.picked - set(listed))
    for mode in (*listed, *removed, None):
        row = {"mode": mode, "description": listed.get(mode or "") or None, **_this_week(shares, mode, confidence)}
        # Nobody could pick a mode once it was removed, so its weeks cannot be compared.
        if mode not in removed:
            audited = (shares_of(each) for each in calibrations.up_to(week) if each.counts_as_audited(each.served))
            weeks = list(islice(_with_a_figure(audited, mode), WEEKS_CARRIED + 1))
            row |= _four_weeks(weeks[:WEEKS_CARRIED], mode, confidence)
            if len(weeks) > 1 and weeks[0] is shares:
                row |= _trend(shares, weeks[1:], mode, confidence)
        yield row


def _this_week(shares: ModeShares, mode: Mode, confidence: float) -> Row:
    row: Row = {
        "n_labels": sum(len(labels) for labels in shares.labels.values()),
        "n_fails": sum(label.mode == mode for label in shares.fails),
    }
    if reason := shares.why_unknown(mode):
        return row | {"reason": reason}
    reason = joined(shares.rate.reason, LISTED_LATE if shares.was_listed_late(mode) else None)
    return row | interval(shares.share(mode).estimate(confidence), "theta") | {"reason": reason}


def _with_a_figure(weeks: Iterator[ModeShares], mode: Mode) -> Iterator[ModeShares]:
    """Yield the weeks that can be compared, latest first. A new mode changes what the Fails without one are."""
    latest = None
    for week in weeks:
        latest = latest or week
        if mode is None and week.offered | week.picked != latest.offered | latest.picked:
            return
        if not week.why_unknown(mode):
            yield week


def _over(weeks: Sequence[ModeShares], mode: Mode) -> RateDistribution:
    """Return the mode's share of these weeks' traffic."""
    whole = sum(traffic_of(each.week.served) for each in weeks)
    mean = RateDistribution()
    for each in weeks:
        weight = traffic_of(each.week.served) / whole
        mean += each.share(mode, weight) * weight
    return mean


def _four_weeks(weeks: Sequence[ModeShares], mode: Mode, confidence: float) -> Row:
    if not weeks:
        return {"n_weeks": 0}
    return {
        **bounds(_over(weeks, mode).estimate(confidence), "four_week"),
        "n_weeks": len(weeks),
        "first_week": weeks[-1].week.week,
        "last_week": weeks[0].week.week,
    }


def _trend(week: ModeShares, before: Sequence[ModeShares], mode: Mode, confidence: float) -> Row:
    change = bounds((week.share(mode) - _over(before, mode)).estimate(confidence, (-1, 1)), "change")
    if change["change_low"] > 0:
        return change | {"trend": "rising"}
    if change["change_high"] < 0:
        return change | {"trend": "falling"}
    return change | {"trend": "unclear"}
