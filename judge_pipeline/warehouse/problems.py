"""How a stage reports trouble without stopping the rest of the run."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from judge_pipeline.schema.problems import PROBLEMS
from judge_pipeline.warehouse.store import Store

Severity = Literal["warning", "bad_input", "failure"]


class Problem(NamedTuple):
    message: str
    severity: Severity = "warning"


def report_problems(store: Store, stage: str, problems: Iterable[Problem]) -> None:
    """Replace what the stage reported before."""
    rows = [{"stage": stage, **problem._asdict()} for problem in dict.fromkeys(problems)]
    store.replace(PROBLEMS, rows, "stage = $stage", stage=stage)


def problems_of(store: Store, stages: Sequence[str] | None = None) -> list[Problem]:
    """Return what these stages have reported, or all stages, to be shown to people. Errors come first."""
    rows = store.rows(
        """SELECT message, severity FROM problems WHERE $stages::VARCHAR[] IS NULL OR list_contains($stages, stage)
        ORDER BY severity = 'warning', stage, message""",
        stages=stages,
    )
    return [Problem(**row) for row in rows]
