"""A hold is the reason why a run could not draw a week."""

from datetime import date
from typing import Literal, NamedTuple

from judge_pipeline.schema.traces import HELD_WEEKS
from judge_pipeline.traces.sample.late import WEEKS_TO_DRAW_AGAIN
from judge_pipeline.warehouse.problems import Problem, Severity, report_problems
from judge_pipeline.warehouse.store import Store

Cause = Literal["no_traces", "spill_over", "unusable_file", "clashing_traces"]

# The traces that clashed were taken back, so these weeks have nothing left to draw.
SETTLED = f"""
SELECT week FROM held_weeks
WHERE cause = 'clashing_traces' AND week NOT IN ({WEEKS_TO_DRAW_AGAIN}) AND (
    week IN (SELECT week FROM traffic_batches)
    OR week NOT IN (SELECT date_trunc('week', day) FROM trace_file_days)
)
"""


class Hold(NamedTuple):
    cause: Cause
    message: str

    @property
    def needs_mending(self) -> bool:
        """A person has to change a file. The other holds end when the traces come."""
        return self.cause in ("unusable_file", "clashing_traces")


def record_hold(store: Store, week: date, hold: Hold | None) -> None:
    """Replace what held the week before."""
    rows, problems = [], []
    if hold:
        # An unusable file is an error of its own, and is not counted twice.
        severity: Severity = "bad_input" if hold.cause == "clashing_traces" else "warning"
        rows.append({"week": week, "cause": hold.cause})
        problems.append(Problem(hold.message, severity))
    with store.transaction():
        store.replace(HELD_WEEKS, rows, "week = $week", week=week)
        report_problems(store, f"hold {week}", problems)


def release_settled_holds(store: Store) -> None:
    if store.value("SELECT count(*) FROM held_weeks"):
        for week in store.column(SETTLED):
            record_hold(store, week, None)
