"""Has an annotator drifted? Their anchors now, against their own first labels under the same rubric."""

from collections import defaultdict
from collections.abc import Sequence

from judge_pipeline.config.rubrics import Rubric
from judge_pipeline.config.settings import Settings
from judge_pipeline.schema.people import ANCHOR_FLIPS, ANNOTATOR_DRIFT, ANNOTATOR_DRIFT_BY_TIER
from judge_pipeline.stats.drift import drift
from judge_pipeline.warehouse.rubrics import stored_rubrics
from judge_pipeline.warehouse.store import Row, Store

# Under a new rubric, the first time a person meets an anchor becomes the label to compare with.
ANCHOR_PAIRS = """
SELECT week, criterion, rubric_version, annotator, trace_id, model, note, first_label AS label_now,
    first(first_label) OVER person AS label_before
FROM human_labels JOIN (SELECT trace_id, model FROM traces) USING (trace_id)
WHERE item_id IS NOT NULL AND first_label <> 'unsure'
WINDOW person AS (PARTITION BY trace_id, criterion, rubric_version, annotator ORDER BY first_sequence)
QUALIFY kind = 'anchor' AND row_number() OVER person > 1
ORDER BY ALL
"""


def build_drift(store: Store, settings: Settings) -> None:
    pairs = [{"tier": settings.tier_of(row.pop("model"))} | row for row in store.rows(ANCHOR_PAIRS)]
    wordings = stored_rubrics(store)
    with store.transaction():
        for table in (ANNOTATOR_DRIFT, ANNOTATOR_DRIFT_BY_TIER):
            piles = defaultdict(list)
            for pair in pairs:
                piles[tuple(pair[name] for name in table.key)].append(pair)
            store.replace(
                table,
                [
                    dict(zip(table.key, key, strict=True))
                    | _figures(pile, wordings[pile[0]["criterion"], pile[0]["rubric_version"]])
                    for key, pile in piles.items()
                ],
            )
        flips = [pair for pair in pairs if pair["label_before"] != pair["label_now"]]
        store.replace(
            ANCHOR_FLIPS, [{column.name: pair[column.name] for column in ANCHOR_FLIPS.columns} for pair in flips]
        )


def _figures(pairs: Sequence[Row], rubric: Rubric) -> Row:
    """Between two answers there is no lenient side."""
    before, now = (
        [rubric.labels.index(pair[when]) for pair in pairs if pair["rubric_version"] == pairs[0]["rubric_version"]]
        for when in ("label_before", "label_now")
    )
    result = drift(before, now, len(rubric.labels))
    row = result._asdict() | {"reason": "only one label is in use" if result.self_kappa is None else None}
    return row | {"direction": "none"} if rubric.kind == "pairwise" else row
