"""What a run would ask and pay, without asking."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import NamedTuple

from judge_pipeline.config.judges import Judge
from judge_pipeline.judging.llm.call_pool import CallPool, Question
from judge_pipeline.judging.llm.client import CallKey
from judge_pipeline.judging.llm.endpoint import CHARACTERS_A_TOKEN
from judge_pipeline.judging.llm.failures import CallError
from judge_pipeline.judging.llm.litellm_setup import load_litellm
from judge_pipeline.project import Project
from judge_pipeline.warehouse.store import Row, Store

# For a model that has not answered yet. Reasoning models use more.
GUESSED_REPLY_TOKENS = 200
HISTORY = """
SELECT avg(output_tokens) AS reply_tokens,
    sum(cost_usd) / sum(input_tokens + output_tokens) FILTER (cost_usd > 0) AS price
FROM judge_calls WHERE model = $model
"""


class Quote(NamedTuple):
    criterion: str
    model: str
    calls: int
    input_tokens: int
    output_tokens: int
    cost_usd: float | None


class CallCounter(CallPool):
    """Stands in for the call pool, and counts the questions that have no stored answer."""

    makes_calls = False

    def __init__(self, store: Store, project: Project) -> None:
        super().__init__(store, project)
        self._prompt_tokens: dict[tuple[str, str], dict[CallKey, int]] = defaultdict(dict)
        self._judges: dict[str, Judge] = {}

    def answer(
        self, questions: Mapping[CallKey, Question], advance: Callable[[int], None]
    ) -> Mapping[CallKey, Row | CallError]:
        stored = self._stored_calls(questions)
        for key, question in questions.items():
            if key not in stored:
                self._judges[question.spec.name] = question.spec.judge
                self._prompt_tokens[question.task.criterion, question.spec.name][key] = (
                    len(question.prompt) // CHARACTERS_A_TOKEN
                )
        advance(len(questions))
        return stored

    def quotes(self) -> list[Quote]:
        return [self._quote(criterion, model) for criterion, model in sorted(self._prompt_tokens)]

    def _quote(self, criterion: str, model: str) -> Quote:
        """The price is the user's own, else litellm's, else what the model has cost so far."""
        prompts = self._prompt_tokens[criterion, model]
        (history,) = self._store.rows(HISTORY, model=model)
        input_tokens = sum(prompts.values())
        output_tokens = round(len(prompts) * (history["reply_tokens"] or GUESSED_REPLY_TOKENS))
        cost = self._judges[model].price_of(input_tokens, output_tokens)
        if cost is None:
            cost = _list_price(model, len(prompts), input_tokens, output_tokens) or None
        if cost is None and history["price"] is not None:
            cost = history["price"] * (input_tokens + output_tokens)
        return Quote(criterion, model, len(prompts), input_tokens, output_tokens, cost)


def _list_price(model: str, calls: int, input_tokens: int, output_tokens: int) -> float | None:
    """For one average call, as prices rise with a prompt's length. litellm raises a bare Exception for no price."""
    with suppress(Exception):
        return float(calls * sum(load_litellm().cost_per_token(model, input_tokens // calls, output_tokens // calls)))
    return None
