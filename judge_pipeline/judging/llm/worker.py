"""What runs on a Dask worker. It keeps its calls and connections between turns, and uses its own keys."""

import threading
import time
from pathlib import Path

from judge_pipeline.config.judges import Judging
from judge_pipeline.judging.llm.call_pool import Answer, Asker, Call

# Long enough that Dask's cost for a task is small beside it, and short beside the time of a call.
SECONDS_A_TURN = 0.25
SECONDS_TO_KEEP_IDLE = 600

# litellm's providers and Python's imports belong to the whole process.
_one_at_a_time = threading.Lock()
_askers: dict[tuple[str, float | None], tuple[Asker, float]] = {}


def take_turn(sitting: str, root: Path, settings: Judging, calls: list[Call]) -> list[Answer]:
    """Start these calls, and return the answers that came during the turn."""
    with _one_at_a_time:
        # The share of the rate limit changes when a worker comes or goes.
        key = sitting, settings.calls_per_minute
        if key in _askers:
            asker, _ = _askers[key]
        else:
            _close_idle()
            asker = Asker(root, settings)
        _askers[key] = asker, time.monotonic()
        return asker.exchange(calls, SECONDS_A_TURN)


def _close_idle() -> None:
    """Drivers do not say when they are done, as a killed one could not."""
    for key, (asker, last_used) in list(_askers.items()):
        if time.monotonic() - last_used > SECONDS_TO_KEEP_IDLE:
            del _askers[key]
            asker.close()
