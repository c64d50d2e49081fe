"""The corrected share of each level of a score: the mean of labels that say 1 at that level and 0 at any other."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from judge_pipeline.analysis.calibration import CalibratedWeek, Calibrations
from judge_pipeline.analysis.evidence import GROUPS
from judge_pipeline.analysis.graded import GradedGroup, graded, parts_of
from judge_pipeline.analysis.groups import Counts, GroupKey, total
from judge_pipeline.analysis.rates.means import graded_mean
from judge_pipeline.analysis.result_rows import interval
from judge_pipeline.analysis.slicing import slices
from judge_pipeline.schema.means import LEVEL_SHARES
from judge_pipeline.stats.corrected_mean import raw_mean
from judge_pipeline.warehouse.store import Row
from judge_pipeline.warehouse.writers import Writer

WRITER = Writer(writes=(LEVEL_SHARES,), reads=(*GROUPS, "observations", "gold_labels"))

# The mean of a 1 and a 3 is no 2, so where people differ each one's label counts for its part.
LABELS = """
SELECT o.batch, o.logged_model AS model, o.policy, o.arm, o.paired, o.counted_in AS stratum, o.verdict, o.gold_score,
    round(o.judge_score - $lowest) / $n_steps AS judged_as,
    IF(g.decided_by = 'mean' AND o.drawn <> 'exact', list_transform(g.reads, lambda read: read.label), NULL) AS votes
FROM observations o LEFT JOIN gold_labels g USING (trace_id, criterion, rubric_version)
WHERE o.week = $week AND criterion = $criterion AND counted_in <> 'by_label' AND gold_score IS NOT NULL
ORDER BY trace_id
"""

# By group and level, rows that hold nothing but the sums of the labels.
Outcomes = Mapping[tuple[GroupKey, str], Sequence[Counts]]


def build_level_shares(calibrations: Calibrations) -> None:
    calibrations.build(WRITER, LEVEL_SHARES, _rows, only=lambda week: week.has_mean_score)


def _rows(week: CalibratedWeek) -> Iterator[Row]:
    outcomes = _outcomes(week)
    for level, name, groups in slices(graded(week.groups)):
        for label in week.rubric.labels:
            at_level = [_at_level(week, group, label, outcomes) for group in graded(groups)]
            share = graded_mean(at_level)
            row = {
                "level": level,
                "name": name,
                "score_level": label,
                "score": week.rubric.score_of(label),
                "n_labels": total(groups, "n_labels"),
                "raw_share": raw_mean(parts_of(at_level)),
                "basis": "audited" if share.distribution else "uncalibrated",
                "reason": share.reason,
            }
            if share.distribution:
                row |= interval(share.distribution.estimate(week.evidence.settings.confidence), "share")
            yield row


def _outcomes(week: CalibratedWeek) -> Outcomes:
    lowest, highest = week.rubric.scale
    where = {"week": week.week, "criterion": week.criterion, "lowest": lowest, "n_steps": highest - lowest}
    sums: dict[tuple[GroupKey, str, Counts], list[float]] = defaultdict(list)
    for row in week.evidence.store.rows(LABELS, **where):
        votes = row["votes"] or [week.rubric.label_of(row["gold_score"])]
        cell = Counts(row["stratum"], row["verdict"], judged_as=row["judged_as"])
        for label in set(votes):
            sums[week.evidence.key_of(row), label, cell].append(votes.count(label) / len(votes))
    outcomes = defaultdict(list)
    for (key, label, cell), parts in sums.items():
        spread = sum(part * (1 - part) for part in parts)
        outcomes[key, label].append(cell._replace(outcome_sum=sum(parts), outcome_spread=spread))
    return outcomes


def _at_level(week: CalibratedWeek, group: GradedGroup, label: str, outcomes: Outcomes) -> GradedGroup:
    """Return the group with each label, and each of the judge's scores, turned into whether it is of this level."""
    counts = []
    for row in group.counts:
        score = week.on_scale(row.judged_as)
        is_at_level = score is not None and week.rubric.label_of(score) == label
        counts.append(row._replace(outcome_sum=0, outcome_spread=0, judge_sum=row.n_sampled if is_at_level else 0))
    # A pool's member that stands apart has none of the pool's labels.
    if group.total("n_labels"):
        counts += [row for key in group.keys for row in outcomes.get((key, label), ())]
    return replace(group, counts=counts)
