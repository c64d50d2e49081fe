"""Load how each sampled trace moves a policy's rate, where whole units such as customers were assigned to it."""

import numpy as np

from judge_pipeline.analysis.calibration import CalibratedWeek
from judge_pipeline.analysis.groups import traffic_of
from judge_pipeline.analysis.slicing import groups_by_name
from judge_pipeline.stats.clusters import Influences
from judge_pipeline.stats.domains import means_by_verdict, pool

# Where requests are assigned one by one, two of a unit's traces differ in policy as often as any two traces do.
# Anything clearly below that counts as assigned by unit, so that a fallback now and then changes nothing.
IS_ASSIGNED_BY_UNIT = """
WITH counts AS (
    SELECT unit_key, {level} AS side, count(*) AS n FROM observations
    WHERE week = $week AND criterion = $criterion AND unit_key IS NOT NULL AND arm IN ('routed', 'random') GROUP BY ALL
),
units AS (
    SELECT sum(n) AS size, (size ** 2 - sum(n ** 2)) / (size * (size - 1)) AS differing
    FROM counts GROUP BY unit_key HAVING size > 1
),
policies AS (SELECT sum(n) AS n FROM counts GROUP BY side)
SELECT sum(size * differing) / sum(size) < 0.8 * (SELECT 1 - sum(n ** 2) / sum(n) ** 2 FROM policies) FROM units
"""
# A trace without a unit is a unit of its own.
TRACES = """
SELECT coalesce(unit_key, md5_number_lower(trace_id)) AS unit, batch, logged_model AS model, policy, arm, paired,
    verdict, counted_in AS stratum, gold
FROM observations
WHERE week = $week AND criterion = $criterion AND {level} = $name AND is_fair AND arm IN ('routed', 'random')
ORDER BY trace_id
"""


def is_assigned_by_unit(week: CalibratedWeek, level: str) -> bool:
    if week.week not in week.evidence.weeks_with_units:
        return False
    return bool(
        week.evidence.store.value(IS_ASSIGNED_BY_UNIT.format(level=level), week=week.week, criterion=week.criterion)
    )


def influences_of(week: CalibratedWeek, level: str, name: str) -> Influences | None:
    """A trace moves the rate by what its verdict makes likely, and its label by how far it is from that."""
    groups = {group.key: group for group in groups_by_name(week.served, level)[name] if group.cells}
    likely = {key: means_by_verdict(pool(group.weighted_cells())) for key, group in groups.items()}
    whole = traffic_of(groups.values())
    counted_in = {key: group for group in groups.values() for key in group.keys}
    units, figures = [], []
    for row in week.evidence.store.rows(
        TRACES.format(level=level), week=week.week, criterion=week.criterion, name=name
    ):
        group = counted_in[week.evidence.key_of(row)]
        expected = likely[group.key].get(row["verdict"], 0.5)
        outcome = expected if row["gold"] is None else row["gold"]
        label_weight = group.label_weights.get((row["stratum"], row["verdict"]), 0)
        units.append(row["unit"])
        figures.append((group.trace_weight / whole, expected, label_weight / whole * (outcome - expected)))
    if not units:
        return None
    shares, chances, by_label = np.array(figures).T
    by_verdict = shares * (chances - np.average(chances, weights=shares))
    return Influences(np.array(units, dtype=np.uint64), shares, by_verdict, by_label)
