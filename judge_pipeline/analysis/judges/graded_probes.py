"""Probes of score and pairwise judges: do they order things as people do, and what sways them?"""

from collections.abc import Iterator, Sequence
from statistics import median

import numpy as np

from judge_pipeline.analysis.refresh import probe
from judge_pipeline.config.families import family
from judge_pipeline.config.rubrics import Rubric
from judge_pipeline.stats.estimate import Estimate, proportion
from judge_pipeline.stats.ranking import spearman
from judge_pipeline.stats.weighted import mean_draws, weighted_mean
from judge_pipeline.warehouse.store import Row, Store

LEAST_CORRELATION = {"score": 0.5, "pairwise": 0.7}
LEAST_CONSISTENCY = 0.8

# All gold of the last four labelled weeks, but for the judge's own examples.
GOLD_AND_JUDGED = """
SELECT g.score AS gold, v.verdict, v.score, length, length_b, model_a, model_b, j.name AS judge
FROM gold_labels g JOIN trace_measures USING (week, trace_id) JOIN verdicts v USING (week, trace_id, criterion)
JOIN judge_versions j USING (criterion, judge_version)
WHERE criterion = $criterion AND g.rubric_version = $rubric_version AND judge_version = $judge_version AND week <= $week
    AND "order" IS NULL AND g.score IS NOT NULL AND verdict <> 'unscored' AND NOT list_contains(example_ids, trace_id)
QUALIFY dense_rank() OVER (ORDER BY week DESC) <= 4 ORDER BY trace_id
"""
BOTH_ORDERS = """
SELECT min(verdict) FILTER ("order" = 'ab') AS ab, min(verdict) FILTER ("order" = 'ba') AS ba
FROM verdicts WHERE week = $week AND criterion = $criterion AND judge_version = $judge_version AND "order" IS NOT NULL
GROUP BY trace_id HAVING count(*) = 2 ORDER BY trace_id
"""


def graded_probes(
    store: Store, versions: Row, rubric: Rubric, rng: np.random.Generator, confidence: float
) -> Iterator[Row]:
    items = store.rows(GOLD_AND_JUDGED, **versions)
    for item in items:
        item["judged"] = item["score"] if rubric.kind == "score" else rubric.score_of(item["verdict"])
    if items:
        rho, least = (
            spearman([item["judged"] for item in items], [item["gold"] for item in items], rng, confidence),
            LEAST_CORRELATION[rubric.kind],
        )
        reason = f"the judge's rank correlation with people is {rho.value or 0:.2f}, where {least} is asked for"
        yield probe("rank_correlation", rho, len(items), rho.value is not None and rho.value < least, reason)
    if rubric.kind == "score":
        yield from _score_biases(items, rubric, rng, confidence) if items else ()
    else:
        where = {name: versions[name] for name in ("week", "criterion", "judge_version")}
        yield from _position_bias(store.rows(BOTH_ORDERS, **where), rng, confidence)
        yield from _preference_biases(items, rng, confidence)


def middle_length(items: Sequence[Row]) -> float:
    """The longer half lies above it, also where over half of the answers share the greatest length."""
    lengths = [item["length"] for item in items]
    return float(min(median(lengths), max(lengths) - 1))


def _score_biases(items: Sequence[Row], rubric: Rubric, rng: np.random.Generator, confidence: float) -> Iterator[Row]:
    reach, middle = rubric.scale[1] - rubric.scale[0], middle_length(items)
    offsets = [(round(item["judged"] - item["gold"], 2), 1.0) for item in items]
    offset = Estimate.from_draws(*mean_draws(offsets, (-1, 1), rng), confidence, (-reach, reach))
    yield probe("mean_offset", offset, len(items), False, f"the judge scores {offset.value:+.2f} against people")
    halves = [
        [each for each, item in zip(offsets, items, strict=True) if (item["length"] > middle) == side]
        for side in (True, False)
    ]
    if all(halves):
        (long, long_draws), (short, short_draws) = (mean_draws(half, (-1, 1), rng) for half in halves)
        gap = Estimate.from_draws(long - short, long_draws - short_draws, confidence, (-2 * reach, 2 * reach))
        reason = (
            f"against people, the judge scores answers over {middle:.0f} characters {gap.value:+.2f} more than the rest"
        )
        yield probe("length_bias", gap, len(items), (gap.low or 0) > 0, reason)


def _position_bias(pairs: Sequence[Row], rng: np.random.Generator, confidence: float) -> Iterator[Row]:
    if not pairs:
        return
    same = proportion(sum(pair["ab"] == pair["ba"] for pair in pairs), len(pairs), confidence)
    reason = f"the judge keeps its verdict on {same.value:.0%} of pairs when their order is swapped"
    yield probe("order_consistency", same, len(pairs), (same.value or 0) < LEAST_CONSISTENCY, reason)
    # A pair's two verdicts are one piece of evidence.
    firsts = [[pair[order] == order[0] for order in ("ab", "ba") if pair[order] in ("a", "b")] for pair in pairs]
    wins = weighted_mean([(sum(each) / len(each), len(each)) for each in firsts if each], (0, 1), rng, confidence)
    is_biased = wins.value is not None and not wins.holds(0.5) and abs(wins.value - 0.5) > 0.05
    yield probe(
        "first_position_wins",
        wins,
        sum(map(bool, firsts)),
        is_biased,
        f"the answer shown first wins {wins.value or 0:.0%} of the time",
    )


def _preference_biases(items: Sequence[Row], rng: np.random.Generator, confidence: float) -> Iterator[Row]:
    """How much more often than people the judge prefers the longer answer, or that of its own family."""

    def is_kin(item: Row, side: str) -> bool:
        return family(item[side] or "") in set(map(family, item["judge"].split(", "))) - {None}

    favoured = {
        ("length_bias", "the longer answer"): [np.sign(item["length"] - (item["length_b"] or 0)) for item in items],
        ("self_preference", "its own family's answer"): [
            is_kin(item, "model_a") - is_kin(item, "model_b") for item in items
        ],
    }
    for (name, which), signs in favoured.items():
        excess = [
            (float(sign * (item["judged"] - item["gold"])), 1.0)
            for item, sign in zip(items, signs, strict=True)
            if sign
        ]
        if excess:
            bias = weighted_mean(excess, (-1, 1), rng, confidence)
            reason = f"the judge prefers {which} {100 * (bias.value or 0):+.0f} points more often than people do"
            yield probe(name, bias, len(excess), (bias.low or 0) > 0, reason)
