"""Has an annotator drifted? Their anchors now, against their own first labels under the same rubric."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from judge_pipeline.config.rubrics import Rubric
from judge_pipeline.config.settings import Settings
from judge_pipeline.schema.people import ANCHOR_FLIPS, ANNOTATOR_DRIFT, ANNOTATOR_DRIFT_BY_TIER
from judge_pipeline.schema.table import Table
from judge_pipeline.stats.drift import drift
from judge_pipeline.warehouse.rubrics import stored_rubrics
from judge_pipeline.warehouse.store import Row, Store
from judge_pipeline.warehouse.traffic_groups import MODEL_OR_PAIR
from judge_pipeline.warehouse.writers import Writer

WRITER = Writer(
    writes=(ANNOTATOR_DRIFT, ANNOTATOR_DRIFT_BY_TIER, ANCHOR_FLIPS),
    reads=("human_labels", "traces", "rubric_versions"),
)

# Under a new rubric, the first time a person meets an anchor becomes the label to compare with.
ANCHOR_PAIRS = f"""
SELECT week, criterion, rubric_version, annotator, trace_id, model, note, first_label AS label_now,
    first(first_label) OVER person AS label_before
FROM human_labels JOIN (SELECT trace_id, {MODEL_OR_PAIR} AS model FROM traces) USING (trace_id)
WHERE item_id IS NOT NULL AND first_label <> 'unsure'
WINDOW person AS (PARTITION BY trace_id, criterion, rubric_version, annotator ORDER BY first_sequence)
QUALIFY kind = 'anchor' AND row_number() OVER person > 1
ORDER BY ALL
"""


def build_drift(store: Store, settings: Settings) -> None:
    pairs = store.rows(ANCHOR_PAIRS)
    for pair in pairs:
        pair["tier"] = settings.tier_of(pair["model"])
    rubrics = stored_rubrics(store)
    flips = [
        {column.name: pair[column.name] for column in ANCHOR_FLIPS.columns}
        for pair in pairs
        if pair["label_before"] != pair["label_now"]
    ]
    with store.transaction():
        for table in (ANNOTATOR_DRIFT, ANNOTATOR_DRIFT_BY_TIER):
            store.replace(table, list(_drift_rows(table, pairs, rubrics)))
        store.replace(ANCHOR_FLIPS, flips)


def _drift_rows(table: Table, pairs: Sequence[Row], rubrics: Mapping[tuple[str, str], Rubric]) -> Iterator[Row]:
    piles = defaultdict(list)
    for pair in pairs:
        piles[tuple(pair[name] for name in table.key)].append(pair)
    for pile in piles.values():
        first = pile[0]
        alike = [pair for pair in pile if pair["rubric_version"] == first["rubric_version"]]
        key = {name: first[name] for name in table.key}
        yield key | _figures(alike, rubrics[first["criterion"], first["rubric_version"]])


def _figures(pairs: Sequence[Row], rubric: Rubric) -> Row:
    before = [rubric.labels.index(pair["label_before"]) for pair in pairs]
    now = [rubric.labels.index(pair["label_now"]) for pair in pairs]
    result = drift(before, now, len(rubric.labels))
    row = result._asdict()
    row["reason"] = "only one label is in use" if result.self_kappa is None else None
    if rubric.grading.judges_pairs:
        # Between two answers there is no lenient side.
        row["direction"] = "none"
    return row
