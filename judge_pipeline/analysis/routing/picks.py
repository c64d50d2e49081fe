"""The quality, cost and latency of a policy, from the answers that it picks among those that were seen."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from judge_pipeline.analysis.routing.requests import Request, SeenAnswer, passed, weighted_cell
from judge_pipeline.stats.audited import audited
from judge_pipeline.stats.domains import labels_only, means_by_verdict, pool, sampling_noise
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
        return (
            1 / self.answer.propensity
            if self.answer and self.answer.key.arm == "random" and self.answer.propensity
            else 1
        )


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
    distribution, expected, whole = RateDistribution(), {}, traffic(picks)
    for model, own in by_model(picks).items():
        seen = [(pick, pick.answer) for pick in own if pick.answer]
        share = traffic([pick for pick, _ in seen] if is_paired or not seen else own) / whole
        if seen:
            cells = pool(
                weighted_cell(
                    each.verdict_class,
                    passed(each),
                    each.label is not None,
                    pick.request.weight * scale,
                    each.label_weight * scale,
                )
                for pick, each in seen
                for scale in [1 if is_paired else pick.stands_for]
            )
            rate = (labels_only if is_paired else audited)(cells, share * weight)
            expected[model] = (means_by_verdict(cells) if is_paired else {}, rate.value)
            distribution += rate * share
        distribution += RateDistribution.unknown(expected.get(model, ({}, 0.5))[1]) * (traffic(own) / whole - share)
    outcomes = [(pick, *expected.get(pick.model, ({}, 0.5))) for pick in picks]
    return distribution, [
        means.get(pick.answer.verdict_class, rate) if pick.answer else rate for pick, means, rate in outcomes
    ]


def quality(picks: Sequence[Pick], is_paired: bool, weight: float = 1) -> RateDistribution:
    distribution, outcomes = _mean(picks, is_paired, weight)
    return distribution + sampling_noise(outcomes, [pick.request.weight for pick in picks])


def difference(
    baseline: Sequence[Pick], candidate: Sequence[Pick], differs: Sequence[bool], is_paired: bool, weight: float = 1
) -> RateDistribution:
    """Candidate minus baseline, request by request. Those that do not differ add exactly nothing."""
    sides = [[pick for pick, counts in zip(side, differs, strict=True) if counts] for side in (baseline, candidate)]
    if not sides[0]:
        return RateDistribution()
    (before, outcomes_before), (after, outcomes_after) = (_mean(side, is_paired, weight) for side in sides)
    gaps = np.zeros(len(differs))
    gaps[np.array(differs)] = np.subtract(outcomes_after, outcomes_before)
    noise = sampling_noise(gaps.tolist(), [pick.request.weight for pick in baseline])
    return (after - before) * (traffic(sides[0]) / traffic(baseline)) + noise


def n_labels(picks: Sequence[Pick]) -> int:
    return len({pick.answer.trace_id for pick in picks if pick.answer and passed(pick.answer) is not None})


def cost_and_latency(picks: Sequence[Pick]) -> Row:
    """Unknown if any model that is picked has no figure at all."""
    row: Row = {}
    for column, name in (("cost_per_1k_usd", "cost_usd"), ("latency_p95_ms", "latency_ms")):
        values, weights = [], []
        for own in by_model(picks).values():
            known = [
                (value, pick.request.weight * pick.stands_for)
                for pick in own
                if (value := getattr(pick.answer, name, None)) is not None
            ]
            values += [value for value, _ in known] or [np.nan]
            scale = traffic(own) / (sum(weight for _, weight in known) or 1)
            weights += [weight * scale for _, weight in known] or [1]
        if np.isnan(values).any():
            row[column] = None
        elif name == "cost_usd":
            row[column] = 1000 * float(np.average(values, weights=weights))
        else:
            row[column] = float(np.quantile(values, 0.95, weights=weights, method="inverted_cdf"))
    return row
