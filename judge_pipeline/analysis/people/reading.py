"""What each person read, and how often their labels were overturned."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date

from judge_pipeline.analysis.refresh import refresh, week_digests
from judge_pipeline.analysis.result_rows import interval
from judge_pipeline.config.settings import Settings
from judge_pipeline.schema.people import ANNOTATOR_ERRORS, ANNOTATOR_READS, WEEKS_OF_ERRORS
from judge_pipeline.stats.audited import audited
from judge_pipeline.stats.cells import Cell
from judge_pipeline.stats.estimate import Estimate
from judge_pipeline.warehouse.store import Row, Store
from judge_pipeline.warehouse.writers import Writer

WRITER = Writer(
    writes=(ANNOTATOR_ERRORS, ANNOTATOR_READS),
    reads=("human_labels", "gold_labels", "second_looks", "verdicts", "versions_in_force"),
)

# A ruling is on a trace of any week, and counts in that trace's.
READS = """
WITH rows AS (
    SELECT DISTINCT week, annotator, trace_id, item_id, IF(role = 'adjudicator', 'ruling', kind) AS kind
    FROM human_labels WHERE NOT skipped AND (item_id IS NOT NULL OR role = 'adjudicator')
)
SELECT week, annotator, count(*) AS n_read,
    count(*) FILTER (kind = 'audit') AS n_audit,
    count(*) FILTER (kind = 'shared') AS n_shared,
    count(*) FILTER (kind = 'anchor') AS n_anchors,
    count(*) FILTER (kind = 'second_look') AS n_second_looks,
    count(*) FILTER (kind = 'ruling') AS n_rulings
FROM rows GROUP BY ALL
"""
# Labels had like chances of being read again if they were considered for the same reason. That reason may lie in
# another criterion, so being surprising on this one is kept apart.
FIRST_LABELS = f"""
WITH recent AS (
    SELECT g.*, judge_version FROM gold_labels g JOIN versions_in_force USING (week, criterion, rubric_version)
    SEMI JOIN (FROM versions_in_force WHERE week = $week) USING (criterion, rubric_version)
    WHERE week <= $week AND drawn IN ('audit', 'shared') AND decided_by <> 'parts'
    QUALIFY dense_rank() OVER (PARTITION BY criterion ORDER BY week DESC) <= {WEEKS_OF_ERRORS}
        AND max(week) OVER (PARTITION BY criterion) = $week
),
firsts AS (
    SELECT recent.week, criterion, annotator, kind, why, recent.label AS gold,
        len(reads) > 1 OR is_settled AS is_checked,
        [each.label FOR each IN reads IF each.annotator = h.annotator][1] AS given,
        verdict IS DISTINCT FROM given AS is_surprising
    FROM recent JOIN human_labels h USING (trace_id, criterion, rubric_version)
    LEFT JOIN (FROM verdicts WHERE "order" IS NULL) USING (trace_id, criterion, judge_version)
    LEFT JOIN (SELECT trace_id, why FROM second_looks WHERE look = 2) USING (trace_id)
    WHERE kind IN ('audit', 'shared') AND given IN ('pass', 'fail')
)
SELECT criterion, annotator, given AS label, kind, why, is_surprising, min(week) AS first_week,
    count(*) AS n_labels,
    count(*) FILTER (is_checked) AS n_checked,
    count(*) FILTER (is_checked AND gold <> given AND gold <> 'disputed') AS n_overturned,
    count(*) FILTER (gold = 'disputed') AS n_open
FROM firsts GROUP BY ALL ORDER BY ALL
"""
COUNTS = ("n_labels", "n_checked", "n_overturned", "n_open")


def build_reading(store: Store, settings: Settings) -> None:
    def rows(week: date) -> Iterator[Row]:
        piles = defaultdict(list)
        for row in store.rows(FIRST_LABELS, week=week):
            piles[row["criterion"], row["annotator"], row["label"]].append(row)
        for (criterion, annotator, label), pile in piles.items():
            if criterion in settings.pass_fail_criteria:
                estimate = _overturned(pile, settings.confidence)
                yield {
                    "criterion": criterion,
                    "annotator": annotator,
                    "label": label,
                    "first_week": min(row["first_week"] for row in pile),
                    **{name: sum(row[name] for row in pile) for name in COUNTS},
                    **interval(estimate, "overturn_rate"),
                    "reason": estimate.reason,
                }

    store.rebuild(ANNOTATOR_READS, READS)
    refresh(store, ANNOTATOR_ERRORS, week_digests(store, settings, WRITER), rows)


def _overturned(pile: Sequence[Row], confidence: float) -> Estimate:
    """Weight the checked labels to all of the person's. An open difference counts as ½, and as either in the bounds."""
    if not any(row["n_checked"] for row in pile):
        return Estimate.undefined("none of these labels has been read again yet")
    spanning = []
    halved = []
    for row in pile:
        cell = Cell(str(row["is_surprising"]), row["n_labels"], row["n_checked"], row["n_overturned"])
        spanning.append(cell._replace(n=cell.n - row["n_open"], unsure=row["n_open"]))
        halved.append(cell._replace(total=cell.total + row["n_open"] / 2))
    return Estimate.holding(audited(halved).value, *audited(spanning).limits(confidence))
