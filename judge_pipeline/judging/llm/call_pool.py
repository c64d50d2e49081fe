"""Put prompts to models on one event loop. It touches no database, so it can run on any machine."""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from judge_pipeline.config.judges import Judge, Judging
from judge_pipeline.judging.llm.client import Client, Reply
from judge_pipeline.judging.llm.failures import CallError
from judge_pipeline.judging.llm.litellm_setup import register_providers, release_litellm
from judge_pipeline.judging.llm.retries import Pacer, RetryingClient


class CallKey(NamedTuple):
    request: str
    trace_id: str
    order: str | None = None
    take: int = 0


class Call(NamedTuple):
    key: CallKey
    judge: Judge
    default_parameters: dict[str, Any]
    prompt: str


Answer = tuple[CallKey, Reply | CallError]
Receive = Callable[[CallKey, Reply | CallError], None]


class Asker:
    """It loads litellm only once a call is needed."""

    def __init__(self, root: Path, settings: Judging) -> None:
        self._root, self._settings = root, settings
        self._loop = asyncio.Runner()
        self._clients: dict[str, RetryingClient] = {}
        self._pacer = Pacer(settings.calls_per_minute)
        self._litellm_loaded = False
        self._in_flight: set[asyncio.Task[Answer]] = set()

    def close(self) -> None:
        with closing(self._loop):
            if self._litellm_loaded:
                self._loop.run(release_litellm())

    def ask_all(self, calls: Iterable[Call], receive: Receive) -> None:
        """Calls are taken one by one as a place comes free, so the caller can stop giving them at any time."""
        self._loop.run(self._ask_all(iter(calls), receive))

    def exchange(self, calls: Iterable[Call], seconds: float) -> list[Answer]:
        """Start these calls, and return what is answered in that time. The rest go on at the next exchange."""

        async def turn() -> list[Answer]:
            self._in_flight |= {asyncio.create_task(self._ask(call)) for call in calls}
            done, self._in_flight = await asyncio.wait(self._in_flight, timeout=seconds)
            return [task.result() for task in done]

        return self._loop.run(turn())

    async def _ask(self, call: Call) -> Answer:
        try:
            return call.key, await self._client(call).ask(call.prompt)
        except CallError as failure:
            if failure.kind == "fatal":
                # Calls in flight are paid for, so they finish. None is retried.
                for client in self._clients.values():
                    client.given_up = failure
            return call.key, failure.with_traceback(None)

    async def _ask_all(self, calls: Iterator[Call], receive: Receive) -> None:
        async def work() -> None:
            for call in calls:
                receive(*await self._ask(call))

        workers = [asyncio.create_task(work()) for _ in range(self._settings.concurrency)]
        try:
            await asyncio.gather(*workers)
        finally:
            for worker in workers:
                worker.cancel()

    def _client(self, call: Call) -> RetryingClient:
        if not self._litellm_loaded:
            register_providers(self._root, self._settings.providers)
            self._litellm_loaded = True
        if call.key.request not in self._clients:
            client = Client(call.judge, call.default_parameters, self._settings.providers)
            self._clients[call.key.request] = RetryingClient(client, self._settings, self._pacer)
        return self._clients[call.key.request]
