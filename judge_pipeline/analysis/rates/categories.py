"""The corrected mean of each category. A judge errs otherwise on each model, so no model's labels speak for another."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date
from itertools import islice
from typing import NamedTuple

import numpy as np

from judge_pipeline.analysis.calibration import OLDEST_CARRIED_WEEKS, WEEKS_CARRIED
from judge_pipeline.analysis.groups import TrafficGroup
from judge_pipeline.analysis.shared_questions import with_shared_questions
from judge_pipeline.analysis.slicing import Selection
from judge_pipeline.stats.accuracy import Audit
from judge_pipeline.stats.audited import share_noise
from judge_pipeline.stats.cells import Cell
from judge_pipeline.stats.corrected_mean import TrafficPart, corrected_mean
from judge_pipeline.stats.domains import WeightedCell, effective_labels, pool
from judge_pipeline.stats.rate_distribution import RateDistribution
from judge_pipeline.warehouse.store import Row
from judge_pipeline.weeks import WEEK

# With fewer labels in effect, or more traffic that no label speaks for, an interval says next to nothing.
FEWEST_LABELS = 8
MOST_UNLABELLED = 0.1
Pooling = Callable[[Sequence[WeightedCell]], list[Cell]]


class CategoryMean(NamedTuple):
    distribution: RateDistribution
    n_labels: int
    is_thin: bool


class CategoryFigure(NamedTuple):
    """What is published of a category. Where there is no distribution, the reason says why."""

    category: str
    share: float
    n_labels: int
    distribution: RateDistribution | None
    reason: str | None
    # The weeks behind the distribution, latest first.
    used: Sequence[Selection] = ()


def with_all(categories: Iterable[str]) -> list[str]:
    """List `all` and then each category, unless the traces name none."""
    names = sorted(set(categories))
    if not names:
        return []
    if names == ["none"]:
        return ["all"]
    return ["all", *(name for name in names if name != "all")]


def category_traffic(groups: Sequence[TrafficGroup]) -> dict[str, float]:
    """Return each category's traffic as the sample shows it."""
    traffic: dict[str, float] = defaultdict(float)
    for group in groups:
        for row in group.counts:
            if row.n_sampled:
                traffic[row.category] += row.n_sampled * group.trace_weight
    return dict(sorted(traffic.items()))


def category_shares(groups: Sequence[TrafficGroup]) -> dict[str, float]:
    traffic = category_traffic(groups)
    whole = sum(traffic.values())
    return {category: amount / whole for category, amount in traffic.items()}


def _audited_cells(selections: Sequence[Selection], category: str) -> list[list[WeightedCell]]:
    """Return a category's cells on each model that is audited."""
    by_model: dict[str, list[WeightedCell]] = defaultdict(list)
    for week, groups in selections:
        for group in week.with_labels(groups):
            weighted_cells = group.weighted_cells(category)
            if _traffic_in(weighted_cells):
                by_model[group.key.model] += weighted_cells
    return list(by_model.values())


def _unaudited_traffic(selections: Sequence[Selection], category: str) -> float:
    traffic = 0.0
    for week, groups in selections:
        audited = set(week.with_labels(groups))
        for group in groups:
            if not group.is_judged:
                # Traffic that is not judged yet could all be of this category.
                traffic += group.n_traces
            elif group not in audited:
                traffic += _traffic_in(group.weighted_cells(category))
    return traffic


def category_audit(selections: Sequence[Selection], category: str) -> Audit:
    """Return what the judge's TPR and TNR in a category come from."""
    by_model = _audited_cells(selections, category)
    return Audit([(_traffic_in(own), pool(own)) for own in by_model])


def category_mean(
    selections: Sequence[Selection], category: str, weight: float = 1, pooling: Pooling = pool
) -> CategoryMean | None:
    """Estimate a category's mean over these groups, if it has a label. What is not audited widens it by its share."""
    by_model = _audited_cells(selections, category)
    if not any(each.cell.n for own in by_model for each in own):
        return None
    unknown = _unaudited_traffic(selections, category)
    parts = [TrafficPart(_traffic_in(own), pooling(own)) for own in by_model]
    whole = unknown + sum(part.traffic for part in parts)
    shares = [(part.traffic / whole, part.cells) for part in parts]
    n_effective = effective_labels(shares)
    if not n_effective:
        return None
    mean = corrected_mean([*parts, TrafficPart.unknown(unknown)], weight)
    mean = with_shared_questions(mean, [group for each in selections for group in each.groups])
    labelled = sum(share * _labelled_share(cells) for share, cells in shares)
    return CategoryMean(
        distribution=mean + _noise_in_shares(shares),
        n_labels=round(sum(each.cell.n for own in by_model for each in own)),
        is_thin=n_effective < FEWEST_LABELS or 1 - labelled > MOST_UNLABELLED,
    )


def _traffic_in(weighted_cells: Sequence[WeightedCell]) -> float:
    return sum(each.cell.size * each.weight for each in weighted_cells)


def _labelled_share(cells: Sequence[Cell]) -> float:
    return sum(cell.size for cell in cells if cell.n) / sum(cell.size for cell in cells)


def _noise_in_shares(models: Sequence[tuple[float, Sequence[Cell]]]) -> RateDistribution:
    """The models' shares of a category come from the sample too."""
    n_sampled = 1 / sum(share**2 / sum(cell.size for cell in cells) for share, cells in models)
    sizes = np.array([share * n_sampled for share, _ in models])
    means = np.array([corrected_mean([TrafficPart(1, cells)]).value for _, cells in models])
    noise = share_noise(sizes, means)
    return RateDistribution(0, noise, noise)


def category_figures(
    history: Iterator[Selection], symbol: str, pooling: Pooling = pool, noun: str = "category"
) -> Iterator[CategoryFigure]:
    """Yield the categories of the first selection. A thin one is pooled with the earlier weeks, which follow it."""
    latest = next(history)
    pooled = [latest]
    # A week without labels of its own gets no figure from earlier ones.
    if any(latest.week.rests_on_labels([group]) for group in latest.groups):
        pooled += islice(_audited_lately(history, latest.week.week), WEEKS_CARRIED - 1)
    for category, share in category_shares(latest.groups).items():
        used = [latest]
        mean = category_mean(used, category, pooling=pooling)
        if (mean is None or mean.is_thin) and len(pooled) > 1:
            used = pooled
            mean = category_mean(used, category, pooling=pooling)
        if mean is None:
            yield CategoryFigure(category, share, 0, None, f"no audited labels of this {noun}")
        elif mean.is_thin:
            reason = f"too few labels on the models that answer this {noun}"
            if latest.week.is_exact:
                reason = f"this {noun} has too few answers, or over a tenth of them are unscored"
            yield CategoryFigure(category, share, mean.n_labels, None, reason)
        else:
            note = None
            if len(used) > 1:
                note = f"this week has too few labels of this {noun}, so {symbol} is that of {len(used)} weeks together"
            yield CategoryFigure(category, share, mean.n_labels, mean.distribution, note, used)


def _audited_lately(history: Iterator[Selection], monday: date) -> Iterator[Selection]:
    for selection in history:
        if monday - selection.week.week > OLDEST_CARRIED_WEEKS * WEEK:
            return
        if selection.week.rests_on_labels(selection.groups):
            yield selection


def category_columns(figure: CategoryFigure) -> Row:
    return {
        "share": figure.share,
        "n_labels": figure.n_labels,
        "basis": "audited" if figure.distribution else "uncalibrated",
        "reason": figure.reason,
        "first_week": figure.used[-1].week.week if figure.used else None,
    }


def raw_category_mean(groups: Sequence[TrafficGroup], category: str) -> float | None:
    judge_sum = scored = 0.0
    for group in groups:
        for row in group.counts_by_category.get(category, ()):
            if row.judged_as is not None:
                judge_sum += group.trace_weight * row.judge_sum
                scored += group.trace_weight * row.n_sampled
    return judge_sum / scored if scored else None


def raw_category_rate(groups: Sequence[TrafficGroup], category: str) -> float | None:
    traffic: dict[str, float] = defaultdict(float)
    for group in groups:
        for row in group.counts_by_category.get(category, ()):
            traffic[row.verdict_class] += group.request_weight * row.n_requests
    scored = traffic["pass"] + traffic["fail"]
    return traffic["pass"] / scored if scored else None
