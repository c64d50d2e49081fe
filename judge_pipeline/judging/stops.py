"""Remember what stopped judging, such as a bad key or a spent quota, until a week is judged again."""

from collections.abc import Sequence
from datetime import date

from judge_pipeline.schema.judging import JUDGING_STOPS
from judge_pipeline.warehouse.problems import Problem, report_problems
from judge_pipeline.warehouse.store import Store


def judging_stopped(store: Store) -> str | None:
    """Return what the last judging met that a person must mend, or None if there was nothing."""
    messages = store.column("SELECT message FROM judging_stops ORDER BY message")
    return " ".join(messages) or None


def report_stage(
    store: Store, stage: str, stops: Sequence[str], warnings: Sequence[Problem], week: date | None = None
) -> None:
    """Replace what a stage of judging reported before. `week` is given where the stage judges that week's sample."""
    with store.transaction():
        store.execute("DELETE FROM judging_stops WHERE stage = $stage", stage=stage)
        if not stops:
            report_problems(store, stage, warnings)
        elif judging_stopped(store):
            # The same bad key has often stopped an earlier stage, and is reported once.
            report_problems(store, stage, [])
        else:
            store.append(JUDGING_STOPS, [{"stage": stage, "week": week, "message": message} for message in stops])
            report_problems(store, stage, [Problem(message, "failure") for message in stops])


def retire_stops(store: Store) -> None:
    """Only the last judging can be a failure. A week that was stopped before it stays marked as unfinished."""
    for stage, week in store.column("SELECT DISTINCT (stage, week) FROM judging_stops"):
        unfinished = Problem(f"Judging of week {week} was stopped. Finish it with `judge-pipeline run --week {week}`.")
        report_problems(store, stage, [unfinished] if week else [])
    store.execute("DELETE FROM judging_stops")
