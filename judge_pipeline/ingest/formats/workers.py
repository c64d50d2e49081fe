"""Share the conversion of a big export among the cores. It is Python's work, so threads would take turns."""

import os
import signal
import threading
import time
from collections.abc import Callable, Generator, Iterator
from itertools import chain, islice
from typing import TypeVar

Batch = TypeVar("Batch")
Result = TypeVar("Result")

# So many are done here in the time that processes take to start.
FEW_BATCHES = 8
# One process hands out the batches and writes the results, and it keeps no more than these busy.
MOST_WORKERS = 6
# Workers wait so long for another export.
IDLE_SECONDS = 10
SECONDS_BETWEEN_LOOKS = 0.2


def in_parallel(work: Callable[[Batch], Result], batches: Iterator[Batch]) -> Generator[Result, None, None]:
    """Yield the results in order. Only a few batches are held at a time."""
    first = list(islice(batches, FEW_BATCHES + 1))
    if len(first) <= FEW_BATCHES:
        yield from map(work, first)
        return
    import joblib

    workers = joblib.Parallel(
        min(joblib.cpu_count(), MOST_WORKERS),
        backend="loky",
        return_as="generator",
        batch_size=1,
        # No text is handed over in files.
        max_nbytes=None,
        idle_worker_timeout=IDLE_SECONDS,
        initializer=_start_worker,
        initargs=(os.getpid(),),
    )
    yield from workers(map(joblib.delayed(work), chain(first, batches)))


def _start_worker(parent: int) -> None:
    # Ctrl-C is the parent's to report.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()


def _end_with(parent: int) -> None:
    """A parent that is killed while it hands out a batch would leave the workers waiting for the rest for ever."""
    while os.getppid() == parent:
        time.sleep(SECONDS_BETWEEN_LOOKS)
    os._exit(1)
