"""The quality, cost and latency of a policy, from the answers that it picks among those that were seen."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from judge_pipeline.analysis.routing.requests import Request, SeenAnswer, weighted_cell
from judge_pipeline.stats.corrected_mean import TrafficPart, corrected_mean
from judge_pipeline.stats.domains import WeightedCell, means_by_verdict, pool, sampling_noise
from judge_pipeline.stats.rate_distribution import RateDistribution
from judge_pipeline.warehouse.store import Row


class Pick(NamedTuple):
    """The model that a policy picks for a request, and that model's answer if it was seen."""

    request: Request
    model: str
    answer: SeenAnswer | None

    @property
    def stands_for(self) -> float:
        """How many requests like it the answer speaks for: more than one where the model was drawn by lot."""
        if self.answer and self.answer.key.arm == "random" and self.answer.propensity:
            return 1 / self.answer.propensity
        return 1


def by_model(picks: Sequence[Pick]) -> dict[str, list[Pick]]:
    piles = defaultdict(list)
    for pick in picks:
        piles[pick.model].append(pick)
    return dict(sorted(piles.items()))


def traffic(picks: Sequence[Pick]) -> float:
    return sum(pick.request.weight for pick in picks)


def _mean(picks: Sequence[Pick], is_paired: bool, weight: float) -> tuple[RateDistribution, list[float]]:
    """The rate apart from which requests were sampled, and each request's expected outcome.

    With shadow answers that outcome follows the verdict. In a random slice most picks were not seen, so it is the
    model's rate, which then carries the noise in its own verdicts.
    """
    mean = RateDistribution()
    by_verdict: dict[str, dict[str, float]] = defaultdict(dict)
    overall = {}
    whole = traffic(picks)
    for model, own in by_model(picks).items():
        cells = pool(_weighted_cell(pick, pick.answer, is_paired) for pick in own if pick.answer)
        if not cells:
            parts = [TrafficPart.unknown(traffic(own))]
        elif is_paired:
            seen = traffic([pick for pick in own if pick.answer])
            parts = [TrafficPart(seen, cells), TrafficPart.unknown(traffic(own) - seen)]
            by_verdict[model] = means_by_verdict(cells)
        else:
            # In a random slice, the answers that were seen stand for all the picks.
            parts = [TrafficPart(traffic(own), cells)]
        share = traffic(own) / whole
        rate = corrected_mean(parts, share * weight, sampling_noise=not is_paired)
        mean += rate * share
        overall[model] = rate.value
    outcomes = []
    for pick in picks:
        verdict = pick.answer.verdict_class if pick.answer else ""
        outcomes.append(by_verdict[pick.model].get(verdict, overall[pick.model]))
    return mean, outcomes


def _weighted_cell(pick: Pick, answer: SeenAnswer, is_paired: bool) -> WeightedCell:
    scale = 1 if is_paired else pick.stands_for
    is_labelled = answer.label is not None
    weight = pick.request.weight * scale
    label_weight = answer.label_weight * scale
    return weighted_cell(answer.verdict_class, answer.gold, is_labelled, weight, label_weight, answer.gold_shift)


def quality(picks: Sequence[Pick], is_paired: bool, weight: float = 1) -> RateDistribution:
    distribution, outcomes = _mean(picks, is_paired, weight)
    return distribution + sampling_noise(outcomes, [pick.request.weight for pick in picks])


def difference(
    baseline: Sequence[Pick], candidate: Sequence[Pick], differs: Sequence[bool], is_paired: bool, weight: float = 1
) -> RateDistribution:
    """Candidate minus baseline, request by request. Those that do not differ add exactly nothing."""
    if not any(differs):
        return RateDistribution()
    differing = list(compress(baseline, differs))
    before, outcomes_before = _mean(differing, is_paired, weight)
    after, outcomes_after = _mean(list(compress(candidate, differs)), is_paired, weight)
    gaps = np.zeros(len(differs))
    gaps[np.array(differs)] = np.subtract(outcomes_after, outcomes_before)
    noise = sampling_noise(gaps.tolist(), [pick.request.weight for pick in baseline])
    return (after - before) * (traffic(differing) / traffic(baseline)) + noise


def n_labels(picks: Sequence[Pick]) -> int:
    return len({pick.answer.trace_id for pick in picks if pick.answer and pick.answer.gold is not None})


def cost_and_latency(picks: Sequence[Pick]) -> Row:
    """Unknown if any model that is picked has no figure at all."""
    costs, cost_weights = _weighted_values(picks, lambda answer: answer.cost_usd)
    latencies, latency_weights = _weighted_values(picks, lambda answer: answer.latency_ms)
    row: Row = {"cost_per_1k_usd": None, "latency_p95_ms": None}
    if costs:
        row["cost_per_1k_usd"] = 1000 * float(np.average(costs, weights=cost_weights))
    if latencies:
        row["latency_p95_ms"] = float(np.quantile(latencies, 0.95, weights=latency_weights, method="inverted_cdf"))
    return row


def _weighted_values(
    picks: Sequence[Pick], value_of: Callable[[SeenAnswer], float | None]
) -> tuple[list[float], list[float]]:
    """Return the known values, weighted to stand for all of their model's picks; or none, if a model has none."""
    values: list[float] = []
    weights: list[float] = []
    for own in by_model(picks).values():
        own_weights = []
        for pick in own:
            value = value_of(pick.answer) if pick.answer else None
            if value is not None:
                values.append(value)
                own_weights.append(pick.request.weight * pick.stands_for)
        if not own_weights:
            return [], []
        scale = traffic(own) / sum(own_weights)
        weights += [weight * scale for weight in own_weights]
    return values, weights
