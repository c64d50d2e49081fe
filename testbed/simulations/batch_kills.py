"""kill -9 at chosen points of a week that is judged in batches."""

import subprocess
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from judge_pipeline.project import Project
from testbed.batch_server import DROP, BatchServer
from testbed.projects import WEEK, criterion, facts, make_project, published, write_traces
from testbed.simulations.kills import start_run

# The first batch expires after so many lines, so that a week takes three runs: send, send again, and finish.
LINES_IN_TIME = 60


class Kill(NamedTuple):
    """A run is killed after some seconds, or else just before or after the server carries out one of its requests."""

    seconds: float | None = None
    request: str | None = None
    moment: str = "after"


class Week(NamedTuple):
    n_kills: int
    n_lines: int
    paid_twice: int
    files_left: int
    tables: dict
    sheets: list[str]


def batch_project(folder: Path, server: BatchServer) -> Project:
    criteria = {"correct": criterion(model="openai/judge", api_base=server.url)}
    judging = {"batch": True, "probes": {"items": 0}}
    project = make_project(folder, criteria=criteria, judging=judging, labels={"per_model": 20, "shared_set": 5})
    write_traces(project, n=60)
    return project


def run_batch_week(folder: Path, server: BatchServer, kills: list[list[Kill]]) -> Week:
    """Before each of the week's three whole runs, start and kill one for each of its kills."""
    server.calls, server.lines, server.files, server.batches = [], [], {}, {}
    project = batch_project(folder, server)
    n_kills = 0
    for stage, own_kills in enumerate(kills):
        n_kills += sum(is_killed(project, server, kill) for kill in own_kills)
        with start_run(project) as run:
            output, _ = run.communicate()
        assert run.returncode == 0, output
        finish_batches(server, stage)
    assert not facts(project, "FROM judge_batches")
    sheets = sorted(path.name for path in (project.sheets / str(WEEK)).iterdir())
    tables = {name: rows for name, rows in published(project).items() if name in ("verdicts", "audit_sample")}
    return Week(n_kills, len(server.lines), server.paid_twice(), len(server.files), tables, sheets)


def finish_batches(server: BatchServer, stage: int) -> None:
    """Do the provider's work after the week's run of that number, from 0."""
    if stage == 0:
        server.finish("expired", most=LINES_IN_TIME)
    else:
        server.finish()


def is_killed(project: Project, server: BatchServer, kill: Kill) -> bool:
    with start_run(project) as run:

        def kill_at(name: str):
            if name != kill.request:
                return None
            run.kill()
            return DROP

        setattr(server, kill.moment, kill_at)
        with suppress(subprocess.TimeoutExpired):
            run.communicate(timeout=kill.seconds)
        run.kill()
    setattr(server, kill.moment, lambda _: None)
    return run.returncode == -9
