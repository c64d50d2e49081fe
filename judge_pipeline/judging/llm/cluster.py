"""Spread calls over Dask workers. They return replies, and only the driver writes."""

import asyncio
import logging
import time
import uuid
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

from judge_pipeline.config.judges import Judging
from judge_pipeline.errors import InputError, PipelineError
from judge_pipeline.judging.llm.client import Call, CallKey, Receive
from judge_pipeline.judging.llm.worker import Turn, take_turn

SECONDS_TO_WAIT_FOR_WORKERS = 120
# A call that kills its worker must not be paid for without end.
ROUNDS = 3
WORKER_LOST = "A Dask worker was lost. Check the workers' logs"


class ClusterError(PipelineError):
    """The cluster cannot take calls."""


def local_cluster(workers: int) -> Any:
    """On loopback only. Without an address, Dask would serve its status pages on a fixed port."""
    from distributed import LocalCluster

    status_pages = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    options: dict[str, Any] = {"host": "127.0.0.1", "scheduler_kwargs": status_pages, "silence_logs": logging.CRITICAL}
    return LocalCluster(n_workers=workers, threads_per_worker=1, **options)  # type: ignore[no-untyped-call]


class Cluster:
    """A client on each worker. Only `concurrency` calls are out at once, so a kill costs no more than locally."""

    def __init__(self, root: Path, settings: Judging) -> None:
        try:
            import distributed
        except ImportError:
            raise InputError(
                "judging.workers and judging.scheduler need Dask. Install the extra: `pip install '.[dask]'`."
            ) from None
        dask: Any = distributed
        self._root = root
        self._settings = settings
        self._driver_id = uuid.uuid4().hex
        self._stack = ExitStack()
        # For each worker, the end of a pause that another's rate limit calls for, or 0 once it has been told.
        self._pauses: dict[str, float] = {}
        self._fault = WORKER_LOST
        try:
            address = settings.scheduler or self._stack.enter_context(local_cluster(settings.workers))
            self._dask = self._stack.enter_context(dask.Client(address, set_as_default=False, timeout=15))
        except (OSError, ValueError) as error:
            self.close()
            raise ClusterError(f"Cannot reach the Dask scheduler: {error}. Check judging.scheduler") from None

    def close(self) -> None:
        self._stack.close()

    def ask_all(self, calls: Iterable[Call], receive: Receive) -> None:
        waiting = iter(calls)
        for _ in range(ROUNDS):
            lost = asyncio.run(self._round(waiting, receive))
            if not lost:
                return
            waiting = chain(lost, waiting)
        raise ClusterError(self._fault)

    async def _round(self, calls: Iterator[Call], receive: Receive) -> list[Call]:
        """Divide the limits among the workers that are there, and return the calls of those that were lost."""
        limits = self._settings
        workers = self._workers()[: limits.concurrency]
        if not workers:
            raise ClusterError(self._fault)
        rate = limits.calls_per_minute and limits.calls_per_minute / len(workers)
        share = limits.model_copy(update={"calls_per_minute": rate, "concurrency": limits.concurrency // len(workers)})
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(len(workers)))
        self._pauses = dict.fromkeys(workers, 0)
        lost = await asyncio.gather(*(self._keep_busy(worker, share, calls, receive) for worker in workers))
        return list(chain.from_iterable(lost))

    async def _keep_busy(self, worker: str, share: Judging, calls: Iterator[Call], receive: Receive) -> list[Call]:
        """Give one worker calls as its places come free. If it fails, return those that it holds."""
        held: dict[CallKey, Call] = {}
        while True:
            new = list(islice(calls, share.concurrency - len(held)))
            held |= {call.key: call for call in new}
            if not held:
                return []
            turn = await self._turn(worker, share, new)
            if turn is None:
                return list(held.values())
            if turn.pause is not None:
                self._pause_others(worker, turn.pause)
            for key, result in turn.finished:
                # A worker that failed in an earlier round may still answer calls that others have taken over.
                if held.pop(key, None):
                    receive(key, result)

    async def _turn(self, worker: str, share: Judging, new: list[Call]) -> Turn | None:
        """Return None where the worker fails or is gone."""
        given = self._driver_id, self._root, share, new, self._take_pause(worker)
        # A task would leave the worker idle for several times as long, and would wait for ever for a lost one.
        run_there = partial(self._dask.run, take_turn, *given, workers=[worker])
        try:
            ended = (await asyncio.to_thread(run_there))[worker]
        except Exception as error:
            ended = error
        if isinstance(ended, Turn):
            return ended
        self._fault = _fault_of(ended)
        return None

    def _pause_others(self, worker: str, seconds: float) -> None:
        for other in self._pauses.keys() - {worker}:
            self._pauses[other] = max(self._pauses[other], time.monotonic() + seconds)

    def _take_pause(self, worker: str) -> float | None:
        until, self._pauses[worker] = self._pauses[worker], 0
        return max(until - time.monotonic(), 0) if until else None

    def _workers(self) -> list[str]:
        try:
            self._dask.wait_for_workers(1, SECONDS_TO_WAIT_FOR_WORKERS)
            return sorted(self._dask.nthreads())
        except (OSError, RuntimeError):
            raise ClusterError("The Dask cluster has no worker, or its scheduler is gone. Start it") from None


def _fault_of(error: Exception) -> str:
    if isinstance(error, PipelineError):
        return f"On a Dask worker: {str(error).rstrip('.')}"
    if isinstance(error, OSError):
        return WORKER_LOST
    return f"A Dask worker failed ({type(error).__name__}). Give each this release of judge-pipeline"
