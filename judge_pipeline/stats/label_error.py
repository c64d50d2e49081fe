"""How often people's Pass and Fail are wrong, and what a label is worth once that is allowed for.

Each read of an item is wrong with a chance that depends on the truth alone, apart from the other reads (Dawid and
Skene, 1979). An adjudicator's ruling is the truth. Which items are read again may depend on their labels and verdicts.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from judge_pipeline.stats.estimate import Estimate, Floats, tails

# The error rates that are considered. They lie evenly on the square-root scale, which makes Jeffreys' prior flat.
RATES = 0.45 * ((np.arange(48) + 0.5) / 48) ** 2
FALSE_PASS, FALSE_FAIL = np.meshgrid(RATES, RATES, indexing="ij")
# Before any item is read twice, people are taken to be wrong on about one in twenty.
LOG_PRIOR = 8 * (np.log1p(-FALSE_PASS) + np.log1p(-FALSE_FAIL))
# The same for the true pass rate among a week's items with one verdict.
PASS_RATES = np.sin((np.arange(40) + 0.5) / 40 * np.pi / 2) ** 2


class Item(NamedTuple):
    """`reads` are the annotators' decided labels in the order in which they were asked for, with Pass as True."""

    verdict: str
    reads: tuple[bool, ...]
    ruling: bool | None = None

    @property
    def shows_an_error(self) -> bool:
        return len({*self.reads, self.ruling} - {None}) > 1

    @property
    def is_read_again(self) -> bool:
        return len(self.reads) + (self.ruling is not None) > 1


class Worth(NamedTuple):
    """What an item counts as, and how far the uncertainty in the error rates may move that."""

    value: float
    shift: float


def log_likelihood(items: Iterable[Item]) -> Floats:
    """Return it for each pair of error rates, from one week's items. Each verdict has its own unknown pass rate."""
    patterns: dict[str, Counter[tuple[int, int, bool | None]]] = defaultdict(Counter)
    for item in items:
        patterns[item.verdict][item.reads.count(True), item.reads.count(False), item.ruling] += 1
    whole = np.zeros_like(LOG_PRIOR)
    for counts in patterns.values():
        by_pass_rate = np.zeros((len(PASS_RATES), *LOG_PRIOR.shape))
        for pattern, count in counts.items():
            by_pass_rate += count * _log_chance(*pattern)
        highest = by_pass_rate.max(axis=0)
        whole += highest + np.log(np.exp(by_pass_rate - highest).sum(axis=0))
    return np.asarray(whole)


@cache
def _log_chance(n_pass: int, n_fail: int, ruling: bool | None) -> Floats:
    if_pass = (ruling is not False) * (1 - FALSE_FAIL) ** n_pass * FALSE_FAIL**n_fail
    if_fail = (ruling is not True) * FALSE_PASS**n_pass * (1 - FALSE_PASS) ** n_fail
    rates = PASS_RATES[:, None, None]
    return np.asarray(np.log(rates * if_pass + (1 - rates) * if_fail))


class ErrorRates:
    """What is known of the chance that a true Fail is labelled Pass, and that a true Pass is labelled Fail."""

    def __init__(self, log_likelihoods: Iterable[Floats]) -> None:
        logs = LOG_PRIOR + sum(log_likelihoods)
        weights = np.exp(logs - logs.max())
        self._weights = weights / weights.sum()

    def mean(self, values: Floats) -> float:
        """Average something that is given for each pair of error rates."""
        return float((self._weights * values).sum())

    def deviation(self, values: Floats) -> float:
        return float(self.mean((values - self.mean(values)) ** 2) ** 0.5)

    @cached_property
    def false_pass(self) -> float:
        return self.mean(FALSE_PASS)

    @cached_property
    def false_fail(self) -> float:
        return self.mean(FALSE_FAIL)

    def estimates(self, confidence: float) -> tuple[Estimate, Estimate]:
        """Return the rate of false Passes and that of false Fails."""

        def estimate(value: float, weights: Floats) -> Estimate:
            below = weights.cumsum() - weights / 2
            low, high = np.interp(tails(confidence), below, RATES, left=0)
            return Estimate.holding(value, low, high)

        false_pass = estimate(self.false_pass, self._weights.sum(axis=1))
        false_fail = estimate(self.false_fail, self._weights.sum(axis=0))
        return false_pass, false_fail


def worth_of(items: Sequence[Item], errors: ErrorRates, usual_rates: Mapping[str, float]) -> dict[Item, Worth]:
    """Give each item a value whose expectation is 1 for a true Pass and 0 for a true Fail.

    The items must have been read again by one rule. The value is the chance that the item is a true Pass, stretched
    until it is unbiased, so it can lie outside 0 to 1. `usual_rates` are the verdicts' pass rates, roughly. They decide
    how noisy the values are, and cannot bias them: a new kind of failure counts in full.
    """
    worth = {item: Worth(float(item.ruling), 0) for item in items if not item.reads and item.ruling is not None}
    read = [item for item in items if item.reads]
    steps = _next_steps(read)
    for verdict in {item.verdict for item in read}:
        course = _Course(verdict, steps, errors, usual_rates[verdict])
        own = [item for item in read if item.verdict == verdict]
        chances = [course.final_chance(item) for item in own]
        if_pass = course.expected(True)
        if_fail = course.expected(False)
        shift = errors.deviation((np.mean(chances) - if_fail) / (if_pass - if_fail))
        lowest = errors.mean(if_fail)
        reach = errors.mean(if_pass) - lowest
        for item, chance in zip(own, chances, strict=True):
            worth[item] = Worth((chance - lowest) / reach, shift)
    return worth


# Whether the judge gave a verdict, and the reads so far for and against it.
State = tuple[bool, int, int]
Steps = Mapping[State, Counter[str]]


def _state(verdict: str, n_pass: int, n_fail: int) -> State:
    if verdict == "fail":
        return True, n_fail, n_pass
    return verdict == "pass", n_pass, n_fail


def _next_steps(items: Iterable[Item]) -> Steps:
    """Count how often each state was followed by another read, a ruling, or nothing."""
    steps: dict[State, Counter[str]] = defaultdict(Counter)
    for item in items:
        last_step = "nothing" if item.ruling is None else "ruling"
        for n_reads in range(1, len(item.reads) + 1):
            so_far = item.reads[:n_reads]
            state = _state(item.verdict, so_far.count(True), so_far.count(False))
            steps[state]["read" if n_reads < len(item.reads) else last_step] += 1
    return dict(steps)


class _Course:
    """The ways in which an item with one verdict may be read and settled."""

    def __init__(self, verdict: str, steps: Steps, errors: ErrorRates, usual_rate: float) -> None:
        self._verdict, self._steps, self._errors, self._usual_rate = verdict, steps, errors, usual_rate
        self._from_state = cache(self._expected_from)

    def final_chance(self, item: Item) -> float:
        if item.ruling is not None:
            return float(item.ruling)
        return self._chance_of_pass(item.reads.count(True), item.reads.count(False))

    def expected(self, is_pass: bool) -> Floats:
        """Return the expected final chance of an item with this truth, for each pair of error rates."""
        return self._after_a_read(is_pass, 0, 0)

    def _chance_of_pass(self, n_pass: int, n_fail: int) -> float:
        false_pass, false_fail = self._errors.false_pass, self._errors.false_fail
        if_pass = self._usual_rate * (1 - false_fail) ** n_pass * false_fail**n_fail
        if_fail = (1 - self._usual_rate) * false_pass**n_pass * (1 - false_pass) ** n_fail
        return if_pass / (if_pass + if_fail)

    def _after_a_read(self, is_pass: bool, n_pass: int, n_fail: int) -> Floats:
        says_pass = 1 - FALSE_FAIL if is_pass else FALSE_PASS
        after_pass = self._from_state(is_pass, n_pass + 1, n_fail)
        after_fail = self._from_state(is_pass, n_pass, n_fail + 1)
        return np.asarray(says_pass * after_pass + (1 - says_pass) * after_fail)

    def _expected_from(self, is_pass: bool, n_pass: int, n_fail: int) -> Floats | float:
        steps = self._steps.get(_state(self._verdict, n_pass, n_fail), Counter(nothing=1))
        expected: Floats | float = steps["nothing"] * self._chance_of_pass(n_pass, n_fail) + steps["ruling"] * is_pass
        if steps["read"]:
            expected = expected + steps["read"] * self._after_a_read(is_pass, n_pass, n_fail)
        return expected / steps.total()


def nudges_into_range(means: Floats, weights: Floats) -> Floats:
    """Return what to add to each mean so that all lie from 0 to 1.

    Cutting each off alone would bias their weighted mean, so what one loses the others gain, as far as they can.
    """
    wanted = np.clip(np.average(means, weights=weights), 0, 1)
    # The weighted mean rises with a common offset, in straight lines between these.
    corners = np.sort(np.concatenate([-means, 1 - means]))
    reached = np.average(np.clip(means + corners[:, None], 0, 1), axis=1, weights=weights)
    return np.asarray(np.clip(means + np.interp(wanted, reached, corners), 0, 1) - means)
