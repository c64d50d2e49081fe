"""Keep the models that what-if expressions pick before text is erased, so that no figure moves."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import date

from judge_pipeline.analysis.routing.frozen_picks import OF_THE_WEEK, picked_models
from judge_pipeline.config.settings import Settings
from judge_pipeline.errors import InputError
from judge_pipeline.hashing import digest
from judge_pipeline.schema.erasure import FROZEN_PICKS
from judge_pipeline.warehouse.store import Store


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
