"""Run a command that gets kill -9 in the midst of a chosen part of the code.

python -m testbed.simulations.killable REPORT PLAN COMMAND...

A thread watches the command's stack, and counts the time that it spends in each part. Importing never counts.
"""

import json
import mmap
import os
import signal
import sys
import threading
import time
from pathlib import Path
from traceback import walk_stack
from typing import NamedTuple

import judge_pipeline
from judge_pipeline.cli.main import main

PACKAGE = f"{Path(judge_pipeline.__file__).parent}/"
SECONDS_BETWEEN_LOOKS = 0.002
REPORT_BYTES = 4096
# Every query goes through it, so it says nothing of where a kill landed.
STORE = "warehouse/store.py"


class Plan(NamedTuple):
    # For each part, as the start of its files' paths, the seconds in it after which the kill comes.
    limits: dict[str, float]
    # Once the command has reached this part, nothing counts any more.
    until: str | None = None


class Watcher(threading.Thread):
    def __init__(self, plan: Plan, report: Path) -> None:
        super().__init__(daemon=True)
        self._plan = plan
        # Writing to a file would let the command's thread run on between the look at its stack and the kill.
        report.write_bytes(b" " * REPORT_BYTES)
        with report.open("r+b") as file:
            self._report = mmap.mmap(file.fileno(), REPORT_BYTES)
        self._seconds = dict.fromkeys(plan.limits, 0.0)

    def run(self) -> None:
        last_look = time.perf_counter()
        while True:
            time.sleep(SECONDS_BETWEEN_LOOKS)
            places = _own_places()
            before, last_look = last_look, time.perf_counter()
            if self._plan.until and _is_in(places, self._plan.until):
                return
            for part, limit in self._plan.limits.items():
                if _is_in(places, part):
                    self._seconds[part] += last_look - before
                    if self._seconds[part] >= limit:
                        self._kill(places)

    def write_report(self, place: str | None = None) -> None:
        self._report[:] = json.dumps({"seconds": self._seconds, "place": place}).encode().ljust(REPORT_BYTES)

    def _kill(self, places: list[str]) -> None:
        self.write_report(next((place for place in places if not place.startswith(STORE)), places[0]))
        os.kill(os.getpid(), signal.SIGKILL)


def _own_places() -> list[str]:
    """Return our own functions on the command's stack, the innermost first. While it imports there are none."""
    codes = [frame.f_code for frame, _ in walk_stack(sys._current_frames()[threading.main_thread().ident])]
    if any(code.co_filename.startswith("<frozen importlib") for code in codes):
        return []
    own = [code for code in codes if code.co_filename.startswith(PACKAGE)]
    return [f"{code.co_filename.removeprefix(PACKAGE)}:{code.co_name}" for code in own]


def _is_in(places: list[str], part: str) -> bool:
    return any(place.startswith(part) for place in places)


if __name__ == "__main__":
    report, plan = sys.argv.pop(1), sys.argv.pop(1)
    watcher = Watcher(Plan(*json.loads(plan)), Path(report))
    watcher.start()
    try:
        main()
    finally:
        watcher.write_report()
