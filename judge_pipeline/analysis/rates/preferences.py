"""Pairwise criteria: win rates, a ranking of the models, and the regret of routing small."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from judge_pipeline.analysis.calibration import CalibratedWeek, Calibrations
from judge_pipeline.analysis.groups import TrafficGroup, is_audited, verdict_class
from judge_pipeline.analysis.rates.means import corrected_mean, counts_and_basis, raw_mean
from judge_pipeline.analysis.refresh import bounds, generator, interval
from judge_pipeline.analysis.routing.errors import model_sizes
from judge_pipeline.config.settings import Settings
from judge_pipeline.schema.means import MODEL_RANKINGS, ROUTING_REGRET, WIN_RATES
from judge_pipeline.stats.audited import audited
from judge_pipeline.stats.cells import Cell, class_sizes
from judge_pipeline.stats.domains import WeightedCell, pool
from judge_pipeline.stats.estimate import Estimate
from judge_pipeline.stats.ranking import bradley_terry, length_slope
from judge_pipeline.stats.rate_distribution import RateDistribution
from judge_pipeline.warehouse.store import Row, Store

LEAST_ON_EACH_SIDE = 3
SIDES = ("model_a", "model_b")

PAIRS = """
SELECT t.model, model_a, model_b,
    trace_id IN (SELECT trace_id FROM trace_sample WHERE week = $week) AS is_sampled,
    length - coalesce(length_b, 0) AS lead,
    IF(g.drawn IN ('audit', 'random'), g.score, NULL) AS outcome
FROM traces t JOIN trace_measures USING (week, trace_id)
LEFT JOIN (FROM gold_labels WHERE criterion = $criterion AND rubric_version = $rubric_version) g USING (trace_id)
WHERE t.week = $week AND arm = 'pair' ORDER BY trace_id
"""


class Matchup(NamedTuple):
    """Two models' groups of pairs, in each of the two ways round that they were stored."""

    straight: list[TrafficGroup]
    turned: list[TrafficGroup]

    @property
    def groups(self) -> list[TrafficGroup]:
        return [*self.straight, *self.turned]


class Pairs:
    """One week's pairs under one criterion."""

    def __init__(self, week: CalibratedWeek) -> None:
        where = {"week": week.week, "criterion": week.criterion, "rubric_version": week.versions.rubric_version}
        self.week, self.rows = week, week.evidence.store.rows(PAIRS, **where)
        # Late pairs that wait for a draw are not stored, so their models may be unknown.
        self.models: dict[str, tuple[str, ...]] = defaultdict(lambda: ("", ""))
        for row in self.rows:
            self.models[row["model"]] = tuple(week.evidence.model_name(row[side] or "") for side in SIDES)
        self.matchups: dict[tuple[str, str], Matchup] = defaultdict(lambda: Matchup([], []))
        for group in week.groups:
            a, b = self.models[group.key.model]
            if a and b and a != b:
                self.matchups[min(a, b), max(a, b)][a > b].append(group)
        # A few huge differences in length must not decide the slope, so they are squashed.
        spread = math.sqrt(sum(row["lead"] ** 2 for row in self.rows) / (len(self.rows) or 1)) or 1
        self.rows = [row | {"lead": math.tanh(row["lead"] / spread)} for row in self.rows]
        labelled = [row for row in self.rows if row["outcome"] is not None]
        leads, outcomes = (np.array([row[name] for row in labelled]) for name in ("lead", "outcome"))
        self.slope = length_slope(leads, outcomes, [row["model"] for row in labelled]) if labelled else None

    def win_rate(self, matchup: Matchup) -> tuple[RateDistribution | None, str | None]:
        return corrected_mean([*matchup.straight, *map(_turned, matchup.turned)])

    def spans_equal_length(self, matchup: Matchup) -> bool:
        """Where one model's answer is always the longer, nothing shows what people prefer at equal length."""
        ways = {group.key.model: 1 for group in matchup.straight} | {group.key.model: -1 for group in matchup.turned}
        leads = [
            row["lead"] * ways[row["model"]] for row in self.rows if row["model"] in ways and row["outcome"] is not None
        ]
        return min(sum(lead >= 0 for lead in leads), sum(lead <= 0 for lead in leads)) >= LEAST_ON_EACH_SIDE

    def mean_lead(self, matchup: Matchup) -> float:
        def lead(group: TrafficGroup) -> float:
            return float(
                np.mean(
                    [row["lead"] for row in self.rows if row["model"] == group.key.model and row["is_sampled"]] or 0
                )
            )

        leads = [*map(lead, matchup.straight), *(-lead(group) for group in matchup.turned)]
        return float(np.average(leads, weights=[group.n_traces for group in matchup.groups]))


def _turned(group: TrafficGroup) -> TrafficGroup:
    """The same pairs with B as A."""
    counts = [
        row
        | {"outcome_sum": row["n_labels"] - row["outcome_sum"]}
        | ({} if row["judged_as"] is None else {"judge_sum": row["n_sampled"] - row["judge_sum"]})
        for row in group.counts
    ]
    return TrafficGroup(group.week, group.key, group.tier, group.n_traces, counts)


def build_preferences(store: Store, settings: Settings) -> None:
    calibrations, pairs = Calibrations(store, settings), cache(Pairs)
    calibrations.build(WIN_RATES, lambda week: _win_rates(pairs(week)), kind="pairwise")
    calibrations.build(MODEL_RANKINGS, lambda week: _ranking(pairs(week)), kind="pairwise")
    calibrations.build(ROUTING_REGRET, lambda week: _regret(pairs(week)), kind="pairwise")


def _win_rates(pairs: Pairs) -> Iterator[Row]:
    confidence = pairs.week.evidence.settings.confidence
    everything = {("all", "all"): Matchup(pairs.week.groups, [])} if pairs.week.groups else {}
    for (model_a, model_b), matchup in (everything | pairs.matchups).items():
        distribution, reason = pairs.win_rate(matchup)
        row = {
            "model_a": model_a,
            "model_b": model_b,
            **counts_and_basis(pairs.week, matchup.groups, distribution, reason),
        }
        row["raw_win_rate"] = raw_mean([*matchup.straight, *map(_turned, matchup.turned)])
        if distribution:
            row |= interval(distribution.estimate(confidence), "win_rate")
        if distribution and pairs.slope and pairs.spans_equal_length(matchup):
            row |= bounds(
                (distribution - pairs.slope * pairs.mean_lead(matchup)).estimate(confidence), "length_controlled"
            )
        yield row


def _ranking(pairs: Pairs) -> Iterator[Row]:
    models, week = sorted({model for pair in pairs.matchups for model in pair}), pairs.week
    if len(models) < 3:
        return
    # Each pair of models needs only some labels here, as long as the week has enough in all.
    rates = {
        pair: (sum(group.n_traces for group in matchup.groups), distribution)
        for pair, matchup in pairs.matchups.items()
        if (distribution := corrected_mean([*matchup.straight, *map(_turned, matchup.turned)], whole=week.groups)[0])
    }
    settings = week.evidence.settings
    fitted = (
        bradley_terry(rates, generator(settings.seed, week.week, week.criterion), settings.confidence)
        if rates
        else None
    )
    for model in models:
        if fitted and model in fitted:
            strength, rank = fitted[model]
            ranks = {"rank": rank.value, "rank_low": math.floor(rank.low or 1), "rank_high": math.ceil(rank.high or 1)}
            yield {"model": model} | interval(strength, "strength") | ranks
        else:
            yield {"model": model, "reason": "the audited pairs do not link it to all the others"}


def _small_against_large(pairs: Pairs) -> list[TrafficGroup]:
    evidence = pairs.week.evidence
    costs: dict[str, list[float]] = defaultdict(list)
    for key, row in evidence.traffic[pairs.week.week].items():
        if key.paired and key.arm != "pair":
            costs[key.model] += [row["cost_usd"] / row["n_costed"]] if row["n_costed"] else []
    sizes = model_sizes(costs, evidence.settings)
    if len(set(sizes.values())) < 2:
        return []
    ends = [evidence.settings.tier_of(end(sizes, key=sizes.__getitem__)) for end in (min, max)]
    shadowed = [group for group in pairs.week.groups if group.key.paired]
    return [group for group in shadowed if [*map(evidence.settings.tier_of, pairs.models[group.key.model])] == ends]


def _regret_cells(groups: Sequence[TrafficGroup], category: str) -> Iterator[WeightedCell]:
    """A win for B counts as Pass here. Each tie adds ½ to the sum of outcomes and ¼ to their spread."""
    for group in groups:
        for row in (row for row in group.counts if category in ("all", row["category"])):
            losses = row["n_labels"] - row["outcome_sum"] - 2 * row["outcome_spread"]
            verdict = {"b": "pass", "a": "fail", "tie": "fail"}.get(row["verdict"]) or verdict_class(row)
            cell = Cell(verdict, row["n_sampled"], row["n_labels"], losses, row["n_unsure"])
            yield WeightedCell(cell, group.trace_weight, group.label_weights.get((row["stratum"], row["verdict"]), 0))


def _regret(pairs: Pairs) -> Iterator[Row]:
    groups = _small_against_large(pairs)
    categories = sorted({row["category"] for group in groups for row in group.counts if row["n_sampled"]} - {"all"})
    for category in ["all", *(categories if categories != ["none"] else ())] if categories else ():
        weighted_cells = list(_regret_cells(groups, category))
        sizes, n_labels = class_sizes(cells := pool(weighted_cells)), sum(each.cell.n for each in weighted_cells)
        regret = Estimate.undefined("these pairs are not audited yet")
        if n_labels and is_audited(groups):
            regret = audited(cells).estimate(pairs.week.evidence.settings.confidence)
        yield {
            "category": category,
            "n_judged": sum(each.cell.size for each in weighted_cells),
            "n_labels": n_labels,
            "raw_regret": sizes["pass"] / (sizes["pass"] + sizes["fail"]) if sizes["pass"] + sizes["fail"] else None,
            **interval(regret, "regret"),
            "reason": regret.reason,
        }
