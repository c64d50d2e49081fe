"""What the kinds say, as SQL. Each argument is an SQL expression, and `kind` gives the name of a kind."""

from collections.abc import Callable

from judge_pipeline.criteria import KINDS
from judge_pipeline.criteria.kind import Kind


def by_kind(kind: str, expression_of: Callable[[type[Kind]], object]) -> str:
    """Return SQL that chooses among the kinds' own expressions."""
    cases = " ".join(f"WHEN '{name}' THEN {expression_of(each)}" for name, each in KINDS.items())
    return f"(CASE {kind} {cases} END)"


def judges_pairs(kind: str) -> str:
    return by_kind(kind, lambda each: each.judges_pairs)


def judges_score(verdict: str, score: str) -> str:
    """Return SQL for the score of a stored verdict, which is NULL if it is unscored.

    It needs no kind, so two kinds that share a label must give it the same score.
    """
    fixed = [each() for each in KINDS.values() if not each.has_levels]
    cases = " ".join(f"WHEN '{label}' THEN {each.score_of(label)}" for each in fixed for label in each.labels)
    return f"coalesce({score}, (CASE {verdict} {cases} END)::DOUBLE)"


def value_of(score: str, lowest: str, highest: str) -> str:
    """Return SQL that brings a score on the given scale to between 0 and 1."""
    return f"(({score}) - {lowest}) / ({highest} - {lowest})"


def recorded_verdict(kind: type[Kind], written: str) -> str:
    """Return SQL that turns a trimmed, lower-cased cell of a verdict file into what is stored, or else NULL."""
    words = kind.recorded_words()
    if words is None:
        return written
    cases = " ".join(f"WHEN '{word}' THEN '{label}'" for word, label in words.items())
    return f"(CASE {written} {cases} END)"
