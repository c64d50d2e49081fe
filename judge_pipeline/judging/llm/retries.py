"""The one place where calls are retried, and where a judge is given up."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from tenacity import AsyncRetrying, retry_if_exception, stop_after_attempt, wait_exponential, wait_random

from judge_pipeline.config.judges import Judging
from judge_pipeline.judging.llm.endpoint import Reply
from judge_pipeline.judging.llm.failures import CallError

LONGEST_WAIT_SECONDS = 120
FAILURES_BEFORE_GIVING_UP = 5

Send = Callable[[], Awaitable[Reply]]


class Pacer:
    """Spaces attempts evenly, retries too."""

    def __init__(self, calls_per_minute: float | None) -> None:
        self._gap = 60 / calls_per_minute if calls_per_minute else 0
        self._last = 0.0

    async def wait(self) -> None:
        if self._gap:
            self._last = max(self._last, time.monotonic()) + self._gap
            await asyncio.sleep(self._last - time.monotonic())


class Retries:
    """How one judge has fared, which decides whether a call to it is tried again, held back or given up."""

    def __init__(self, settings: Judging, pacer: Pacer) -> None:
        self._pacer = pacer
        self._settings = settings
        self._resume_at = 0.0
        self._failures_in_a_row = 0
        self.replies = 0
        self.given_up: CallError | None = None

    @property
    def _seconds_to_hold_off(self) -> float:
        return 0 if self.given_up else max(self._resume_at - time.monotonic(), 0)

    async def run(self, send: Send) -> Reply:
        pause = self._settings.retry_wait_seconds
        retrying = AsyncRetrying(
            retry=retry_if_exception(self._is_worth_retrying),
            stop=stop_after_attempt(self._settings.retries + 1),
            wait=wait_exponential(multiplier=pause, max=LONGEST_WAIT_SECONDS) + wait_random(0, pause),
            reraise=True,
        )
        replies_before = self.replies
        try:
            reply: Reply = await retrying(self._attempt, send)
        except CallError as failure:
            # If other calls were answered meanwhile, the trace is at fault and the judge is up.
            if self.replies == replies_before:
                self._failures_in_a_row += 1
            if failure.kind == "fatal" or self._failures_in_a_row >= FAILURES_BEFORE_GIVING_UP:
                self.given_up = self.given_up or failure
            raise
        self.replies += 1
        self._failures_in_a_row = 0
        return reply

    def _is_worth_retrying(self, error: BaseException) -> bool:
        return (
            isinstance(error, CallError)
            and error.kind == "transient"
            and (error.retry_after or 0) <= LONGEST_WAIT_SECONDS
            and self.given_up is None
        )

    async def _attempt(self, send: Send) -> Reply:
        while wait := self._seconds_to_hold_off:
            await asyncio.sleep(wait)
        if not self.given_up:
            await self._pacer.wait()
        if self.given_up:
            raise CallError(self.given_up.kind, str(self.given_up), self.given_up.remedy)
        try:
            return await send()
        except CallError as failure:
            # Retry-After holds back every call to this judge, since the others would meet the same limit.
            if failure.retry_after and failure.retry_after <= LONGEST_WAIT_SECONDS:
                self._resume_at = max(self._resume_at, time.monotonic() + failure.retry_after)
            raise
