"""Our estimate beside the usual ones, and pass@k."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import astuple

from judge_pipeline.analysis.calibration import CalibratedWeek, Calibrations
from judge_pipeline.analysis.groups import TrafficGroup, slices, total
from judge_pipeline.analysis.rates.pass_rates import raw_rates
from judge_pipeline.analysis.refresh import generator, interval
from judge_pipeline.analysis.routing.comparisons import comparisons_of, designed
from judge_pipeline.analysis.routing.findings import sides_of
from judge_pipeline.analysis.routing.served import ServedDesign
from judge_pipeline.config.settings import Settings
from judge_pipeline.schema.slices import ESTIMATOR_COMPARISON, PASS_AT_K
from judge_pipeline.stats.accuracy import LabelledSet
from judge_pipeline.stats.domains import pool
from judge_pipeline.stats.estimate import Estimate
from judge_pipeline.stats.textbook import Confusion, newcombe, pass_at_k, textbook_bootstrap, wilson
from judge_pipeline.stats.weighted import weighted_mean
from judge_pipeline.warehouse.store import Row, Store
from judge_pipeline.warehouse.views import WAITING

Side = Sequence[TrafficGroup]
MOST_TRIES = 20
SEVERAL_ANSWERS = """
SELECT model, count(*) FILTER (verdict <> 'unscored') AS n, count(*) FILTER (verdict = 'pass') AS correct,
    any_value(n_traces / n_sampled) AS weight
FROM judged_sample JOIN traffic_batches USING (week, batch, model, policy, arm, paired)
WHERE week = $week AND criterion = $criterion AND is_fair
GROUP BY batch, model, policy, arm, paired, request_id HAVING count(*) > 1 ORDER BY ALL
"""


def build_estimator_comparison(store: Store, settings: Settings) -> None:
    calibrations = Calibrations(store, settings)
    comparisons = comparisons_of(calibrations.evidence)[0]
    served = ServedDesign()

    def rows(week: CalibratedWeek) -> Iterator[Row]:
        figures: list[tuple[str, str, Sequence[Side], Estimate]] = [
            (level, name, [groups], week.rate(groups).estimate(settings.confidence))
            for level, name, groups in slices(week.groups)
        ]
        for each in (designed(week, listed) for listed in comparisons):
            if each.design != "shadow" and all(sides := sides_of(week, each)):
                ours = served.findings([week], each).one_look(settings.confidence)
                figures.append(("comparison", f"{each.candidate} - {each.baseline}", sides[::-1], ours))
        for level, name, own_sides, ours in figures:
            for estimator, estimate in (_usual_estimates(week, own_sides) | {"ours": ours}).items():
                about = {"level": level, "name": name, "estimator": estimator, "reason": estimate.reason}
                yield about | interval(estimate, "value")

    calibrations.build(ESTIMATOR_COMPARISON, rows, comparisons)
    calibrations.build(PASS_AT_K, _pass_at_k_rows)


def _usual_estimates(week: CalibratedWeek, sides: Sequence[Side]) -> dict[str, Estimate]:
    """Of one side's rate, or of the first side's minus the second's."""
    settings = week.evidence.settings
    # Late traces that wait for a draw have no sample, and the usual estimators would not know of them.
    sides = [[group for group in side if group.key.batch != WAITING] or side for side in sides]
    terms = [
        (sign * group.n_traces / sum(each.n_traces for each in side), raw_rates([group])["raw_rate"], group.key.model)
        for sign, side in zip((1, -1), sides, strict=False)
        for group in side
    ]
    textbook = Estimate.undefined("a group has no scored verdicts")
    if all(raw is not None for _, raw, _ in terms):
        rng = generator(settings.seed, week.week, week.criterion, terms)
        textbook = textbook_bootstrap(
            terms, {model: _confusion(week, model) for *_, model in terms}, rng, settings.confidence
        )
    simple = {
        name: [each(side, settings.confidence) for side in sides]
        for name, each in (("raw", _raw), ("human_only", _human_only))
    }
    return {name: newcombe(*own) if own[1:] else own[0] for name, own in simple.items()} | {
        "textbook_bootstrap": textbook,
    }


def _raw(side: Side, confidence: float) -> Estimate:
    rate, n = raw_rates(side)["raw_rate"], total(side, "n_sampled") - total(side, "n_sampled", "unscored")
    return Estimate.undefined("no scored verdicts") if rate is None else wilson(rate, n, confidence)


def _human_only(side: Side, confidence: float) -> Estimate:
    """Labels are weighted to undo their draw, and then treated as if there were no judge."""
    cells = pool(
        each._replace(cell=each.cell._replace(verdict="")) for group in side for each in group.weighted_cells()
    )
    if not cells or not all(group.has_labels for group in side):
        return Estimate.undefined("some of the traffic has no labels")
    return wilson(cells[0].total / cells[0].n, cells[0].n, confidence)


def _confusion(week: CalibratedWeek, model: str) -> Confusion:
    """The model's labels of this week, whatever their policy; else its imported test set."""
    counts: dict[tuple[bool, bool, float], int] = defaultdict(int)
    for cell, _, weight in (
        each for group in week.groups if group.key.model == model for each in group.weighted_cells()
    ):
        if cell.n and weight and cell.verdict in ("pass", "fail"):
            counts[True, cell.verdict == "pass", weight] += round(cell.total)
            counts[False, cell.verdict == "pass", weight] += round(cell.n - cell.total)
    if not counts and isinstance(test_set := week.carry(model).calibration, LabelledSet):
        corners = (True, True, 1.0), (True, False, 1.0), (False, False, 1.0), (False, True, 1.0)
        counts = dict(zip(corners, astuple(test_set), strict=True))
    return [(*key, n) for key, n in counts.items() if n]


def _pass_at_k_rows(week: CalibratedWeek) -> Iterator[Row]:
    if all(row["n_requests"] == row["n_sampled"] for group in week.groups for row in group.counts):
        return
    settings = week.evidence.settings
    requests = week.evidence.store.rows(SEVERAL_ANSWERS, week=week.week, criterion=week.criterion)
    requests = [row | {"model": week.evidence.model_name(row["model"])} for row in requests]
    for model in sorted({row["model"] for row in requests}):
        for k in range(1, MOST_TRIES + 1):
            own = [
                (pass_at_k(row["n"], row["correct"], k), row["weight"])
                for row in requests
                if row["model"] == model and row["n"] >= k
            ]
            if own:
                estimate = weighted_mean(
                    own, (0, 1), generator(settings.seed, week.week, model, k), settings.confidence
                )
                yield {"model": model, "k": k, "n_requests": len(own)} | interval(estimate, "raw_pass_at_k")
