"""Pairwise criteria: win rates, a ranking of the models, and the regret of routing small."""

import math
from collections.abc import Iterator, Sequence

from judge_pipeline.analysis.calibration import CalibratedWeek, Calibrations
from judge_pipeline.analysis.evidence import GROUPS
from judge_pipeline.analysis.graded import graded, parts_of
from judge_pipeline.analysis.groups import TrafficGroup, is_audited, traffic_of
from judge_pipeline.analysis.rates.categories import with_all
from judge_pipeline.analysis.rates.length_control import LengthControl
from judge_pipeline.analysis.rates.matchups import Matchup, Models, matchups_of, models_of
from judge_pipeline.analysis.rates.means import counts_and_basis, graded_mean
from judge_pipeline.analysis.result_rows import bounds, generator, interval
from judge_pipeline.analysis.routing.errors import model_sizes
from judge_pipeline.schema.means import MODEL_RANKINGS, ROUTING_REGRET, WIN_RATES
from judge_pipeline.stats.cells import Cell
from judge_pipeline.stats.corrected_mean import TrafficPart, corrected_mean, raw_mean
from judge_pipeline.stats.domains import WeightedCell, pool
from judge_pipeline.stats.estimate import Estimate
from judge_pipeline.stats.ranking import bradley_terry
from judge_pipeline.warehouse.store import Row
from judge_pipeline.warehouse.writers import Writer

WRITER = Writer(writes=(WIN_RATES, MODEL_RANKINGS, ROUTING_REGRET), reads=(*GROUPS, "observations", "drawn_weeks"))
# Regret is estimated as a pass rate, with a win for B as the Pass.
AS_REGRET = {"b": "pass", "a": "fail", "tie": "fail"}


def build_preferences(calibrations: Calibrations) -> None:
    for table, rows_of in ((WIN_RATES, _win_rates), (MODEL_RANKINGS, _ranking), (ROUTING_REGRET, _regret)):
        calibrations.build(WRITER, table, rows_of, only=lambda week: week.has_win_rate)


def _win_rates(week: CalibratedWeek) -> Iterator[Row]:
    if not week.groups:
        return
    confidence = week.evidence.settings.confidence
    lengths = LengthControl(week)
    matchups = {Models("all", "all"): Matchup(straight=graded(week.groups)), **matchups_of(week)}
    for models, matchup in matchups.items():
        groups = matchup.groups
        mean = graded_mean(groups)
        row = {
            "model_a": models.a,
            "model_b": models.b,
            "raw_win_rate": raw_mean(parts_of(groups)),
            **counts_and_basis(week, groups, mean),
        }
        if mean.distribution:
            row |= interval(mean.distribution.estimate(confidence), "win_rate")
            controlled = lengths.at_equal_length(matchup, mean.distribution)
            if controlled:
                row |= bounds(controlled.estimate(confidence), "length_controlled")
        yield row


def _ranking(week: CalibratedWeek) -> Iterator[Row]:
    matchups = matchups_of(week)
    names = sorted({name for models in matchups for name in models})
    if len(names) < 3:
        return
    win_rates = {}
    for models, matchup in matchups.items():
        # Each pair of models needs only some labels here, as long as the week has enough in all.
        win_rate = graded_mean(matchup.groups, whole=week.groups).distribution
        if win_rate:
            win_rates[models.a, models.b] = traffic_of(matchup.groups), win_rate
    settings = week.evidence.settings
    fitted = None
    if win_rates:
        fitted = bradley_terry(win_rates, generator(settings.seed, week.week, week.criterion), settings.confidence)
    for name in names:
        if not fitted or name not in fitted:
            yield {"model": name, "reason": "the audited pairs do not link it to all the others"}
            continue
        strength, rank = fitted[name]
        yield {
            "model": name,
            **interval(strength, "strength"),
            "rank": rank.value,
            "rank_low": math.floor(rank.low or 1),
            "rank_high": math.ceil(rank.high or 1),
        }


def _small_against_large(week: CalibratedWeek) -> list[TrafficGroup]:
    """Return the shadowed pairs in which the smallest tier served and the largest ran in shadow."""
    settings = week.evidence.settings
    costs: dict[str, list[float]] = {}
    for key, traffic in week.evidence.traffic[week.week].items():
        if key.paired and not key.is_pair:
            known = costs.setdefault(key.model, [])
            if traffic.n_costed:
                known.append(traffic.cost_usd / traffic.n_costed)
    sizes = model_sizes(costs, settings)
    if len(set(sizes.values())) < 2:
        return []
    smallest = settings.tier_of(min(sizes, key=lambda model: sizes[model]))
    largest = settings.tier_of(max(sizes, key=lambda model: sizes[model]))
    wanted = []
    for group in week.groups:
        models = models_of(week, group)
        if not group.key.paired or models is None:
            continue
        if settings.tier_of(models.a) == smallest and settings.tier_of(models.b) == largest:
            wanted.append(group)
    return wanted


def _regret_cells(groups: Sequence[TrafficGroup], category: str) -> Iterator[WeightedCell]:
    for group in groups:
        for row in group.counts:
            if category not in ("all", row.category):
                continue
            # Each tie adds ½ to the sum of outcomes and ¼ to their spread, which leaves the wins for B.
            n_losses = row.n_labels - row.outcome_sum - 2 * row.outcome_spread
            verdict = AS_REGRET.get(row.verdict, row.verdict_class)
            cell = Cell(verdict, row.n_sampled, row.n_labels, n_losses, row.n_unsure)
            yield WeightedCell(cell, group.trace_weight, group.label_weights.get(group.cell_key(row), 0))


def _regret(week: CalibratedWeek) -> Iterator[Row]:
    groups = _small_against_large(week)
    for category in with_all(row.category for group in groups for row in group.counts if row.n_sampled):
        weighted_cells = list(_regret_cells(groups, category))
        parts = [TrafficPart(1, pool(weighted_cells))]
        n_labels = sum(each.cell.n for each in weighted_cells)
        regret = Estimate.undefined("these pairs are not audited yet")
        if n_labels and is_audited(groups):
            regret = corrected_mean(parts).estimate(week.evidence.settings.confidence)
        yield {
            "category": category,
            "n_judged": sum(each.cell.size for each in weighted_cells),
            "n_labels": n_labels,
            "raw_regret": raw_mean(parts),
            **interval(regret, "regret"),
            "reason": regret.reason,
        }
