"""The kinds of criterion. To add one, write a subclass of `Kind` and list it here."""

from judge_pipeline.criteria.kind import Kind
from judge_pipeline.criteria.pairwise import Pairwise
from judge_pipeline.criteria.pass_fail import PassFail
from judge_pipeline.criteria.score import Score

KINDS: dict[str, type[Kind]] = {kind.name: kind for kind in (PassFail, Score, Pairwise)}
DEFAULT_KIND = PassFail.name
