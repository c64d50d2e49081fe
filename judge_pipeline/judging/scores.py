"""Scores: read from a record, and weighted by token probabilities."""

import json
import math
import re
from contextlib import suppress

from judge_pipeline.config.rubrics import Rubric
from judge_pipeline.judging.outcomes import Outcome, unscored

# With less of the probability on the scale's own tokens, a weighted mean of them would say little.
LEAST_MASS_ON_SCALE = 0.25


def outcome_of(rubric: Rubric, answer: str, reasoning: str | None = None) -> Outcome:
    """An answer in the rubric's own terms. Anything else is unscored, never a tie or a middle score."""
    label = {each.casefold(): each for each in rubric.labels}.get(answer.casefold())
    if label is None:
        return unscored(f"unreadable reply: its answer is not one of {', '.join(rubric.choices)}")
    if rubric.kind == "score":
        return Outcome("scored", reasoning=reasoning, score=rubric.score_of(label), score_method="stated")
    return Outcome(label, reasoning=reasoning)


def recorded_outcome(rubric: Rubric, written: str, reasoning: str | None) -> Outcome:
    """Another tool's score may lie between the levels, but not off the scale."""
    with suppress(ValueError):
        if rubric.is_numbered:
            if rubric.scale[0] <= (score := float(written)) <= rubric.scale[1]:
                return Outcome("scored", reasoning=reasoning, score=score, score_method="stated")
            return unscored(f"off the scale: {written} is not from {rubric.scale[0]} to {rubric.scale[1]}")
    return outcome_of(rubric, written, reasoning)


def weighted(outcome: Outcome, rubric: Rubric, logprobs: str | None) -> Outcome:
    """Σ score × probability over the alternatives at the token that gave the score (Liu and others, 2023)."""
    if outcome.score is None or not logprobs:
        return outcome
    stated = rubric.label_of(outcome.score)
    for token in reversed(json.loads(logprobs)):
        if _level(token["token"], rubric) == stated:
            chances = [
                (label, math.exp(each["logprob"])) for each in token["top"] if (label := _level(each["token"], rubric))
            ]
            mass = sum(chance for _, chance in chances)
            # Some tokenizers spell 10 as 1 and 0, and then a likely 1 could be either.
            is_ambiguous = "10" in rubric.labels and "10" not in dict(chances) and dict(chances).get("1", 0) > 0.01
            if mass < LEAST_MASS_ON_SCALE or is_ambiguous:
                break
            score = sum((rubric.score_of(label) or 0) * chance for label, chance in chances) / mass
            return outcome._replace(score=round(score, 6), score_method="probability_weighted")
    return outcome


def _level(token: str, rubric: Rubric) -> str | None:
    """A number is a whole token. A name may be spread over several, and is known by its start."""
    text = re.sub(r'[\s":,}]', "", token).casefold()
    fits = [
        label for label in rubric.labels if (label == text if rubric.is_numbered else label.casefold().startswith(text))
    ]
    return fits[0] if text and len(fits) == 1 else None
