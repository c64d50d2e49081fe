"""What runs on a Dask worker. It keeps its calls and connections between turns, and uses its own keys."""

import asyncio
import logging
import threading
import time
from pathlib import Path
from typing import NamedTuple

from judge_pipeline.config.judges import Judging
from judge_pipeline.garbage import collect_garbage_seldom
from judge_pipeline.judging.llm.client import Call, Client, FinishedCall

# Long enough that Dask's cost for a turn is small beside it, and short beside the time of a call.
SECONDS_A_TURN = 0.25
SECONDS_TO_KEEP_IDLE = 600

# litellm's providers and Python's imports belong to the whole process.
_one_at_a_time = threading.Lock()
_clients: dict[tuple[str, float | None], tuple[Client, float]] = {}


class Turn(NamedTuple):
    finished: list[FinishedCall]
    # Where a rate limit was met during the turn, the seconds for which the other workers are to pause.
    pause: float | None


async def take_turn(
    driver_id: str, root: Path, settings: Judging, calls: list[Call], pause: float | None
) -> Turn | Exception:
    """Start these calls, and return the answers that came during the turn. `pause` is from another worker's turn."""
    logging.getLogger("distributed.worker").addFilter(_is_about_no_turn)
    try:
        # Dask runs this on the worker's own event loop, which has to stay free.
        return await asyncio.to_thread(_exchange, driver_id, root, settings, calls, pause)
    except Exception as error:
        # Were it raised, Dask would write the calls to the worker's log, with their prompts.
        return error


def _is_about_no_turn(record: logging.LogRecord) -> bool:
    """Dask would log each turn, several times a second."""
    return record.args != (take_turn.__name__,)


def _exchange(driver_id: str, root: Path, settings: Judging, calls: list[Call], pause: float | None) -> Turn:
    with _one_at_a_time:
        # The share of the rate limit changes when a worker comes or goes.
        key = driver_id, settings.calls_per_minute
        if key in _clients:
            client, _ = _clients[key]
        else:
            collect_garbage_seldom()
            _close_idle()
            client = Client(root, settings)
        _clients[key] = client, time.monotonic()
        if pause is not None:
            client.pacer.slow_down(pause, time.monotonic())
        finished = client.exchange(calls, SECONDS_A_TURN)
        return Turn(finished, client.pacer.take_news())


def _close_idle() -> None:
    """Drivers do not say when they are done, as a killed one could not."""
    for key, (client, last_used) in list(_clients.items()):
        if time.monotonic() - last_used > SECONDS_TO_KEEP_IDLE:
            del _clients[key]
            client.close()
