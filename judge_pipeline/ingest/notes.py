"""What this process has learned by going through a whole file.

A run opens a file to count its rows, and again for the text of a few. With these notes the second time reads only
those few. They hold no text of a trace, and nothing is lost without them but time.
"""

from collections.abc import Callable, Hashable
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar, cast

Answer = TypeVar("Answer")
MOST_FILES = 2**15


class Notes:
    def __init__(self) -> None:
        self._answers: dict[Hashable, Any] = {}

    def recall(self, question: Hashable, find_out: Callable[[], Answer]) -> Answer:
        """Return the answer, which is found out only the first time. An error is not kept."""
        if question not in self._answers:
            self._answers[question] = find_out()
        return cast(Answer, self._answers[question])


def notes_on(path: Path, *read_as: Hashable) -> Notes:
    """Return the notes on a file as it is now. Take them before reading it, so that a change ends them."""
    status = path.stat()
    # Unlike the time of modification, the time of change cannot be set back.
    return _notes((path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns, *read_as))


@lru_cache(maxsize=MOST_FILES)
def _notes(_version: Hashable) -> Notes:
    return Notes()
