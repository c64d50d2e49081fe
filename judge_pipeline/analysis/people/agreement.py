"""Do the annotators agree? For each criterion: overall, by category, and for each pair."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from itertools import combinations, compress

import numpy as np

from judge_pipeline.analysis.rates.categories import with_all
from judge_pipeline.analysis.refresh import refresh, week_digests
from judge_pipeline.analysis.result_rows import generator, interval
from judge_pipeline.config.rubrics import Rubric
from judge_pipeline.config.settings import Settings
from judge_pipeline.schema.people import ANNOTATOR_AGREEMENT
from judge_pipeline.stats.agreement import MISSING, Codes, agreement, comparable
from judge_pipeline.warehouse.rubrics import stored_rubrics
from judge_pipeline.warehouse.store import Row, Store
from judge_pipeline.warehouse.writers import Writer

WRITER = Writer(writes=(ANNOTATOR_AGREEMENT,), reads=("human_labels", "traces", "rubric_versions"))

FIRST_BLIND_LABELS = """
SELECT criterion, rubric_version, trace_id, category, annotator, arg_min(first_label, first_sequence) AS label
FROM human_labels h JOIN traces USING (trace_id)
WHERE h.week = $week AND role = 'annotator' AND kind <> 'anchor' AND NOT skipped
GROUP BY ALL ORDER BY ALL
"""


def build_agreement(store: Store, settings: Settings) -> None:
    rubrics = stored_rubrics(store)

    def rows(week: date) -> Iterator[Row]:
        by_rubric = defaultdict(list)
        for row in store.rows(FIRST_BLIND_LABELS, week=week):
            by_rubric[row["criterion"], row["rubric_version"]].append(row)
        for (criterion, version), labels in by_rubric.items():
            rubric = rubrics[criterion, version]
            for category, raters, ratings in _tables(labels, rubric.labels):
                rng = generator(settings.seed, week, criterion, category, raters)
                key = {"criterion": criterion, "rubric_version": version, "category": category, "raters": raters}
                for row in _statistics(ratings, rubric, rng, settings.confidence):
                    yield key | row

    # A sheet may hold a trace of an earlier week, whose category counts too.
    refresh(store, ANNOTATOR_AGREEMENT, week_digests(store, settings, WRITER), rows)


def _statistics(ratings: Codes, rubric: Rubric, rng: np.random.Generator, confidence: float) -> Iterator[Row]:
    metric = rubric.grading.agreement_metric
    n_items, n_raters = ratings.shape
    for statistic, estimate in agreement(ratings, len(rubric.labels), rng, confidence, metric).items():
        reason = "there is one annotator, whose labels are gold" if n_raters == 1 else estimate.reason
        yield {"statistic": statistic, "n_items": n_items, **interval(estimate, "value"), "reason": reason}


def _tables(labels: Sequence[Row], levels: Sequence[str]) -> Iterator[tuple[str, str, Codes]]:
    """Each category and set of raters, with its table of items × raters."""
    people = sorted({row["annotator"] for row in labels})
    categories = {row["trace_id"]: row["category"] for row in labels}
    items = {trace_id: index for index, trace_id in enumerate(categories)}
    ratings = np.full((len(items), len(people)), MISSING)
    for row in labels:
        if row["label"] in levels:
            ratings[items[row["trace_id"]], people.index(row["annotator"])] = levels.index(row["label"])
    # Someone who shares no item is no rater here, and must not keep two others from their Cohen's kappa.
    sharing = (comparable(ratings) != MISSING).any(axis=0)
    if sharing.any():
        ratings, people = ratings[:, sharing], list(compress(people, sharing))
    yield "all", "all", comparable(ratings)
    category_of = np.array(list(categories.values()))
    parts = [(name, "all", ratings[category_of == name]) for name in with_all(categories.values())[1:]]
    parts += [("all", f"{people[a]} & {people[b]}", ratings[:, [a, b]]) for a, b in combinations(range(len(people)), 2)]
    for category, raters, part in parts:
        table = comparable(part)
        if len(table):
            yield category, raters, table
