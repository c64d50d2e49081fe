"""What a recorded verdict may be, for each kind of criterion."""

from typing import NamedTuple

from judge_pipeline.criteria import DEFAULT_KIND, KINDS
from judge_pipeline.criteria.sql import recorded_verdict

__all__ = ["DEFAULT_KIND", "RULES"]


class VerdictRule(NamedTuple):
    # SQL that turns `written`, a trimmed and lower-cased cell, into the stored verdict or NULL.
    verdict: str
    expected: str


RULES = {name: VerdictRule(recorded_verdict(kind, "written"), kind.recorded_advice()) for name, kind in KINDS.items()}
