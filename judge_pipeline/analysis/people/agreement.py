"""Do the annotators agree? For each criterion: overall, by category, and for each pair."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from itertools import combinations, compress
from typing import NamedTuple

import numpy as np

from judge_pipeline.analysis.rates.categories import with_all
from judge_pipeline.analysis.refresh import refresh, week_digests
from judge_pipeline.analysis.result_rows import bounds, generator, interval
from judge_pipeline.config.rubrics import Rubric
from judge_pipeline.config.settings import Settings
from judge_pipeline.schema.people import ANNOTATOR_AGREEMENT
from judge_pipeline.stats.agreement import MISSING, Codes, agreements, comparable
from judge_pipeline.stats.estimate import Floats
from judge_pipeline.warehouse.rubrics import stored_rubrics
from judge_pipeline.warehouse.store import Row, Store
from judge_pipeline.warehouse.writers import Writer

WRITER = Writer(
    writes=(ANNOTATOR_AGREEMENT,), reads=("human_labels", "traces", "rubric_versions", "shared_set", "audit_sample")
)

# Only an item of a shared set is known to stand for so much traffic. Shadow answers stand for none.
FIRST_BLIND_LABELS = """
SELECT criterion, rubric_version, trace_id, category, annotator, arg_min(first_label, first_sequence) AS label,
    IF(arm = 'shadow', 0, traffic / shared_set.chance) AS weight
FROM human_labels h JOIN traces USING (trace_id)
LEFT JOIN shared_set USING (trace_id) LEFT JOIN audit_sample USING (trace_id)
WHERE h.week = $week AND role = 'annotator' AND kind NOT IN ('anchor', 'second_look') AND NOT skipped
GROUP BY ALL ORDER BY ALL
"""


class Ratings(NamedTuple):
    """A table of items × raters, and the traffic that each item stands for."""

    codes: Codes
    weights: Floats

    def shared(self) -> "Ratings":
        """Keep the items that at least two raters labelled."""
        is_shared = (self.codes != MISSING).sum(axis=1) >= 2
        return Ratings(self.codes[is_shared], self.weights[is_shared])


# By category and raters.
Tables = dict[tuple[str, str], Ratings]


def build_agreement(store: Store, settings: Settings) -> None:
    rubrics = stored_rubrics(store)

    def rows(week: date) -> Iterator[Row]:
        by_rubric = defaultdict(list)
        for row in store.rows(FIRST_BLIND_LABELS, week=week):
            by_rubric[row["criterion"], row["rubric_version"]].append(row)
        for (criterion, version), labels in by_rubric.items():
            rubric = rubrics[criterion, version]
            for tables in _tables(labels, rubric.labels):
                rng = generator(settings.seed, week, criterion, list(tables))
                for row in _statistics(tables, rubric, rng, settings.confidence):
                    yield {"criterion": criterion, "rubric_version": version, **row}

    # A sheet may hold a trace of an earlier week, whose category counts too.
    refresh(store, ANNOTATOR_AGREEMENT, week_digests(store, settings, WRITER), rows)


def _statistics(tables: Tables, rubric: Rubric, rng: np.random.Generator, confidence: float) -> Iterator[Row]:
    method = len(rubric.labels), rng, confidence, rubric.grading.agreement_metric
    on_the_items = agreements([(codes, None) for codes, _ in tables.values()], *method)
    on_traffic = agreements([(codes[weights > 0], weights[weights > 0]) for codes, weights in tables.values()], *method)
    for place, ((category, raters), ratings) in enumerate(tables.items()):
        n_items, n_raters = ratings.codes.shape
        for statistic, estimate in on_the_items[place].items():
            yield {
                "category": category,
                "raters": raters,
                "statistic": statistic,
                "n_items": n_items,
                **interval(estimate, "value"),
                **bounds(on_traffic[place][statistic], "traffic_value"),
                "reason": "there is one annotator, whose labels are gold" if n_raters == 1 else estimate.reason,
            }


def _tables(labels: Sequence[Row], levels: Sequence[str]) -> Iterator[Tables]:
    """Yield the ratings of all raters, overall and in each category, and then those of all their pairs together."""
    people = sorted({row["annotator"] for row in labels})
    traces = {row["trace_id"]: row for row in labels}
    places = {trace_id: index for index, trace_id in enumerate(traces)}
    codes = np.full((len(traces), len(people)), MISSING)
    for row in labels:
        if row["label"] in levels:
            codes[places[row["trace_id"]], people.index(row["annotator"])] = levels.index(row["label"])
    # Someone who shares no item is no rater here, and must not keep two others from their Cohen's kappa.
    sharing = (comparable(codes) != MISSING).any(axis=0)
    if sharing.any():
        codes, people = codes[:, sharing], list(compress(people, sharing))
    weights = np.array([row["weight"] or 0.0 for row in traces.values()])
    yield {("all", "all"): Ratings(codes, weights).shared()}
    categories = np.array([row["category"] for row in traces.values()])
    for name in with_all(categories.tolist())[1:]:
        ratings = Ratings(codes[categories == name], weights[categories == name]).shared()
        if len(ratings.codes):
            yield {(name, "all"): ratings}
    pairs = {}
    for one, other in combinations(range(len(people)), 2):
        ratings = Ratings(codes[:, [one, other]], weights).shared()
        if len(ratings.codes):
            pairs["all", f"{people[one]} & {people[other]}"] = ratings
    if pairs:
        yield pairs
