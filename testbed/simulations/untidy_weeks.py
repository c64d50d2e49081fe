"""Simulated traffic that is untidy in one way at a time, with what people would say of every trace."""

from collections.abc import Callable
from datetime import date
from typing import NamedTuple

import numpy as np
import polars as pl

MARGIN = 0.03
N_REQUESTS = 3000
CATEGORIES = np.array(["chat", "code", "maths"])
# How much likelier an answer is to pass in each category.
EASE = np.array([0.05, 0.0, -0.1])


class Case(NamedTuple):
    """`gap` gives the candidate's true Δ by the week's number. The other fields each make one thing untidy."""

    name: str
    weeks: int = 4
    gap: Callable[[int], float] = lambda _: -MARGIN - 0.001
    is_late: bool = False
    is_regenerated: bool = False
    n_small_models: int = 0
    is_one_absent: bool = False
    unsure_share: float = 0
    n_customers: int = 0
    is_candidate_favoured: bool = False
    slip_share: float = 0


CASES = [
    Case("Late exports", is_late=True),
    Case("Regenerated answers", is_regenerated=True),
    Case("A long tail of models", n_small_models=10),
    Case("An absent annotator", is_one_absent=True),
    Case("Unsure labels", unsure_share=0.03),
    Case("Customers", weeks=12, n_customers=40),
    Case("A candidate that collapses", weeks=12, gap=lambda number: 0.0 if number < 10 else -0.2),
    Case("Easier requests", weeks=8, is_candidate_favoured=True),
]
HEALTHY = Case("Healthy", weeks=12, gap=lambda _: 0.0, slip_share=0.03)


class World:
    """One run of a case. The baseline passes about 88% of requests, and the judge is kinder to the candidate."""

    def __init__(self, case: Case, rng: np.random.Generator) -> None:
        self.case, self.rng = case, rng
        self.truths: dict[str, bool] = {}
        self.customer_ease = rng.uniform(-0.15, 0.15, case.n_customers)
        self.customer_is_candidate = rng.permutation(case.n_customers) % 2 == 0

    def week(self, monday: date, number: int) -> pl.DataFrame:
        """Traces with their `truth`, the judge's `verdict`, and whether their export `is_late`."""
        traces = self._requests(monday, number)
        if self.case.is_regenerated:
            # A failed answer is asked for up to three times more, and mostly fails again.
            failed = traces.filter(~pl.col("truth"))
            again = failed[np.repeat(np.arange(len(failed)), self.rng.integers(0, 4, len(failed)))]
            traces = pl.concat([traces, again.with_columns(truth=self.rng.random(len(again)) < 0.2)])
        is_flattered = (traces["policy"] == "cheap").to_numpy() & (self.case is not HEALTHY)
        pass_chance = np.where(traces["truth"], 0.95, np.where(is_flattered, 0.35, 0.2))
        traces = traces.with_columns(
            trace_id=pl.format(f"{monday}-{{}}", pl.int_range(pl.len())),
            input=pl.lit("A question"),
            output=pl.Series(["word " * n for n in self.rng.integers(1, 20, len(traces))]),
            verdict=np.where(self.rng.random(len(traces)) < pass_chance, "pass", "fail"),
            week=monday,
        )
        self.truths |= dict(traces.select("trace_id", "truth").iter_rows())
        return traces

    def _requests(self, monday: date, number: int) -> pl.DataFrame:
        case, rng, n = self.case, self.rng, N_REQUESTS
        is_candidate, chance, columns = rng.random(n) < 0.5, np.full(n, 0.88), {}
        if case.n_customers:
            customer = rng.integers(case.n_customers, size=n)
            is_candidate, columns = self.customer_is_candidate[customer], {"unit_id": customer}
            chance += self.customer_ease[customer] - 0.08
        category = rng.choice(3, n, p=[0.5, 0.3, 0.2])
        if case.is_candidate_favoured:
            category = np.where(
                is_candidate, *(rng.choice(3, n, p=mix) for mix in ([0.75, 0.15, 0.1], [0.2, 0.3, 0.5]))
            )
        model = np.where(is_candidate & (rng.random(n) < 0.7), "small", "large").astype(object)
        if case.n_small_models:
            in_tail = rng.random(n) < 0.02
            model[in_tail] = [f"tail-{each}" for each in rng.geometric(0.3, in_tail.sum()) % case.n_small_models]
            chance -= 0.3 * in_tail
        day = rng.integers(7, size=n)
        # In turn, the weekend's export comes late and one model's does. The weekend's answers are worse.
        is_late = case.is_late & (day >= 4 if number % 2 else model == "small")
        chance += EASE[category] + is_candidate * case.gap(number) - 0.2 * (case.is_late & (day >= 4))
        return pl.DataFrame(
            {
                "request_id": [f"{monday}-r{each}" for each in range(n)],
                "timestamp": np.datetime64(monday) + day,
                "model": model.astype(str),
                "policy": np.where(is_candidate, "cheap", "current"),
                "category": CATEGORIES[category],
                "truth": rng.random(n) < chance,
                "is_late": is_late,
            }
            | columns
        )
