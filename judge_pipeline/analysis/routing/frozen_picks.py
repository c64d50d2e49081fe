"""The models that a what-if expression picks. They are kept before text is erased, so that no figure moves."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import date

from judge_pipeline.config.settings import Settings
from judge_pipeline.errors import InputError
from judge_pipeline.hashing import digest
from judge_pipeline.schema.erasure import FROZEN_PICKS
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


def freeze_picks(store: Store, settings: Settings, weeks: Iterable[date]) -> None:
    for week in weeks:
        for name, policy in settings.what_if.items():
            for expression in filter(None, [*policy.expressions.values(), policy.baseline]):
                # An expression that fails has no figures to keep.
                with suppress(InputError):
                    key = digest(expression)
                    picks = picked_models(store, name, expression, week).items()
                    rows = [{"expression": key, "trace_id": trace_id, "model": model} for trace_id, model in picks]
                    store.replace(FROZEN_PICKS, rows, OF_THE_WEEK, expression=key, week=week)
