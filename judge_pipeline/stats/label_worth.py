"""What a label is worth, once people's errors are allowed for."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from judge_pipeline.stats.estimate import Floats
from judge_pipeline.stats.label_error import ErrorRates, Item, Rates

# Labels that tell Pass from Fail less than this are stretched no further. Their interval is all but 0 to 1 by then.
LEAST_REACH = 0.1


class Worth(NamedTuple):
    """What an item counts as, and how far the uncertainty in the error rates may move that."""

    value: float
    shift: float


class State(NamedTuple):
    """An item's first label, and how many later reads say the same and the opposite."""

    first: bool
    n_same: int = 0
    n_opposite: int = 0

    def after(self, passes: bool) -> "State":
        is_same = passes == self.first
        return State(self.first, self.n_same + is_same, self.n_opposite + (not is_same))


# By whether the first label is against the verdict, and the later reads: how often each next step was taken.
Steps = Mapping[tuple[bool, int, int], Counter[str]]


def worth_of(items: Sequence[Item], errors: ErrorRates, usual_rates: Mapping[str, float]) -> dict[Item, Worth]:
    """Give each item a value whose expectation is 1 for a true Pass and 0 for a true Fail.

    The items must have been dealt at random, and read again by one rule. The value is the chance that the item is a
    true Pass, stretched until it is unbiased, so it can lie outside 0 to 1. `usual_rates` are the verdicts' pass rates,
    roughly. They decide how noisy the values are, and cannot bias them: a new kind of failure counts in full.
    """
    worth = {item: Worth(float(item.ruling), 0) for item in items if not item.reads and item.ruling is not None}
    read = [item for item in items if item.reads]
    steps = _next_steps(read)
    rates = _rates_by_first_reader(read, errors)
    for verdict in {item.verdict for item in read}:
        own = [item for item in read if item.verdict == verdict]
        n_items = Counter(item.reads[0].reader for item in own)
        courses = {name: _Course(verdict, steps, *rates[name], usual_rates[verdict]) for name in n_items}
        if_pass, if_fail = (
            np.average([course.expected(truth) for course in courses.values()], 0, list(n_items.values()))
            for truth in (True, False)
        )
        reach = np.maximum(if_pass - if_fail, LEAST_REACH)
        chances = [courses[item.reads[0].reader].final_chance(item) for item in own]
        shift = float(np.std((np.mean(chances) - if_fail) / reach))
        for item, chance in zip(own, chances, strict=True):
            worth[item] = Worth(float((chance - if_fail.mean()) / reach.mean()), shift)
    return worth


def _rates_by_first_reader(items: Sequence[Item], errors: ErrorRates) -> dict[str, tuple[Rates, Rates]]:
    """Return each first reader's rates, and the mean rates of those who read their items again."""
    later: dict[str, list[str]] = defaultdict(list)
    for item in items:
        later[item.reads[0].reader] += [read.reader for read in item.reads[1:]]
    return {name: (errors.of([name]), errors.of(others or [name])) for name, others in later.items()}


def _states(item: Item) -> list[State]:
    states = [State(item.reads[0].passes)]
    for read in item.reads[1:]:
        states.append(states[-1].after(read.passes))
    return states


def _key(verdict: str, state: State) -> tuple[bool, int, int]:
    return verdict == ("fail" if state.first else "pass"), state.n_same, state.n_opposite


def _next_steps(items: Iterable[Item]) -> Steps:
    steps: dict[tuple[bool, int, int], Counter[str]] = defaultdict(Counter)
    for item in items:
        *earlier, last = _states(item)
        for state in earlier:
            steps[_key(item.verdict, state)]["read"] += 1
        steps[_key(item.verdict, last)]["nothing" if item.ruling is None else "ruling"] += 1
    return dict(steps)


def _chance_of(passes: bool, truth: bool, rates: Rates) -> Floats:
    wrong = rates.false_fail if truth else rates.false_pass
    return 1 - wrong if passes == truth else wrong


class _Course:
    """The ways in which an item with one verdict and first reader may be read and settled."""

    def __init__(self, verdict: str, steps: Steps, first: Rates, later: Rates, usual_rate: float) -> None:
        self._verdict, self._steps, self._usual_rate = verdict, steps, usual_rate
        self._first, self._later = first, later
        self._chance_of_pass = cache(self._find_chance_of_pass)
        self._expected_from = cache(self._find_expected_from)

    def final_chance(self, item: Item) -> float:
        return self._chance_of_pass(_states(item)[-1]) if item.ruling is None else float(item.ruling)

    def expected(self, truth: bool) -> Floats:
        """Return the expected final chance of an item with this truth, for each draw of the error rates."""
        ways = [
            _chance_of(first, truth, self._first) * self._expected_from(truth, State(first)) for first in (True, False)
        ]
        return np.asarray(ways[0] + ways[1])

    def _find_chance_of_pass(self, state: State) -> float:
        def likelihood(truth: bool) -> float:
            first = _chance_of(state.first, truth, self._first).mean()
            same = _chance_of(state.first, truth, self._later).mean()
            return float(first * same**state.n_same * (1 - same) ** state.n_opposite)

        if_pass = self._usual_rate * likelihood(True)
        return if_pass / (if_pass + (1 - self._usual_rate) * likelihood(False))

    def _find_expected_from(self, truth: bool, state: State) -> Floats | float:
        steps = self._steps.get(_key(self._verdict, state), Counter(nothing=1))
        expected: Floats | float = steps["nothing"] * self._chance_of_pass(state) + steps["ruling"] * truth
        for passes in (True, False) if steps["read"] else ():
            chance = _chance_of(passes, truth, self._later)
            expected = expected + steps["read"] * chance * self._expected_from(truth, state.after(passes))
        return expected / steps.total()
