"""The weekly probes of each judge: stability, drift, and bias against gold."""

from collections.abc import Iterator, Sequence
from datetime import date

import numpy as np

from judge_pipeline.analysis.cell_counts import SINGLE_TRACES
from judge_pipeline.analysis.judges.drift import REPEATS, drift_probes
from judge_pipeline.analysis.judges.graded_probes import graded_probes, middle_length
from judge_pipeline.analysis.judges.test_items import JUDGED_ITEMS
from judge_pipeline.analysis.refresh import generator, probe, refresh, week_digests
from judge_pipeline.config.settings import Settings
from judge_pipeline.schema.probes import JUDGE_PROBES
from judge_pipeline.stats.stability import flip_rate
from judge_pipeline.stats.weighted import share_gap, typical_weight, weighted_mean
from judge_pipeline.warehouse.rubrics import stored_rubrics
from judge_pipeline.warehouse.store import Row, Store

MOST_FLIPS = 0.1
SOURCES = (
    SINGLE_TRACES,
    "FROM test_items",
    "FROM probe_verdicts",
    "SELECT week, request, reported_model FROM judge_calls WHERE week IS NOT NULL",
)
# A test set that was drawn by label serves earlier weeks too.
TEST_SETS = """
SELECT sum(hash(trace_id, criterion, rubric_version, label, judge_version, verdict))
FROM test_items JOIN verdicts USING (trace_id, criterion) WHERE drawn = 'by_label'
"""


def build_probes(store: Store, settings: Settings) -> None:
    drift, wordings = drift_probes(store, settings.confidence), stored_rubrics(store)

    def rows(week: date) -> Iterator[Row]:
        yield from drift[week]
        repeats = store.rows(f"FROM ({REPEATS}) WHERE week = $week ORDER BY ALL", week=week)
        for versions in store.rows("FROM versions_in_force WHERE week = $week ORDER BY ALL", week=week):
            key = {"criterion": versions["criterion"], "judge_version": versions["judge_version"]}
            rng = generator(settings.seed, versions)
            votes = [each["votes"] for each in repeats if each.items() >= key.items()]
            probes = [*_stability(votes, rng, settings.confidence)]
            rubric = wordings.get((versions["criterion"], versions["rubric_version"]))
            if rubric and rubric.kind != "pass_fail":
                probes += graded_probes(store, versions, rubric, rng, settings.confidence)
            else:
                items = store.rows(JUDGED_ITEMS, **versions)
                items = [item | {"model": settings.model_name(item["model"])} for item in items]
                probes += _false_pass_biases(items, rng, settings.confidence)
            yield from (key | each for each in probes)

    changes = [row for week in sorted(drift) for row in drift[week] if row["fired"]]
    refresh(store, JUDGE_PROBES, week_digests(store, settings, SOURCES, changes, store.value(TEST_SETS)), rows)


def _stability(votes: Sequence[Sequence[str]], rng: np.random.Generator, confidence: float) -> Iterator[Row]:
    if votes:
        flips = weighted_mean([(flip_rate(each), 1) for each in votes], (0, 0.5), rng, confidence)
        reason = f"{sum(len(set(each)) > 1 for each in votes)} of {len(votes)} traces flipped when asked again"
        yield probe("flip_rate", flips, len(votes), (flips.value or 0) > MOST_FLIPS, reason)


def _false_pass_biases(items: Sequence[Row], rng: np.random.Generator, confidence: float) -> Iterator[Row]:
    """Among gold Fails, how much more often the judge passes the longer half, or one model's, than the rest."""
    fails = [item for item in items if item["label"] == "fail" and item["verdict"] in ("pass", "fail")]
    if not fails:
        return
    middle, models = middle_length(fails), sorted({item["model"] for item in fails})
    splits = {"length_bias": (f"answers over {middle:.0f} characters", [item["length"] > middle for item in fails])}
    for model in models if len(models) > 1 else ():
        splits[f"model_bias:{model}"] = f"answers by {model}", [item["model"] == model for item in fails]
    # With several probes each week, one would soon stand out by chance alone.
    level = 1 - (1 - confidence) / (2 * len(splits))
    # The judge's Passes are labelled sparsely, so a false one stands for much traffic.
    weight_of_a_pass = typical_weight([item["weight"] for item in items if item["verdict"] == "pass"] or [1])
    for name, (which, chosen) in splits.items():
        some, others = (
            [
                (float(item["verdict"] == "pass"), item["weight"])
                for item, flag in zip(fails, chosen, strict=True)
                if flag == side
            ]
            for side in (True, False)
        )
        gap = share_gap(some, others, rng, level, weight_of_a_pass)
        reason = (
            f"among gold Fails, the judge passes {which} {100 * (gap.value or 0):+.0f} points more often than the rest"
        )
        yield probe(name, gap, len(fails), (gap.low or 0) > 0, reason)
