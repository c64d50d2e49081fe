"""Choose the early items that a person labels again, to show whether their standard has moved."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import date

from judge_pipeline.criteria.sql import by_kind
from judge_pipeline.warehouse.store import Store
from judge_pipeline.weeks import WEEK

LEEWAY = by_kind("criterion_kind", lambda kind: kind.leeway)

# A first label that was a slip would come back as a flip, and slips into Fail are the likeliest to be picked. So an
# anchor's label must be confirmed: by the other people who gave one, or where there are none by the judge.
# A score below the person's mean counts as a Fail here, and one within a level of theirs confirms it.
FIRST_LABELS = f"""
WITH firsts AS (
    SELECT i.trace_id, t.week, e.criterion, e.rubric_version, arg_min(e.label, e.sequence) AS label,
        arg_min_null(e.score, e.sequence) AS score
    FROM label_events e JOIN items i USING (item_id) JOIN traces t ON t.trace_id = i.trace_id
    WHERE i.annotator = $annotator AND i.week < $week AND i.kind IN ('audit', 'shared') AND is_pair = $pairs
        AND NOT is_cut AND NOT is_erased
    GROUP BY ALL
),
others AS (
    SELECT trace_id, criterion, rubric_version, list(score) AS scores FROM (
        SELECT trace_id, criterion, rubric_version, arg_max_null(score, sequence) AS score
        FROM label_events
        WHERE (annotator <> $annotator OR role = 'adjudicator')
            AND (item_id IS NULL OR item_id NOT IN (SELECT item_id FROM items WHERE kind = 'anchor'))
        GROUP BY trace_id, criterion, rubric_version, annotator, role
    ) WHERE score IS NOT NULL GROUP BY ALL
),
judged AS (
    SELECT trace_id, criterion, rubric_version, criterion_kind, verdict, score AS judges_score
    FROM versions_in_force JOIN verdicts USING (week, criterion, judge_version)
    JOIN (SELECT criterion, judge_version, criterion_kind FROM judge_versions) USING (criterion, judge_version)
    WHERE "order" IS NULL AND trace_id IN (SELECT trace_id FROM firsts)
),
checked AS (
    SELECT trace_id, week, criterion, score, avg(score) OVER (PARTITION BY criterion) AS usual,
        scores IS NOT NULL AS has_other_readers, coalesce({LEEWAY}, 0) AS leeway,
        CASE WHEN has_other_readers THEN 2 * len(list_filter(scores, lambda other: abs(other - score) <= leeway))
                >= len(scores)
            ELSE verdict = label OR abs(judges_score - score) <= leeway
        END AS is_confirmed
    FROM firsts LEFT JOIN others USING (trace_id, criterion, rubric_version)
    LEFT JOIN judged USING (trace_id, criterion, rubric_version)
)
SELECT trace_id, coalesce(list(criterion) FILTER (score < usual), []) AS failed
FROM checked GROUP BY trace_id, week
HAVING bool_and(is_confirmed IS true AND score IS NOT NULL)
ORDER BY NOT bool_and(has_other_readers), week, md5(trace_id)
"""


def anchors_for(store: Store, annotator: str, week: date, size: int, pairs: bool) -> list[str]:
    """The person's anchor traces, in every second week. Once chosen they stay, as long as they are confirmed."""
    earlier = store.rows(
        """SELECT trace_id, items.week FROM items JOIN traces USING (trace_id)
        WHERE kind = 'anchor' AND annotator = $annotator AND is_pair = $pairs ORDER BY items.week, position""",
        annotator=annotator,
        pairs=pairs,
    )
    if any(row["week"] >= week - WEEK for row in earlier):
        return []
    failed = {
        row["trace_id"]: row["failed"] for row in store.rows(FIRST_LABELS, annotator=annotator, week=week, pairs=pairs)
    }
    kept = list(dict.fromkeys(row["trace_id"] for row in earlier if row["trace_id"] in failed))
    return balance(failed, kept[:size], size)


def balance(failed: Mapping[str, Sequence[str]], kept: list[str], size: int) -> list[str]:
    """Add traces, earliest first, so that each criterion comes as near to half Fail as its Fails allow."""
    chosen = list(kept)
    criteria = {criterion for each in failed.values() for criterion in each}

    def imbalance_with(candidate: str) -> float:
        traces = [*chosen, candidate]
        fails = Counter(criterion for trace in traces for criterion in failed.get(trace, ()))
        return sum((fails[criterion] - len(traces) / 2) ** 2 for criterion in criteria)

    left = [trace for trace in failed if trace not in chosen]
    while left and len(chosen) < size:
        best = min(left, key=imbalance_with)
        left.remove(best)
        chosen.append(best)
    return chosen
