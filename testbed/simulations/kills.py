"""kill -9 at random points of a run."""

import shutil
import subprocess
import sys
from pathlib import Path

from judge_pipeline.project import Project
from testbed.llm_server import LlmServer
from testbed.projects import (
    WEEKS,
    criterion,
    fill_sheets,
    make_project,
    run_week,
    write_traces,
)

CONCURRENCY = 4


def ready_project(folder: Path, server: LlmServer) -> Project:
    """The first week's sheets are back and unread, and the second week's traces wait."""
    criteria = {"correct": criterion(model="openai/judge", api_base=server.url)}
    judging = {"concurrency": CONCURRENCY, "probes": {"items": 4, "anchors": 6}}
    project = make_project(folder, criteria=criteria, judging=judging, labels={"per_model": 20, "shared_set": 5})
    write_traces(project, WEEKS[0], n=20)
    run_week(project)
    fill_sheets(project)
    write_traces(project, WEEKS[1], n=100)
    return project


def copy_of(project: Project, name: str) -> Project:
    return Project(shutil.copytree(project.root, project.root.with_name(name), symlinks=True))


def start_run(project: Project, **options) -> subprocess.Popen:
    command = [sys.executable, "-m", "judge_pipeline", "run", "--project", project.root]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
