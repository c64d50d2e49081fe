"""Weight a judge's score by its token probabilities."""

import json
import math
import re
from collections import defaultdict

from judge_pipeline.config.rubrics import Rubric
from judge_pipeline.judging.outcomes import Outcome

# With less of the probability on the scale's own tokens, a weighted mean of them would say little.
LEAST_MASS_ON_SCALE = 0.25


def weighted(outcome: Outcome, rubric: Rubric, logprobs: str | None) -> Outcome:
    """Take Σ score × probability over the alternatives at the token that gave the score (Liu and others, 2023)."""
    if outcome.score is None or not logprobs:
        return outcome
    chances = _chances_of_levels(logprobs, rubric.label_of(outcome.score), rubric)
    mass = sum(chances.values())
    # Some tokenizers spell 10 as 1 and 0, and then a likely 1 could be either.
    is_ambiguous = "10" in rubric.labels and "10" not in chances and chances.get("1", 0) > 0.01
    if mass < LEAST_MASS_ON_SCALE or is_ambiguous:
        return outcome
    score = sum((rubric.score_of(label) or 0) * chance for label, chance in chances.items()) / mass
    return outcome._replace(score=round(score, 6), score_method="probability_weighted")


def _chances_of_levels(logprobs: str, stated: str, rubric: Rubric) -> dict[str, float]:
    """Return each level's probability at the last token that gives the stated level."""
    chances: dict[str, float] = defaultdict(float)
    stating = [token for token in json.loads(logprobs) if _level(token["token"], rubric) == stated]
    if stating:
        for alternative in stating[-1]["top"]:
            label = _level(alternative["token"], rubric)
            if label:
                chances[label] += math.exp(alternative["logprob"])
    return chances


def _level(token: str, rubric: Rubric) -> str | None:
    """A number is a whole token. A name may be spread over several, and is known by its start."""
    text = re.sub(r'[\s":,}]', "", token).casefold()
    if rubric.is_numbered:
        fits = [label for label in rubric.labels if label == text]
    else:
        fits = [label for label in rubric.labels if label.casefold().startswith(text)]
    return fits[0] if text and len(fits) == 1 else None
