"""How often each person's Pass and Fail are wrong, going by the items that were read again.

Each read is wrong with a chance that depends on its reader and the truth alone (Dawid and Skene, 1979). A ruling is the
truth. Which items are read again may depend on their labels and verdicts.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from judge_pipeline.stats.estimate import Floats

# Many short chains run side by side, which costs numpy little more than one.
CHAINS, WARM_UP, KEPT = 40, 30, 25
# Before any item is read twice, people are taken to be wrong on about one in twenty.
PRIOR_WRONG, PRIOR_RIGHT = 0.5, 8.5
# A person is taken to be like the team as far as this many reads would show it.
LIKENESS = 6
LEAST_SHAPE = 0.1
LEAST_RATE = 1e-5


class Read(NamedTuple):
    reader: str
    passes: bool


class Item(NamedTuple):
    """`reads` are the annotators' decided labels, in the order in which they were asked for."""

    verdict: str
    reads: tuple[Read, ...]
    ruling: bool | None = None

    @property
    def shows_an_error(self) -> bool:
        return len({*(read.passes for read in self.reads), self.ruling} - {None}) > 1

    @property
    def is_read_again(self) -> bool:
        return len(self.reads) + (self.ruling is not None) > 1


class Rates(NamedTuple):
    """Draws of the chance that a true Fail is labelled Pass, and of the chance that a true Pass is labelled Fail."""

    false_pass: Floats
    false_fail: Floats


class ErrorRates:
    """The posterior of everyone's error rates, by Gibbs sampling. Each week and verdict has its own pass rate."""

    def __init__(self, weeks: Sequence[Sequence[Item]], rng: np.random.Generator) -> None:
        patterns = Counter((number, item) for number, items in enumerate(weeks) for item in items if item.reads)
        self._readers = sorted({read.reader for _, item in patterns for read in item.reads})
        self._n_items = np.array(list(patterns.values()))
        self._passes = np.array([self._tally(item, True) for _, item in patterns])
        self._fails = np.array([self._tally(item, False) for _, item in patterns])
        self._certainty = np.array([{None: 0, True: np.inf, False: -np.inf}[item.ruling] for _, item in patterns])
        classes = [(number, item.verdict) for number, item in patterns]
        distinct = sorted(set(classes))
        self._in_class = np.array([[own == each for each in distinct] for own in classes], dtype=float)
        # Someone who has left says nothing of a newcomer.
        latest = {read.reader for item in weeks[-1] for read in item.reads}
        self._in_team = np.array([reader in latest or not latest for reader in self._readers], dtype=float)
        self._draws = self._sample(rng)

    def of(self, readers: Iterable[str]) -> Rates:
        """Return the mean rates of these readers, each of whom counts as often as they are named."""
        counts = Counter(readers)
        shares = np.array([counts[reader] for reader in self._readers]) / counts.total()
        return Rates(self._draws.false_pass @ shares, self._draws.false_fail @ shares)

    def _tally(self, item: Item, passes: bool) -> list[int]:
        return [item.reads.count(Read(reader, passes)) for reader in self._readers]

    def _sample(self, rng: np.random.Generator) -> Rates:
        false_pass = false_fail = np.full((CHAINS, len(self._readers)), 0.05)
        pass_rates = np.full((CHAINS, self._in_class.shape[1]), 0.5)
        kept = []
        for _ in range(WARM_UP + KEPT):
            odds = logit(pass_rates) @ self._in_class.T + self._certainty
            odds += np.log((1 - false_fail) / false_pass) @ self._passes.T
            odds += np.log(false_fail / (1 - false_pass)) @ self._fails.T
            true_passes = rng.binomial(self._n_items, expit(odds))
            true_fails = self._n_items - true_passes
            pass_rates = _beta(true_passes @ self._in_class + 0.5, true_fails @ self._in_class + 0.5, rng)
            false_pass = self._draw_rates(true_fails @ self._passes, true_fails @ self._fails, rng)
            false_fail = self._draw_rates(true_passes @ self._fails, true_passes @ self._passes, rng)
            kept.append((false_pass, false_fail))
        return Rates(*(np.concatenate(draws) for draws in zip(*kept[WARM_UP:], strict=True)))

    def _draw_rates(self, n_wrong: Floats, n_right: Floats, rng: np.random.Generator) -> Floats:
        team = _beta(n_wrong @ self._in_team + PRIOR_WRONG, n_right @ self._in_team + PRIOR_RIGHT, rng)[:, None]
        return _beta(n_wrong + LIKENESS * team + LEAST_SHAPE, n_right + LIKENESS * (1 - team) + LEAST_SHAPE, rng)


def _beta(above: Floats, below: Floats, rng: np.random.Generator) -> Floats:
    return np.clip(rng.beta(above, below), LEAST_RATE, 1 - LEAST_RATE)
