"""An export has the same keys in record after record, so each set of them is folded only once."""

from functools import lru_cache
from typing import Any

from judge_pipeline.config.settings import fold

KEY_SETS = 1024


def folded_keys(record: dict[str, Any]) -> tuple[str, ...]:
    return _folded(tuple(record.keys()))


@lru_cache(KEY_SETS)
def _folded(keys: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(map(_fold, keys))


_fold = lru_cache(16 * KEY_SETS)(fold)
