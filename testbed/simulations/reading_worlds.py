"""Traffic and people for measuring what the reading buys. Every trace comes with its truth."""

from collections.abc import Callable, Iterator
from datetime import date
from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl

from testbed.simulations.public_data import evouna, judged_and_labelled, table

N_TRACES = 3000
WORDS = np.array([f"w{number}" for number in range(600)])
WORD_CHANCES = 1 / np.arange(3, len(WORDS) + 3) / (1 / np.arange(3, len(WORDS) + 3)).sum()
EXCUSES = np.array(["sorry, I cannot check that", "as far as I recall", "you could try asking elsewhere"])

# Given the weeks and random numbers, it yields each week's traces with their `truth` and the judge's `verdict`.
Traffic = Callable[[list[date], np.random.Generator], Iterator[pl.DataFrame]]
# Given a trace, a person's name and random numbers, it says whether they pass the trace, or None if they cannot say.
Reader = Callable[[dict, str, np.random.Generator], bool | None]


class Simulated(NamedTuple):
    """`shares` are the models' parts of the traffic. Each model fails a little more often than the one before."""

    shares: tuple[float, ...] = (0.7, 0.2, 0.1)
    theta: float = 0.85
    tpr: float = 0.95
    tnr: float = 0.8
    # The share of Fails whose text has an excuse in it. So has one Pass in a hundred.
    marked: float = 0
    # From the fourth week on, this share of the plain Passes fails in a way that neither text nor judge shows.
    new_failure: float = 0
    holdout: float = 0

    def __call__(self, weeks: list[date], rng: np.random.Generator) -> Iterator[pl.DataFrame]:
        n = N_TRACES
        for number, week in enumerate(weeks):
            model = rng.choice(len(self.shares), n, p=self.shares)
            hardness = 1 + 0.2 * model
            truth = rng.random(n) >= (1 - self.theta) * hardness / hardness.mean()
            is_marked = rng.random(n) < np.where(truth, 0.01 if self.marked else 0, self.marked)
            passed = rng.random(n) < np.where(truth, self.tpr, 1 - self.tnr)
            if number >= 3:
                truth &= ~(passed & ~is_marked & (rng.random(n) < self.new_failure))
            yield pl.DataFrame(
                {
                    "trace_id": [f"{week}-{index}" for index in range(n)],
                    "model": [f"model-{each}" for each in model],
                    "policy": np.where(
                        rng.random(n) < self.holdout, "holdout", "current" if self.holdout else "default"
                    ),
                    "input": _texts(np.zeros(n, dtype=bool), 6, rng),
                    "output": _texts(is_marked, 25, rng),
                    "truth": truth,
                    "verdict": np.where(passed, "pass", "fail"),
                }
            )


def _texts(is_marked: np.ndarray, n_words: int, rng: np.random.Generator) -> list[str]:
    words = rng.choice(WORDS, (len(is_marked), n_words), p=WORD_CHANCES).astype(object)
    marked = np.flatnonzero(is_marked)
    words[marked, rng.integers(n_words, size=len(marked))] = rng.choice(EXCUSES, len(marked))
    return [" ".join(row) for row in words]


def replayed(traces: Callable[[], pl.DataFrame]) -> Traffic:
    """Deal a public set's requests into the weeks, so that none is in two."""

    def traffic(weeks: list[date], rng: np.random.Generator) -> Iterator[pl.DataFrame]:
        whole = traces().with_columns(verdict=pl.when("passed").then(pl.lit("pass")).otherwise(pl.lit("fail")))
        requests = rng.permutation(whole["request_id"].unique().sort().to_numpy())
        for own in np.array_split(requests, len(weeks)):
            columns = "trace_id", "request_id", "model", "input", "output", "reference", "truth", "verdict"
            yield whole.filter(pl.col("request_id").is_in(own.tolist())).select(columns)

    return traffic


def slipping(false_pass: float, false_fail: float) -> Reader:
    """People who err apart from each other. The adjudicator is right."""

    def read(trace: dict, name: str, rng: np.random.Generator) -> bool:
        chance = 0 if name == "adjudicator" else false_fail if trace["truth"] else false_pass
        return bool(trace["truth"] != (rng.random() < chance))

    return read


def only_ben_errs(trace: dict, name: str, rng: np.random.Generator) -> bool:
    return slipping(0.3 * (name == "ben"), 0)(trace, name, rng)


@cache
def _nq301_labels() -> dict[tuple[str, str], bool]:
    labels = table("nq301", "labels").select("trace_id", "annotator", pl.col("label") == "pass")
    return {(trace_id, name): passed for trace_id, name, passed in labels.iter_rows()}


def nq301_reader(trace: dict, name: str, _: np.random.Generator) -> bool | None:
    """The set's own first two annotators, and its adjudicated label as the ruling."""
    return trace["truth"] if name == "adjudicator" else _nq301_labels().get((trace["trace_id"], name))


class Case(NamedTuple):
    name: str
    traffic: Traffic = Simulated()
    annotators: tuple[str, ...] = ("ana", "ben", "cho")
    reader: Reader = slipping(0, 0)
    has_adjudicator: bool = False
    weeks: int = 8
    settings: dict = {}  # noqa: RUF012
    is_public: bool = False
    counts_only_the_end: bool = False


LONG_TAIL = Simulated((0.76, 0.1, 0.06, 0.04, 0.03, 0.01), tnr=0.4, marked=0.8)
EVOUNA = replayed(cache(evouna))
NQ301 = replayed(cache(lambda: judged_and_labelled("nq301", "gpt-4")))
NQ301_PEOPLE = ("annotator1", "annotator2")
UNEQUAL = {"labels": {"per_annotator": {"ana": 200, "ben": 60}}}
HOLDOUT = {"labels": {"total": 50}, "comparisons": [{"baseline": "holdout", "candidate": "current"}]}
CASES = [
    Case("evouna", EVOUNA, ("ana", "ben"), is_public=True),
    Case("A long tail, with telling text", LONG_TAIL),
    Case("A good judge alone"),
    Case("A new failure in the safest stratum", LONG_TAIL._replace(new_failure=0.03)),
    Case("5% slips at θ 0.8", Simulated(theta=0.8), reader=slipping(0.05, 0.05)),
    Case("4% slips at θ 0.9, two people", Simulated(theta=0.9), ("ana", "ben"), slipping(0.04, 0.04)),
    Case("3% slips at θ 0.97", Simulated(theta=0.97), reader=slipping(0.03, 0.03)),
    Case("4% slips at θ 0.9, one person", Simulated(theta=0.9), ("ana",), slipping(0.04, 0.04)),
    Case("A quarter of Fails missed", reader=slipping(0.25, 0)),
    Case(
        "Of two unlike people, the lenient one reads less",
        Simulated(theta=0.7),
        ("ana", "ben"),
        only_ben_errs,
        settings=UNEQUAL,
    ),
    Case("nq301", NQ301, NQ301_PEOPLE, nq301_reader, has_adjudicator=True, weeks=6, is_public=True),
    Case("nq301, with no rulings", NQ301, NQ301_PEOPLE, nq301_reader, weeks=6, is_public=True),
    Case(
        "A 1% holdout",
        Simulated(shares=(1.0,), theta=0.9, holdout=0.01),
        weeks=12,
        settings=HOLDOUT,
        counts_only_the_end=True,
    ),
]
