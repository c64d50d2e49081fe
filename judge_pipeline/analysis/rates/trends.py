"""The pass rate over four weeks, and against the week before."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import NamedTuple

import numpy as np

from judge_pipeline.analysis.calibration import WEEKS_CARRIED, CalibratedWeek, Calibrations, weakest
from judge_pipeline.analysis.groups import slices
from judge_pipeline.analysis.rates.categories import category_rate, category_rows, category_shares
from judge_pipeline.analysis.refresh import bounds, interval, joined
from judge_pipeline.config.settings import Settings
from judge_pipeline.schema.slices import CATEGORY_RATES, FOUR_WEEK_RATES, RATE_CHANGES
from judge_pipeline.stats.audited import share_noise
from judge_pipeline.stats.domains import pool
from judge_pipeline.stats.rate_distribution import RateDistribution
from judge_pipeline.warehouse.store import Row, Store
from judge_pipeline.weeks import WEEK


class Part(NamedTuple):
    share: float
    distribution: RateDistribution


def build_trends(store: Store, settings: Settings) -> None:
    calibrations = Calibrations(store, settings)
    calibrations.build(CATEGORY_RATES, lambda week: category_rows(calibrations, week))
    calibrations.build(FOUR_WEEK_RATES, lambda week: _four_week_rows(calibrations, week))
    calibrations.build(RATE_CHANGES, lambda week: _change_rows(calibrations, week))


def _four_week_rows(calibrations: Calibrations, week: CalibratedWeek) -> Iterator[Row]:
    for level, name, _ in slices(week.groups):
        same = (
            (each, part.groups)
            for each in calibrations.up_to(week)
            for part in slices(each.groups)
            if part[:2] == (level, name)
        )
        if weeks := list(
            islice(((each, groups) for each, groups in same if each.counts_as_audited(groups)), WEEKS_CARRIED)
        ):
            traffic = np.array([sum(group.n_traces for group in groups) for _, groups in weeks])
            weights = (traffic / traffic.sum()).tolist()
            rates = [each.rate(groups, weight) for (each, groups), weight in zip(weeks, weights, strict=True)]
            mean = sum(
                (rate.distribution * weight for rate, weight in zip(rates, weights, strict=True)), RateDistribution()
            )
            yield {
                "level": level,
                "name": name,
                "first_week": weeks[-1][0].week,
                "last_week": weeks[0][0].week,
                "n_weeks": len(weeks),
                "n_labels": sum(rate.n_labels for rate in rates),
                **interval(mean.estimate(calibrations.settings.confidence), "theta"),
            }


def _parts(week: CalibratedWeek, split_by: str) -> dict[str, Part]:
    if split_by == "category":
        shares = category_shares(week.served)
        rates = {name: category_rate([week], name, share) for name, share in shares.items()}
        return {
            name: Part(shares[name], rate.distribution if rate else RateDistribution.unknown(0.5))
            for name, rate in rates.items()
        }
    traffic = sum(group.n_traces for group in week.served)
    models = {part.name: part.groups for part in slices(week.groups) if part.level == "model"}
    shares = {name: sum(group.n_traces for group in groups) / traffic for name, groups in models.items()}
    return {name: Part(shares[name], week.rate(groups, shares[name]).distribution) for name, groups in models.items()}


def split_change(before: Mapping[str, Part], after: Mapping[str, Part]) -> tuple[RateDistribution, RateDistribution]:
    """Mix is Σ Δshare × mean rate, and quality is Σ mean share × Δrate (Kitagawa, 1955).

    A part that is in only one week is all mix.
    """
    mix, quality = RateDistribution(), RateDistribution()
    for name in sorted({*before, *after}):
        if name in before and name in after:
            old, new = before[name], after[name]
            mix += (old.distribution + new.distribution) * ((new.share - old.share) / 2)
            quality += (new.distribution - old.distribution) * ((new.share + old.share) / 2)
        else:
            mix += (
                after[name].distribution * after[name].share
                if name in after
                else before[name].distribution * -before[name].share
            )
    return mix, quality


def _change_rows(calibrations: Calibrations, week: CalibratedWeek) -> Iterator[Row]:
    last = next(islice(calibrations.up_to(week), 1, None), None)
    if last is None or last.week != week.week - WEEK or not last.served or not week.served:
        return
    before, after = (each.rate(each.served) for each in (last, week))
    basis, confidence = weakest([before.basis, after.basis]), calibrations.settings.confidence
    if basis == "uncalibrated":
        yield {"split_by": "model", "basis": basis, "reason": joined(before.reason, after.reason)}
        return
    change = (after.distribution - before.distribution).estimate(confidence, (-1, 1))
    for split_by in ("model", "category") if basis == "audited" else ("model",):
        parts = [_parts(each, split_by) for each in (last, week)]
        mix, quality = split_change(*parts)
        for each, own in zip((last, week), parts, strict=True) if split_by == "category" else ():
            # The categories' shares come from the sample, unlike the models'.
            n = sum(
                cell.size
                for cell in pool(weighted_cell for group in each.served for weighted_cell in group.weighted_cells())
            )
            noise = share_noise(
                np.array([part.share * n for part in own.values()]),
                np.array([part.distribution.value for part in own.values()]),
            )
            mix += RateDistribution(0, noise, noise)
        # The parts are estimated apart from the whole. The little that is left goes to quality, so they add up.
        quality += RateDistribution((change.value or 0) - mix.value - quality.value)
        effects = bounds(mix.estimate(confidence, (-1, 1)), "mix") | bounds(
            quality.estimate(confidence, (-1, 1)), "quality"
        )
        yield {"split_by": split_by, "basis": basis} | interval(change, "change") | effects
