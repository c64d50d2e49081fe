"""Our estimate beside the usual ones, and pass@k."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial

from judge_pipeline.analysis.calibration import RATES, CalibratedWeek, Calibrations
from judge_pipeline.analysis.evidence import COST_AND_LATENCY
from judge_pipeline.analysis.groups import TrafficGroup, total, traffic_of
from judge_pipeline.analysis.rates.pass_rates import raw_rates
from judge_pipeline.analysis.result_rows import generator, interval
from judge_pipeline.analysis.routing.choosing import comparisons_of, designed
from judge_pipeline.analysis.routing.findings import sides_of
from judge_pipeline.analysis.routing.paired import PairedDesign
from judge_pipeline.analysis.routing.served import ServedDesign
from judge_pipeline.analysis.slicing import slices
from judge_pipeline.schema.slices import ESTIMATOR_COMPARISON, PASS_AT_K
from judge_pipeline.stats.accuracy import LabelledSet
from judge_pipeline.stats.cells import pooled_labels
from judge_pipeline.stats.estimate import Estimate
from judge_pipeline.stats.textbook import (
    Confusion,
    Resampled,
    newcombe,
    pass_at_k,
    resampled_rates,
    textbook_bootstrap,
    wilson,
)
from judge_pipeline.stats.weighted import weighted_mean
from judge_pipeline.warehouse.store import Row
from judge_pipeline.warehouse.views import WAITING
from judge_pipeline.warehouse.writers import Writer

WRITER = Writer(
    writes=(ESTIMATOR_COMPARISON, PASS_AT_K),
    reads=(*RATES, *COST_AND_LATENCY, "observations", "chosen_comparisons"),
)

Groups = Sequence[TrafficGroup]
RatesOf = Callable[[str], Resampled | None]
MOST_TRIES = 20
SEVERAL_ANSWERS = """
SELECT o.model, count(*) FILTER (verdict <> 'unscored') AS n_scored, count(*) FILTER (verdict = 'pass') AS n_passed,
    any_value(n_traces / n_sampled) AS weight
FROM observations o JOIN (SELECT * RENAME (model AS logged_model) FROM counted_traffic)
    USING (week, batch, logged_model, policy, arm, paired)
WHERE week = $week AND criterion = $criterion AND is_fair
GROUP BY batch, logged_model, o.model, policy, arm, paired, request_id HAVING count(*) > 1
ORDER BY logged_model, n_scored, n_passed, weight
"""


def build_estimator_comparison(calibrations: Calibrations) -> None:
    settings = calibrations.settings
    comparisons = comparisons_of(calibrations.evidence)
    served = ServedDesign()
    paired = PairedDesign()

    def rows(week: CalibratedWeek) -> Iterator[Row]:
        rows_of = partial(_rows_of, week, cache(partial(_resampled, week)))
        for level, name, groups in slices(week.groups):
            yield from rows_of(level, name, [groups], week.rate(groups).estimate(settings.confidence))
        for listed in comparisons:
            comparison = designed(week, listed, paired)
            baseline, candidate = sides_of(week, comparison)
            if comparison.design not in ("shadow", "paired") and baseline and candidate:
                ours = served.findings([week], comparison).one_look(settings.confidence)
                name = f"{comparison.candidate} - {comparison.baseline}"
                yield from rows_of("comparison", name, [candidate, baseline], ours)

    calibrations.build(WRITER, ESTIMATOR_COMPARISON, rows)
    calibrations.build(WRITER, PASS_AT_K, _pass_at_k_rows)


def _rows_of(
    week: CalibratedWeek, rates_of: RatesOf, level: str, name: str, sides: Sequence[Groups], ours: Estimate
) -> Iterator[Row]:
    """Yield each estimate of one side's rate, or of the first side's minus the second's."""
    confidence = week.evidence.settings.confidence
    # Late traces that wait for a draw have no sample, and the usual estimators would not know of them.
    sides = [[group for group in side if group.key.batch != WAITING] or side for side in sides]
    estimates = {
        "raw": _one_or_difference([_raw(side, confidence) for side in sides]),
        "human_only": _one_or_difference([_human_only(side, confidence) for side in sides]),
        "textbook_bootstrap": _textbook(rates_of, sides, confidence),
        "ours": ours,
    }
    for estimator, estimate in estimates.items():
        yield {
            "level": level,
            "name": name,
            "estimator": estimator,
            **interval(estimate, "value"),
            "reason": estimate.reason,
        }


def _one_or_difference(estimates: Sequence[Estimate]) -> Estimate:
    return estimates[0] if len(estimates) == 1 else newcombe(*estimates)


def _textbook(rates_of: RatesOf, sides: Sequence[Groups], confidence: float) -> Estimate:
    terms = []
    for sign, side in zip((1, -1), sides, strict=False):
        whole = traffic_of(side)
        for group in side:
            raw_rate = raw_rates([group])["raw_rate"]
            if raw_rate is None:
                return Estimate.undefined("a group has no scored verdicts")
            terms.append((sign * group.n_traces / whole, raw_rate, group.key.model))
    return textbook_bootstrap(terms, {model: rates_of(model) for _, _, model in terms}, confidence)


def _resampled(week: CalibratedWeek, model: str) -> Resampled | None:
    """One set of resamples serves all the figures that the model is a part of."""
    return resampled_rates(_confusion(week, model), week.generator(("textbook", model)))


def _raw(side: Groups, confidence: float) -> Estimate:
    rate, n = raw_rates(side)["raw_rate"], total(side, "n_sampled") - total(side, "n_sampled", "unscored")
    return Estimate.undefined("no scored verdicts") if rate is None else wilson(rate, n, confidence)


def _human_only(side: Groups, confidence: float) -> Estimate:
    """Labels are weighted to undo their draw, and then treated as if there were no judge."""
    if not all(group.has_labels for group in side):
        return Estimate.undefined("some of the traffic has no labels")
    cells = [each for group in side for each in group.as_labelled.weighted_cells() if each.cell.asked]
    labels = pooled_labels("", 1, [(each.cell, each.label_weight) for each in cells])
    return wilson(labels.total / labels.n, labels.n, confidence)


def _confusion(week: CalibratedWeek, model: str) -> Confusion:
    """The model's labels of this week, whatever their policy; else its imported test set."""
    counts: dict[tuple[bool, bool, float], int] = defaultdict(int)
    groups = [group.as_labelled for group in week.groups if group.key.model == model and group.has_labels]
    for group in groups:
        for cell, _, weight in group.weighted_cells():
            if cell.n and weight and cell.verdict in ("pass", "fail"):
                counts[True, cell.verdict == "pass", weight] += round(cell.total)
                counts[False, cell.verdict == "pass", weight] += round(cell.n - cell.total)
    if not counts:
        test_set = week.carry(model).calibration
        if isinstance(test_set, LabelledSet):
            counts[True, True, 1.0] = test_set.true_passes
            counts[True, False, 1.0] = test_set.false_fails
            counts[False, False, 1.0] = test_set.true_fails
            counts[False, True, 1.0] = test_set.false_passes
    return [(*key, n) for key, n in counts.items() if n]


def _pass_at_k_rows(week: CalibratedWeek) -> Iterator[Row]:
    if all(row.n_requests == row.n_sampled for group in week.groups for row in group.counts):
        return
    settings = week.evidence.settings
    requests = week.evidence.store.rows(SEVERAL_ANSWERS, week=week.week, criterion=week.criterion)
    for model in sorted({row["model"] for row in requests}):
        for k in range(1, MOST_TRIES + 1):
            chances = [
                (pass_at_k(row["n_scored"], row["n_passed"], k), row["weight"])
                for row in requests
                if row["model"] == model and row["n_scored"] >= k
            ]
            if chances:
                rng = generator(settings.seed, week.week, model, k)
                estimate = weighted_mean(chances, (0, 1), rng, settings.confidence)
                yield {"model": model, "k": k, "n_requests": len(chances), **interval(estimate, "raw_pass_at_k")}
