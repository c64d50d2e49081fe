"""How long an unsettled comparison will take, and how many labels would shorten that, were Δ to stay where it is."""

from collections.abc import Iterator, Sequence
from datetime import date
from functools import cache, partial

from judge_pipeline.analysis.calibration import RATES, Calibrations
from judge_pipeline.analysis.groups import TrafficGroup
from judge_pipeline.analysis.rates.plan import Planner, planner_for, settles
from judge_pipeline.analysis.refresh import refresh, week_digests
from judge_pipeline.analysis.slicing import groups_by_name
from judge_pipeline.errors import InputError
from judge_pipeline.schema.routing import COMPARISON_WAITS
from judge_pipeline.stats.audit_design import LabelBudget
from judge_pipeline.stats.planning import first_enough, least_enough, round_counts
from judge_pipeline.warehouse.audit_budget import usual_budget
from judge_pipeline.warehouse.store import Row
from judge_pipeline.warehouse.writers import Writer

# The plan changes only when these do. The large tables that it also reads count through them.
DECISIVE = Writer(writes=(), reads=("policy_comparisons", "calibration_cells"))
WRITER = Writer(
    writes=(COMPARISON_WAITS,),
    reads=(*RATES, "policy_comparisons", "label_events", "items", "audit_sample", "traces", "verdicts"),
)
MOST_WEEKS = 52
HORIZONS = (1, 4, 12)
LATEST_AUDITED = """
FROM policy_comparisons WHERE basis = 'audited'
QUALIFY week = max(week) OVER (PARTITION BY criterion, baseline, candidate)
"""


def is_under_floor(comparison: Row) -> bool:
    """Whether the width that no label removes is enough to keep the comparison open."""
    return bool(comparison["width_floor"] / 2 >= abs(comparison["delta"] + comparison["margin"]) > 0)


def weeks_to_settle(comparison: Row, confidence: float, growth: int = 1) -> int | None:
    """Return the further weeks at `growth` times today's sample and labels, or None where a year is not enough."""
    return least_enough(lambda n: settles(comparison, 1 / growth, n, confidence), 1, MOST_WEEKS)


def compared_groups(planner: Planner, comparison: Row) -> list[TrafficGroup]:
    named = groups_by_name(planner.groups, comparison["level"])
    sides = [*named.get(comparison["baseline"], ()), *named.get(comparison["candidate"], ())]
    groups = [group for group in sides if not group.pool]
    if comparison["design"] == "paired":
        return groups
    return [group for group in groups if (group.key.paired if comparison["design"] == "shadow" else group.is_served)]


def labels_to_settle(
    planner: Planner, groups: Sequence[TrafficGroup], comparison: Row, today: LabelBudget, weeks: int
) -> int | None:
    """Return the labels a week that would settle it in so many weeks, or None where the whole sample would not."""
    variance = planner.variance(tuple(groups), today)

    def is_enough(n: int) -> bool:
        ratio = planner.variance(tuple(groups), LabelBudget(0, n)) / variance if variance else 1
        return settles(comparison, ratio, weeks, planner.confidence)

    # Round counts say all that a forecast knows, and other comparisons have had most of them worked out already.
    fewest = min(sum(planner.counts(today).values()), planner.n_sampled)
    return first_enough(is_enough, round_counts(fewest, planner.n_sampled))


def build_waits(calibrations: Calibrations) -> None:
    latest = dict(sorted(week_digests(calibrations.store, calibrations.settings, DECISIVE).items())[-1:])
    refresh(calibrations.store, COMPARISON_WAITS, latest, partial(_rows, calibrations))


def _rows(calibrations: Calibrations, week: date) -> Iterator[Row]:
    store, settings = calibrations.store, calibrations.settings
    unsettled = store.rows(
        f"""FROM ({LATEST_AUDITED})
        SEMI JOIN (FROM policy_comparisons WHERE week = $week) USING (criterion, baseline, candidate)
        WHERE decision = 'inconclusive' AND fell_in IS NULL AND delta IS NOT NULL ORDER BY ALL""",
        week=week,
    )
    if not unsettled:
        return
    planner_of = cache(partial(planner_for, calibrations))
    today = usual_budget(store, settings)
    for row in unsettled:
        is_exact = row["criterion"] in settings.criteria and row["criterion"] not in settings.labelled_criteria
        if is_exact or is_under_floor(row):
            continue
        try:
            planner = planner_of(row["criterion"])
        except InputError:
            # It has no recent labels to plan from.
            continue
        groups = compared_groups(planner, row)
        for weeks in HORIZONS if groups else ():
            yield {
                **{name: row[name] for name in ("criterion", "baseline", "candidate")},
                "n_weeks": weeks,
                "labels_now": sum(planner.counts(today).values()),
                "labels_needed": labels_to_settle(planner, groups, row, today, weeks),
            }
