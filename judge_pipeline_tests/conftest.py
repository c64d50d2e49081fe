import gc
import os
import shutil
import sys
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

from judge_pipeline.cli.main import main
from judge_pipeline.project import PROJECT_VARIABLE, Project
from judge_pipeline.warehouse.store import CONNECTION_CONFIG
from testbed.access import AccessGuard
from testbed.llm_server import LlmServer
from testbed.projects import make_project, run_week, write_traces

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# As the command does: with Dagster and litellm loaded, each full collection is slow.
gc.set_threshold(50_000)
# The tests' tables are tiny, and each worker has one core. Commands run as subprocesses keep DuckDB's defaults.
CONNECTION_CONFIG.update(threads=1, default_block_size=16_384)


def pytest_collection_modifyitems(items):
    """The longest file starts first, so that no worker ends alone."""
    items.sort(key=lambda item: item.path.stem != "test_demo")


@pytest.fixture(scope="session", autouse=True)
def access_guard():
    """In every test, a step fails if it touches a table that its writer has not declared."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        yield AccessGuard(monkeypatch)


class Result(NamedTuple):
    code: int
    text: str


@pytest.fixture
def cli(monkeypatch, capfd):
    """Run a command as the installed script does, in this process to save its start-up time."""
    monkeypatch.setenv(PROJECT_VARIABLE, "")

    def run(project, *words):
        capfd.readouterr()
        monkeypatch.setattr(sys, "argv", ["judge-pipeline", *map(str, words), "--project", str(project.root)])
        with pytest.raises(SystemExit) as stop:
            main()
        return Result(stop.value.code, "".join(capfd.readouterr()))

    return run


@pytest.fixture(scope="session")
def _issued_once(tmp_path_factory):
    project = make_project(tmp_path_factory.mktemp("issued"), **SMALL_TEAM)
    write_traces(project)
    run_week(project)
    return project


SMALL_TEAM = {"annotators": ["ana", "ben"], "labels": {"per_model": 30, "shared_set": 20}}


@pytest.fixture
def issued(_issued_once, tmp_path):
    """A project of two models with a true rate of 80%, whose first week's sheets are out with ana and ben."""
    return Project(shutil.copytree(_issued_once.root, tmp_path / "project", symlinks=True))


@pytest.fixture
def page():
    from playwright.sync_api import sync_playwright

    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
    if not chromium:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield browser.new_page(viewport={"width": 1400, "height": 900})
        browser.close()


@pytest.fixture
def server(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with LlmServer() as running:
        yield running
