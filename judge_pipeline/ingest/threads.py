"""Work on the next few parts of a file on other cores. It pays for numpy and polars, which let other threads run."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Part = TypeVar("Part")
Result = TypeVar("Result")
# One thread reads the file, and cannot keep more than these busy.
N_THREADS = min(os.cpu_count() or 1, 8)


def map_ahead(work: Callable[[Part], Result], parts: Iterable[Part]) -> Iterator[Result]:
    """Yield the results in order. A pool's own `map` would take all of the parts into memory first."""
    pool = ThreadPoolExecutor(N_THREADS)
    started: deque[Future[Result]] = deque()
    try:
        for part in parts:
            started.append(pool.submit(work, part))
            if len(started) > N_THREADS:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    finally:
        # A query that has enough rows just drops this generator, which may then be closed on any thread.
        pool.shutdown(wait=False, cancel_futures=True)
