"""Turn estimates into the columns of a row of results."""

import numpy as np

from judge_pipeline.hashing import seed_of
from judge_pipeline.stats.estimate import Estimate
from judge_pipeline.warehouse.store import Row


def generator(*key: object) -> np.random.Generator:
    """Return random numbers that depend on a row's key alone, so that a rerun gives the same digits."""
    return np.random.default_rng(seed_of(*key))


def interval(estimate: Estimate, name: str) -> Row:
    """Return the columns `name`, `ci_low` and `ci_high`."""
    return {name: estimate.value, "ci_low": estimate.low, "ci_high": estimate.high}


def bounds(estimate: Estimate, name: str) -> Row:
    """Return the columns `name`, `name_low` and `name_high`."""
    return {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}


def joined(*reasons: str | None) -> str | None:
    """Return the column `reason`, with each reason once."""
    return "; ".join(dict.fromkeys(filter(None, reasons))) or None


def unsure_note(n_unsure: int) -> str | None:
    return f"{n_unsure} unsure, skipped or disputed labels widen the interval" if n_unsure else None


def probe(name: str, estimate: Estimate, n_items: int, fired: bool, reason: str) -> Row:
    """Return a row of `judge_probes`."""
    return {
        "probe": name,
        **interval(estimate, "value"),
        "n_items": n_items,
        "fired": fired,
        "reason": estimate.reason or reason,
    }
