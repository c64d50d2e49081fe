"""The project, as a run sees it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

import dagster as dg
from pydantic import PrivateAttr

from judge_pipeline.config.settings import Settings
from judge_pipeline.project import Project
from judge_pipeline.warehouse.store import Store, open_store


class ProjectResource(dg.ConfigurableResource[None]):
    """Holds the project's lock and its database for a whole run, so that two runs take turns."""

    folder: str
    _project: Project = PrivateAttr()
    _store: Store = PrivateAttr()

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[Self]:  # type: ignore[override]
        self._project = Project(Path(self.folder))
        with open_store(self._project) as self._store:
            yield self

    @property
    def project(self) -> Project:
        return self._project

    @property
    def settings(self) -> Settings:
        return self._project.settings

    @property
    def store(self) -> Store:
        return self._store
