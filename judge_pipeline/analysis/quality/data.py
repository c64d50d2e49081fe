"""Checks on the traffic."""

from judge_pipeline.analysis.quality.check import check
from judge_pipeline.config.settings import Settings
from judge_pipeline.formatting import listed
from judge_pipeline.warehouse.store import Store
from judge_pipeline.weeks import WEEK, last_complete_week


@check
def stale_data(store: Store, settings: Settings) -> list[str]:
    """The last complete week is published. Freshness alone would pass on a rerun of an old week."""
    latest, expected = store.value("SELECT max(week) FROM traffic"), last_complete_week(settings.timezone)
    if latest is None or latest >= expected:
        return []
    return [
        f"The latest published week is {latest}, {(expected - latest) // WEEK} behind the last complete week, "
        f"{expected}. Add newer traces and run again."
    ]


@check
def traffic_is_whole(store: Store, settings: Settings) -> list[str]:
    """None of the latest four weeks lacks its usual days or models, and no week has late traces left to sample."""
    gaps = store.rows("""
        SELECT week, list(gap ORDER BY rowid) AS gaps FROM traffic_gaps
        WHERE NOT is_confirmed AND week > (SELECT max(week) FROM drawn_weeks) - 28 GROUP BY week ORDER BY week
    """)
    waiting = store.rows("FROM drawn_weeks WHERE needs_draw ORDER BY week")
    return [
        f"The week of {row['week']} is incomplete: it lacks the usual traffic of {listed(row['gaps'])}. Add the "
        "missing export, or join a renamed model's names under `aliases`. If there really was none, say so: "
        f"`judge-pipeline confirm --week {row['week']}`."
        for row in gaps
    ] + [
        f"The week of {row['week']} has {row['n_waiting']:,} late traces that are not sampled yet, and widen its "
        f"intervals. Run `judge-pipeline run --week {row['week']}`."
        for row in waiting
    ]


@check
def whole_texts(store: Store, settings: Settings) -> list[str]:
    """No sampled trace of the latest week was cut short by the tool that logged it."""
    rows = store.rows("""
        SELECT week, count(*) AS n, count(*) FILTER (is_cut AND NOT is_erased) AS n_cut
        FROM trace_sample JOIN traces USING (week, trace_id)
        WHERE week = (SELECT max(week) FROM drawn_weeks) GROUP BY week HAVING n_cut > 0
    """)
    return [
        f"{row['n_cut']:,} of {row['n']:,} sampled traces in the week of {row['week']} were cut short when they were "
        "logged. They are unscored and on no sheet, and widen the intervals. For LiteLLM's spend logs, raise "
        "MAX_STRING_LENGTH_PROMPT_IN_DB on the proxy."
        for row in rows
    ]
