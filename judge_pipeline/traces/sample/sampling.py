"""Decide whether a week is drawn now: for the first time, or again for traces that came late."""

from datetime import date

from judge_pipeline.errors import InputError
from judge_pipeline.project import Project
from judge_pipeline.schema.traces import (
    HELD_WEEKS,
    LATENCIES,
    RELEASED_TRACES,
    SEEN_TRACES,
    TRACE_SAMPLE,
    TRACE_SIZES,
    TRACES,
    TRAFFIC_BATCHES,
    WEEK_STARTS,
)
from judge_pipeline.traces.boundaries import fix_week_starts
from judge_pipeline.traces.sample.drawing import draw_batches
from judge_pipeline.traces.sample.holds import Hold, record_hold
from judge_pipeline.traces.sample.late import WEEKS_TO_DRAW_AGAIN
from judge_pipeline.traces.sample.pairs import pair_shadow_answers
from judge_pipeline.warehouse.problems import report_problems
from judge_pipeline.warehouse.store import Store
from judge_pipeline.warehouse.writers import Writer
from judge_pipeline.weeks import week_of

WRITER = Writer(
    writes=(
        TRACES,
        TRACE_SIZES,
        TRACE_SAMPLE,
        TRAFFIC_BATCHES,
        LATENCIES,
        SEEN_TRACES,
        RELEASED_TRACES,
        WEEK_STARTS,
        HELD_WEEKS,
    ),
    reads=("indexed_traces", "trace_files", "trace_parts", "erased_traces", "trace_file_days", "late_traces"),
    # A draw takes the traces that waited. Those that come from another week bring their verdicts and strata.
    amends=("late_traces", "drawn_days", "judge_verdicts", "audit_sample", "shared_set"),
)

# Of the week before. The hours between two time zones stay below it.
SPILL_OVER = 0.1


def draw_sample(store: Store, project: Project, week: date) -> Hold | None:
    """Draw what the week has to draw, from the index as it is. Return what kept it from that."""
    if week != week_of(week):
        raise InputError(f"{week} is not a Monday. Its week is {week_of(week)}.")
    hold = None
    if not is_drawn(store, week) or week in store.column(WEEKS_TO_DRAW_AGAIN):
        hold = _obstacle(store, week) or _draw(store, project, week)
    pair_shadow_answers(store, project.settings, week)
    record_hold(store, week, hold)
    return hold


def is_drawn(store: Store, week: date) -> bool:
    return bool(store.value("SELECT count(*) FROM traffic_batches WHERE week = $week", week=week))


def has_traces(store: Store, week: date) -> bool:
    return bool(store.value("SELECT count(*) FROM trace_file_days WHERE day BETWEEN $week AND $week + 6", week=week))


def _draw(store: Store, project: Project, week: date) -> Hold | None:
    """Return what stopped the draw, which then stores nothing."""
    what = "has late traces that are" if is_drawn(store, week) else "is"
    try:
        with store.transaction():
            report_problems(store, f"sample {week}", draw_batches(store, project, week))
            fix_week_starts(store, project.settings.timezone)
    except InputError as error:
        return Hold("clashing_traces", f"Week {week} {what} not sampled yet. {error}")
    return None


def _obstacle(store: Store, week: date) -> Hold | None:
    unreadable = store.value("SELECT min(file) FROM trace_files WHERE severity = 'bad_input'")
    if unreadable:
        return Hold(
            "unusable_file",
            f"Week {week} waits for {unreadable}, which cannot be used, so that no sample is drawn from half the "
            "data. Mend or remove that, and run the week again.",
        )
    if not has_traces(store, week):
        return Hold("no_traces", f"Week {week} has no traces. Put its export in traces/, and run the week again.")
    if is_spill_over(store, week):
        message = f"Week {week} waits for its export: it has only a few traces, all from its first day."
        return Hold("spill_over", message)
    return None


def is_spill_over(store: Store, week: date) -> bool:
    """Whether all there is of a week is the end of the export of the week before. It is not worth a sheet."""
    (rows,) = store.rows(
        """SELECT max(day) AS last_day, sum(n_rows) FILTER (day >= $week) AS own,
            coalesce(sum(n_rows) FILTER (day BETWEEN $week - 7 AND $week - 1), 0) AS before
        FROM trace_file_days""",
        week=week,
    )
    if rows["last_day"] != week or is_drawn(store, week):
        return False
    return bool(rows["own"] < SPILL_OVER * rows["before"])
