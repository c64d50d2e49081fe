import pytest

from judge_pipeline.warehouse.store import open_store
from judge_pipeline_tests.judging.bench import Bench
from testbed.projects import make_project


@pytest.fixture
def bench(tmp_path, server):
    with open_store(make_project(tmp_path)) as store:
        yield Bench(tmp_path, store, server.url)
