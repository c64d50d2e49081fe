"""Keep each group's mean label from 0 to 1 once people's errors are allowed for, so that TPR and TNR are rates."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from judge_pipeline.analysis.groups import Counts, TrafficGroup
from judge_pipeline.stats.in_range import nudges_into_range


def within_range(groups: Sequence[TrafficGroup]) -> list[TrafficGroup]:
    """Nudge the labels' values, by group and verdict. Served traffic keeps its own mean."""
    if not any(row.gold_shift for group in groups for row in group.counts):
        return list(groups)
    nudges: dict[tuple[TrafficGroup, str], float] = {}
    for is_served in (True, False):
        alike = [group for group in groups if group.is_served == is_served]
        for verdict in ("pass", "fail", "unscored"):
            labelled = [group for group in alike if any(cell.n for cell in group.cells if cell.verdict == verdict)]
            if labelled:
                means, weights = np.transpose([_mean_and_traffic(group, verdict) for group in labelled])
                for group, nudge in zip(labelled, nudges_into_range(means, weights).tolist(), strict=True):
                    nudges[group, verdict] = nudge
    return [
        replace(group, counts=[_nudged(row, nudges.get((group, row.verdict_class), 0)) for row in group.counts])
        if group.has_labels
        else group
        for group in groups
    ]


def _mean_and_traffic(group: TrafficGroup, verdict: str) -> tuple[float, float]:
    cells = [cell for cell in group.cells if cell.verdict == verdict]
    labelled = [cell for cell in cells if cell.n]
    mean = sum(cell.size * cell.total / cell.n for cell in labelled) / sum(cell.size for cell in labelled)
    share = sum(cell.size for cell in cells) / sum(cell.size for cell in group.cells)
    return mean, share * group.n_traces


def _nudged(row: Counts, nudge: float) -> Counts:
    if not row.n_labels:
        return row
    spread = row.gold_spread + nudge * (row.n_labels - 2 * row.gold_sum) - row.n_labels * nudge**2
    return row._replace(gold_sum=row.gold_sum + nudge * row.n_labels, gold_spread=spread, nudge=nudge)
