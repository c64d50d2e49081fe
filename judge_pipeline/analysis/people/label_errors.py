"""Measure how often labels are wrong, from the items that were read again, and work out what each label is worth."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from functools import cache
from typing import NamedTuple

from judge_pipeline.analysis.refresh import refresh, week_digests
from judge_pipeline.analysis.result_rows import bounds, generator
from judge_pipeline.config.settings import Settings
from judge_pipeline.schema.judging import COMPOSITE_WORDINGS
from judge_pipeline.schema.people import LABEL_ERRORS, LABEL_VALUES, WEEKS_OF_ERRORS
from judge_pipeline.stats.estimate import Estimate
from judge_pipeline.stats.label_error import ErrorRates, Item, Read
from judge_pipeline.stats.label_worth import worth_of
from judge_pipeline.warehouse.rubrics import stored_rubrics
from judge_pipeline.warehouse.store import Row, Store
from judge_pipeline.warehouse.writers import Writer

WRITER = Writer(
    writes=(LABEL_ERRORS, LABEL_VALUES),
    reads=("gold_labels", "verdicts", "versions_in_force", "rubric_versions", "composite_versions"),
)

ON_SHEETS = "gold_labels JOIN versions_in_force USING (week, criterion, rubric_version)"
IS_DECIDED = "drawn IN ('audit', 'shared') AND label <> 'unsure'"
LABELLED_WEEKS = f"SELECT DISTINCT week, criterion, rubric_version FROM {ON_SHEETS} WHERE {IS_DECIDED} ORDER BY ALL"
ITEMS = f"""
SELECT trace_id, criterion, drawn, coalesce(verdict, 'unscored') AS verdict,
    [(each.annotator, each.label = 'pass') FOR each IN reads] AS reads, IF(is_settled, label = 'pass', NULL) AS ruling
FROM {ON_SHEETS} LEFT JOIN (FROM verdicts WHERE week = $week) USING (week, trace_id, criterion, judge_version)
WHERE week = $week AND {IS_DECIDED} AND list_contains($criteria, criterion) ORDER BY trace_id
"""
# The parts' errors are independent, so the product of their values is unbiased too.
COMPOSITE_VALUES = f"""
WITH parts AS ({COMPOSITE_WORDINGS})
SELECT week, trace_id, composite AS criterion, composite_rubric AS rubric_version,
    round(product(coalesce(value, score)), 9) AS value, round(sum(shift), 9) AS shift
FROM parts JOIN gold_labels USING (criterion, rubric_version)
LEFT JOIN label_values USING (week, trace_id, criterion, rubric_version)
GROUP BY week, trace_id, composite, composite_rubric, n_parts
HAVING count(coalesce(value, score)) = n_parts AND count(value) > 0
"""
# A verdict's usual pass rate counts as no surer than this, so that one label against it still says much.
LEAST_USUAL_RATE = 0.1


class Labelled(NamedTuple):
    trace_id: str
    drawn: str
    item: Item


class Wording(NamedTuple):
    criterion: str
    rubric_version: str


def build_label_errors(store: Store, settings: Settings) -> None:
    history = History(store, settings)
    digests = week_digests(store, settings, WRITER)
    with store.transaction():
        refresh(store, LABEL_ERRORS, digests, history.error_rows)
        refresh(store, LABEL_VALUES, digests, history.value_rows)
        store.execute(f"DELETE FROM label_values WHERE criterion IN (SELECT composite FROM ({COMPOSITE_WORDINGS}))")
        store.execute(f"INSERT INTO label_values BY NAME {COMPOSITE_VALUES}")


class History:
    """The Pass and Fail labels of all weeks, each week loaded when it is first needed."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings
        rubrics = stored_rubrics(store)
        self._wordings: dict[date, list[Wording]] = defaultdict(list)
        for row in store.rows(LABELLED_WEEKS):
            wording = Wording(row["criterion"], row["rubric_version"])
            if wording in rubrics and rubrics[wording].grading.has_pass_rate():
                self._wordings[row["week"]].append(wording)
        self._labelled = cache(self._load)
        self._errors = cache(self._find_errors)

    def error_rows(self, week: date) -> Iterator[Row]:
        for wording in self._wordings.get(week, ()):
            items = self._recent_items(week, wording)
            row = {
                **wording._asdict(),
                "first_week": self._recent_weeks(week, wording)[0],
                "n_read_again": sum(item.is_read_again for item in items),
                "n_differing": sum(item.shows_an_error for item in items),
            }
            errors = self._errors(week, wording)
            first_readers = [item.reads[0].reader for item in self._items(week, wording) if item.reads]
            if errors and first_readers:
                for name, draws in errors.of(first_readers)._asdict().items():
                    row |= bounds(Estimate.from_draws(draws.mean(), draws, self._settings.confidence), name)
            elif row["n_read_again"]:
                row["reason"] = "no two labels on an item have differed, so labels are taken as true"
            else:
                row["reason"] = "no item has been read twice yet, so labels are taken as true"
            yield row

    def value_rows(self, week: date) -> Iterator[Row]:
        for wording in self._wordings.get(week, ()):
            errors = self._errors(week, wording)
            if errors is None:
                continue
            usual_rates = _usual_rates(self._recent_items(week, wording))
            # Everyone reads a shared item, while an audit item is read again only if it is drawn for that.
            for drawn in ("audit", "shared"):
                own = [each for each in self._labelled(week)[wording.criterion] if each.drawn == drawn]
                worth = worth_of([each.item for each in own], errors, usual_rates)
                for each in own:
                    value, shift = worth[each.item]
                    figures = {"value": round(value, 9), "shift": round(shift, 9)}
                    yield {"trace_id": each.trace_id, **wording._asdict(), **figures}

    def _load(self, week: date) -> dict[str, list[Labelled]]:
        by_criterion = defaultdict(list)
        criteria = [wording.criterion for wording in self._wordings[week]]
        for row in self._store.rows(ITEMS, week=week, criteria=criteria):
            item = Item(row["verdict"], tuple(map(Read._make, row["reads"])), row["ruling"])
            by_criterion[row["criterion"]].append(Labelled(row["trace_id"], row["drawn"], item))
        return by_criterion

    def _items(self, week: date, wording: Wording) -> list[Item]:
        return [each.item for each in self._labelled(week)[wording.criterion]]

    def _recent_weeks(self, week: date, wording: Wording) -> list[date]:
        weeks = [each for each, wordings in self._wordings.items() if each <= week and wording in wordings]
        return weeks[-WEEKS_OF_ERRORS:]

    def _recent_items(self, week: date, wording: Wording) -> list[Item]:
        return [item for each in self._recent_weeks(week, wording) for item in self._items(each, wording)]

    def _find_errors(self, week: date, wording: Wording) -> ErrorRates | None:
        """Return None while nothing shows that anyone errs."""
        if not any(item.shows_an_error for item in self._recent_items(week, wording)):
            return None
        weeks = [self._items(each, wording) for each in self._recent_weeks(week, wording)]
        return ErrorRates(weeks, generator(self._settings.seed, week, wording))


def _usual_rates(items: Sequence[Item]) -> dict[str, float]:
    first_labels = defaultdict(list)
    for item in items:
        if item.reads:
            first_labels[item.verdict].append(item.reads[0].passes)
    rates = {verdict: sum(labels) / len(labels) for verdict, labels in first_labels.items()}
    return {verdict: min(max(rate, LEAST_USUAL_RATE), 1 - LEAST_USUAL_RATE) for verdict, rate in rates.items()}
