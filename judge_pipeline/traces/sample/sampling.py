"""Decide whether a week is drawn now: for the first time, or again for traces that came late."""

from datetime import date

from judge_pipeline.errors import InputError
from judge_pipeline.project import Project
from judge_pipeline.traces.boundaries import fix_week_starts
from judge_pipeline.traces.index.indexing import index_trace_files
from judge_pipeline.traces.sample.drawing import draw_batches
from judge_pipeline.traces.sample.pairs import pair_shadow_answers
from judge_pipeline.traces.traffic.baselines import choose_comparisons
from judge_pipeline.traces.traffic.summary import summarize_traffic
from judge_pipeline.warehouse.problems import Problem, report_problems
from judge_pipeline.warehouse.store import Store
from judge_pipeline.weeks import week_of

# Of the week before. The hours between two time zones stay below it.
SPILL_OVER = 0.1


def draw_sample(store: Store, project: Project, week: date) -> bool:
    """Draw what the week has to draw. Return whether it has a sample, from now or before."""
    if week != week_of(week):
        raise InputError(f"{week} is not a Monday. Its week is {week_of(week)}.")
    if _has_traces_to_draw(store, week):
        # The draw trusts the index's row numbers, so the index has to be current.
        index_trace_files(store, project)
    hold = None
    if _has_traces_to_draw(store, week):
        hold = _obstacle(store, week) or _draw(store, project, week)
    with store.transaction():
        pair_shadow_answers(store, project.settings, week)
        summarize_traffic(store, project.settings)
        report_problems(store, f"hold {week}", [hold] if hold else [])
    return _is_drawn(store, week)


def _is_drawn(store: Store, week: date) -> bool:
    return bool(store.value("SELECT count(*) FROM traffic_batches WHERE week = $week", week=week))


def _has_traces_to_draw(store: Store, week: date) -> bool:
    return not _is_drawn(store, week) or bool(
        store.value("SELECT needs_draw FROM drawn_weeks WHERE week = $week", week=week)
    )


def _draw(store: Store, project: Project, week: date) -> Problem | None:
    """Return what stopped the draw, which then stores nothing."""
    what = "has late traces that are" if _is_drawn(store, week) else "is"
    try:
        with store.transaction():
            report_problems(store, f"sample {week}", draw_batches(store, project, week))
            fix_week_starts(store, project.settings.timezone)
            choose_comparisons(store)
    except InputError as error:
        return Problem(f"Week {week} {what} not sampled yet. {error}", "bad_input")
    return None


def _obstacle(store: Store, week: date) -> Problem | None:
    if unreadable := store.value("SELECT min(file) FROM trace_files WHERE severity = 'bad_input'"):
        return Problem(
            f"Week {week} waits for {unreadable}, which cannot be used, so that no sample is drawn from half the "
            "data. Fix or remove that file, and run the week again."
        )
    if not store.value("SELECT n_rows FROM trace_weeks WHERE week = $week", week=week):
        return Problem(f"Week {week} has no traces. Put its export in traces/, and run the week again.")
    if is_spill_over(store, week):
        return Problem(f"Week {week} waits for its export: it has only a few traces, all from its first day.")
    return None


def is_spill_over(store: Store, week: date) -> bool:
    """Whether all there is of a week is the end of the export of the week before. It is not worth a sheet."""
    (rows,) = store.rows(
        """SELECT max(day) AS last_day, sum(n_rows) FILTER (day >= $week) AS own,
            coalesce(sum(n_rows) FILTER (day BETWEEN $week - 7 AND $week - 1), 0) AS before
        FROM trace_file_days""",
        week=week,
    )
    return bool(rows["last_day"] == week and rows["own"] < SPILL_OVER * rows["before"]) and not _is_drawn(store, week)
