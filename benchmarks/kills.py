"""kill -9 at random points of a run: python -m benchmarks.kills [KILLS]."""

import random
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

from testbed.llm_server import LlmServer
from testbed.projects import (
    published,
)
from testbed.simulations.kills import CONCURRENCY, copy_of, ready_project, start_run


def main(kills: int) -> None:
    with tempfile.TemporaryDirectory() as folder, LlmServer() as server:
        ready = ready_project(Path(folder, "ready"), server)
        old, before, start = published(ready), len(server.calls), time.perf_counter()
        start_run(calm := copy_of(ready, "calm")).communicate()
        seconds, new, needed = time.perf_counter() - start, published(calm), len(server.calls) - before
        rng, whole, same, repaid, names = random.Random(0), 0, 0, [], map(str, count())
        while len(repaid) < kills:
            project, before = copy_of(ready, next(names)), len(server.calls)
            with start_run(project) as run:
                with suppress(subprocess.TimeoutExpired):
                    # The first fifth is spent importing.
                    run.wait(rng.uniform(0.2, 1) * seconds)
                    # It ended before the kill, which proves nothing.
                    continue
                run.kill()
            whole += published(project) in (old, new)
            start_run(project).communicate()
            same += published(project) == new
            repaid.append(len(server.calls) - before - needed)
    print(f"Kills in a run: {kills}. Analysts saw the old or the new result: {whole}.")
    print(f"The next run gave an undisturbed run's tables: {same}. Paid twice, of {CONCURRENCY} in flight: {repaid}.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 20)
