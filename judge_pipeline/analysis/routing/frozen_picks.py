"""The models that a what-if expression picks. Those of erased traces were kept before their text went."""

from datetime import date

from judge_pipeline.hashing import digest
from judge_pipeline.warehouse.expressions import evaluate
from judge_pipeline.warehouse.store import Store

OF_THE_WEEK = "expression = $expression AND trace_id IN (SELECT trace_id FROM traces WHERE week = $week)"


def picked_models(store: Store, policy: str, expression: str, week: date) -> dict[str, str]:
    """By trace id. An expression that is newer than an erasure has no pick for the erased traces."""
    query = f"SELECT (trace_id, model) FROM frozen_picks WHERE {OF_THE_WEEK}"
    frozen = dict(store.column(query, expression=digest(expression), week=week))
    with_text = store.column("SELECT trace_id FROM traces WHERE week = $week AND NOT is_erased", week=week)
    if frozen.keys() >= set(with_text):
        return frozen
    return evaluate(store, week, f"({expression})::VARCHAR", f"what_if.{policy}") | frozen
