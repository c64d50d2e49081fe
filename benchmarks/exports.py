"""Reading, validating and sampling the exports of three tools: python -m benchmarks.exports [--quick]."""

import shutil
from pathlib import Path

from benchmarks.timing import QUICK, ROOT, Timing, print_header, print_row, released_code, run_parts, time_python
from judge_pipeline.project import Project
from testbed.exports import EXPORTS, write_export
from testbed.projects import WEEK, make_project

MEGABYTES = 30 if QUICK else 400
# It prints the seconds that its work took, imports left out.
TIMED_DRAW = """
import datetime, pathlib, sys, time
from judge_pipeline.project import Project
from judge_pipeline.warehouse.store import open_store
from {module} import {function} as draw
project = Project(pathlib.Path(sys.argv[1]))
start = time.perf_counter()
with open_store(project) as store:
    assert draw(store, project, {week!r})
print(time.perf_counter() - start)
"""
RELEASED = TIMED_DRAW.format(module="judge_pipeline.traces.sampling", function="draw_sample", week=WEEK)
CURRENT = TIMED_DRAW.format(module="testbed.projects", function="draw_week", week=WEEK)


def timed_draw(project: Project, script: str, code: Path) -> Timing:
    shutil.rmtree(project.state, ignore_errors=True)
    timing = time_python("-c", script, project.root, code=code)
    return timing._replace(seconds=float(timing.output.split()[-1]))


def exports(folder: Path) -> None:
    """Each is timed once, since the released code takes a minute for a file."""
    project = make_project(folder)
    print_header("Export", "MB", "Released, MB/s", "Now, MB/s", "Times as fast", "Released, CPU s", "Now, CPU s")
    with released_code() as released:
        for tool in EXPORTS:
            megabytes = write_export(project.traces / "week.jsonl", tool, MEGABYTES * 10**6).stat().st_size / 1e6
            before, now = timed_draw(project, RELEASED, released), timed_draw(project, CURRENT, ROOT)
            speeds = (f"{megabytes / each.seconds:.0f}" for each in (before, now))
            work = (f"{each.cpu_seconds:.0f}" for each in (before, now))
            print_row(tool, f"{megabytes:.0f}", *speeds, f"{before.seconds / now.seconds:.1f}", *work)


if __name__ == "__main__":
    run_parts(exports)
