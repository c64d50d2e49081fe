"""Bound the time that the user's own code or pattern may take."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

# Code that catches everything is interrupted again this often.
SECONDS_BETWEEN_REMINDERS = 0.5


class OutOfTime(BaseException):
    """It is no Exception, so that a check's own `except Exception` does not swallow it."""


@contextmanager
def deadline(seconds: float) -> Iterator[None]:
    """Raise OutOfTime inside the block. Python's patterns heed it too.

    Only the main thread gets signals. The command and Dagster's runs both work there.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler_before = signal.signal(signal.SIGALRM, _interrupt)
    timer_before = signal.setitimer(signal.ITIMER_REAL, seconds, SECONDS_BETWEEN_REMINDERS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, *timer_before)
        signal.signal(signal.SIGALRM, handler_before)


def _interrupt(*_: object) -> NoReturn:
    raise OutOfTime
