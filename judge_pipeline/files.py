"""Write a file so that a reader, or a crash, sees all of it or none, and tell when one has changed."""

import os
from pathlib import Path

Version = tuple[int, int]


def version_of(path: Path) -> Version:
    """Return the file's size and time, which stand for its content where reading that would take too long."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def write_whole(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f".{path.name}.tmp")
    with unfinished.open("wb") as file:
        file.write(content)
        os.fsync(file.fileno())
    unfinished.replace(path)
