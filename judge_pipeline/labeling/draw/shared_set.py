"""Draw the items that every annotator labels: for agreement, and then for work on the judge's prompt."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from itertools import chain, zip_longest
from typing import NamedTuple

import numpy as np

from judge_pipeline.config.settings import Settings
from judge_pipeline.hashing import seed_of
from judge_pipeline.labeling.sheets.items import FIRST_ISSUE
from judge_pipeline.schema.labeling import SHARED_SET
from judge_pipeline.stats.allocation import allocate
from judge_pipeline.warehouse.expressions import evaluate
from judge_pipeline.warehouse.store import Store
from judge_pipeline.warehouse.traffic_groups import MODEL_OR_PAIR
from judge_pipeline.warehouse.writers import Writer

WRITER = Writer(
    writes=(SHARED_SET,),
    reads=("audit_sample", "judged_sample", "verdicts", "recorded_verdicts", "stability_verdicts"),
    reads_earlier=("items", "composite_versions"),
)

BUCKET_SHARES = {"easy": 0.35, "borderline": 0.40, "likely_failure": 0.25}

# A user's `bucket` column has the last word. Else a trace is borderline where what is known of it conflicts.
CANDIDATES = f"""
WITH judged AS (
    SELECT trace_id, bool_or(verdict = 'unscored') AS any_unscored, bool_or(verdict = 'fail') AS any_fail
    FROM judged_sample WHERE week = $week GROUP BY trace_id
),
opinions AS (
    SELECT trace_id, criterion, verdict FROM verdicts WHERE week = $week
    UNION SELECT trace_id, criterion, verdict FROM recorded_verdicts SEMI JOIN judged USING (trace_id)
),
contested AS (
    SELECT trace_id FROM opinions WHERE verdict IN ('pass', 'fail') GROUP BY trace_id, criterion HAVING count(*) > 1
    UNION SELECT trace_id FROM verdicts WHERE week = $week AND is_split
    UNION SELECT trace_id FROM stability_verdicts WHERE week = $week
        GROUP BY trace_id, criterion, judge_version HAVING count(DISTINCT verdict) > 1
    UNION SELECT unnest($named::VARCHAR[])
)
SELECT trace_id, {MODEL_OR_PAIR} AS model, category, is_pair,
    coalesce(
        list_intersect($buckets, [regexp_replace(lower(trim(extra ->> 'bucket')), '[ -]', '_')])[1],
        CASE WHEN any_unscored OR trace_id IN (FROM contested) THEN 'borderline' END,
        CASE WHEN any_fail THEN 'likely_failure' ELSE 'easy' END
    ) AS bucket,
    request_id IN (SELECT request_id FROM audit_sample JOIN traces USING (trace_id) WHERE in_audit) AS near_audit
FROM audit_sample JOIN traces USING (trace_id, week) JOIN judged USING (trace_id)
WHERE week = $week AND NOT in_audit AND NOT is_cut AND NOT is_erased
ORDER BY trace_id
"""

ALREADY_DRAWN = f"""
SELECT 1 FROM shared_set WHERE week = $week UNION SELECT 1 FROM items WHERE week = $week AND {FIRST_ISSUE}
"""


class Candidate(NamedTuple):
    trace_id: str
    tier: str
    category: str
    bucket: str
    # An item that shares a request with the audit still measures agreement, but cannot be used on the prompt.
    near_audit: bool = False
    is_pair: bool = False


def draw_shared_set(store: Store, settings: Settings, week: date) -> None:
    """Draw once, from what the audit left."""
    if store.value(ALREADY_DRAWN, week=week):
        return
    condition = settings.labels.borderline
    meets = evaluate(store, week, f"({condition})::BOOLEAN", "labels.borderline") if condition else {}
    rows = store.rows(CANDIDATES, week=week, buckets=[*BUCKET_SHARES], named=[key for key in meets if meets[key]])
    candidates = [Candidate(tier=settings.tier_of(row.pop("model")), **row) for row in rows]
    rng = np.random.default_rng(seed_of(settings.seed, "shared", week))
    units = [[each for each in candidates if each.is_pair == pairs] for pairs in (False, True)]
    chosen = [each for own in units for each in choose(own, settings.labels.shared_set, rng)]
    store.append(SHARED_SET, [{"week": week, "trace_id": each.trace_id, "bucket": each.bucket} for each in chosen])


def choose(candidates: Sequence[Candidate], size: int, rng: np.random.Generator) -> list[Candidate]:
    """Fill each bucket's share, and hand what a bucket lacks to the others."""
    shuffled = [candidates[index] for index in rng.permutation(len(candidates))]
    queues = {
        bucket: [
            each
            for near_audit in (False, True)
            for each in _rotate([one for one in shuffled if (one.bucket, one.near_audit) == (bucket, near_audit)])
        ]
        for bucket in BUCKET_SHARES
    }
    counts = allocate(size, BUCKET_SHARES, {bucket: len(queue) for bucket, queue in queues.items()})
    return [each for bucket, queue in queues.items() for each in queue[: counts[bucket]]]


def _rotate(candidates: Sequence[Candidate]) -> list[Candidate]:
    """One from each tier and category in turn."""
    piles = defaultdict(list)
    for each in candidates:
        piles[each.tier, each.category].append(each)
    return [each for each in chain.from_iterable(zip_longest(*piles.values())) if each]
