"""The weekly probes of each judge: stability, drift, and bias against gold."""

from collections.abc import Iterator, Sequence
from datetime import date
from functools import cache, partial

import numpy as np

from judge_pipeline.analysis.judges.drift import REPEATS, drift_probes
from judge_pipeline.analysis.judges.graded_probes import graded_probes, middle_length
from judge_pipeline.analysis.judges.test_items import EVERY_VERSION, ITEMS, JudgedItem, JudgeInWeek, judged_items
from judge_pipeline.analysis.refresh import refresh, week_digests
from judge_pipeline.analysis.result_rows import generator, probe
from judge_pipeline.config.rubrics import Rubric
from judge_pipeline.config.settings import Settings
from judge_pipeline.schema.probes import JUDGE_PROBES
from judge_pipeline.stats.stability import flip_rate
from judge_pipeline.stats.weighted import share_gap, typical_weight, weighted_mean
from judge_pipeline.warehouse.rubrics import stored_rubrics
from judge_pipeline.warehouse.store import Row, Store
from judge_pipeline.warehouse.writers import Writer

WRITER = Writer(
    writes=(JUDGE_PROBES,),
    reads=(
        *ITEMS,
        "probe_verdicts",
        "judge_anchors",
        "judge_calls",
        "verdicts",
        "versions_in_force",
        "judge_versions",
        "rubric_versions",
    ),
)

MOST_FLIPS = 0.1
JUDGES = "SELECT week, criterion, rubric_version, judge_version FROM versions_in_force WHERE week = $week ORDER BY ALL"
VOTES = f"""
SELECT votes FROM ({REPEATS}) WHERE week = $week AND criterion = $criterion AND judge_version = $judge_version
ORDER BY ALL
"""
# A test set that was drawn by label serves earlier weeks too.
TEST_SETS = f"""
SELECT sum(hash(trace_id, criterion, label, judge_version, verdict)) FROM {EVERY_VERSION} WHERE drawn = 'by_label'
"""


def build_probes(store: Store, settings: Settings) -> None:
    drift = cache(partial(drift_probes, store, settings.confidence))
    rubrics = stored_rubrics(store)

    def rows(week: date) -> Iterator[Row]:
        yield from drift()[week]
        for versions in store.rows(JUDGES, week=week):
            judge = JudgeInWeek(**versions)
            rubric = rubrics.get((judge.criterion, judge.rubric_version))
            for row in _probes_of(store, judge, rubric, generator(settings.seed, versions), settings.confidence):
                yield {"criterion": judge.criterion, "judge_version": judge.judge_version, **row}

    refresh(store, JUDGE_PROBES, week_digests(store, settings, WRITER, store.value(TEST_SETS)), rows)


def _probes_of(
    store: Store, judge: JudgeInWeek, rubric: Rubric | None, rng: np.random.Generator, confidence: float
) -> Iterator[Row]:
    """A composite has no rubric, and is pass/fail."""
    votes = store.column(VOTES, week=judge.week, criterion=judge.criterion, judge_version=judge.judge_version)
    yield from _stability(votes, rng, confidence)
    if rubric is None or rubric.grading.has_pass_rate():
        yield from _false_pass_biases(judged_items(store, judge), rng, confidence)
    else:
        yield from graded_probes(store, judge, rubric.grading, rng, confidence)


def _stability(votes: Sequence[Sequence[str]], rng: np.random.Generator, confidence: float) -> Iterator[Row]:
    if votes:
        flips = weighted_mean([(flip_rate(each), 1) for each in votes], (0, 0.5), rng, confidence)
        reason = f"{sum(len(set(each)) > 1 for each in votes)} of {len(votes)} traces flipped when asked again"
        yield probe("flip_rate", flips, len(votes), (flips.value or 0) > MOST_FLIPS, reason)


def _false_pass_biases(items: Sequence[JudgedItem], rng: np.random.Generator, confidence: float) -> Iterator[Row]:
    """Among gold Fails, how much more often the judge passes the longer half, or one model's, than the rest."""
    fails = [item for item in items if item.label == "fail" and item.verdict in ("pass", "fail")]
    if not fails:
        return
    middle = middle_length([item.length for item in fails])
    splits = {
        "length_bias": (f"answers over {middle:.0f} characters", {item for item in fails if item.length > middle})
    }
    models = sorted({item.model for item in fails})
    if len(models) > 1:
        for model in models:
            splits[f"model_bias:{model}"] = f"answers by {model}", {item for item in fails if item.model == model}
    # With several probes each week, one would soon stand out by chance alone.
    level = 1 - (1 - confidence) / (2 * len(splits))
    # The judge's Passes are labelled sparsely, so a false one stands for much traffic.
    weight_of_a_pass = typical_weight([item.weight for item in items if item.verdict == "pass"] or [1])
    for name, (which, chosen) in splits.items():
        some = [(float(item.verdict == "pass"), item.weight) for item in fails if item in chosen]
        others = [(float(item.verdict == "pass"), item.weight) for item in fails if item not in chosen]
        gap = share_gap(some, others, rng, level, weight_of_a_pass)
        points = 100 * (gap.value or 0)
        reason = f"among gold Fails, the judge passes {which} {points:+.0f} points more often than the rest"
        yield probe(name, gap, len(fails), (gap.low or 0) > 0, reason)
