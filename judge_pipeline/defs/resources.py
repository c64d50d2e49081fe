"""The resource that gives an asset its project."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Self

import dagster as dg
from pydantic import PrivateAttr

from judge_pipeline.analysis.calibration import Calibrations
from judge_pipeline.defs.failures import failing_with_the_cause
from judge_pipeline.defs.step import Context, Step
from judge_pipeline.privacy.scrubbing import scrub
from judge_pipeline.project import Project
from judge_pipeline.warehouse.store import Store, open_store
from judge_pipeline.warehouse.writers import Writer

# This key of an asset's metadata holds its project's folder, so that several projects can share the one resource.
FOLDER = "project folder"


class JudgeProjects(dg.ConfigurableResource[None]):
    """It holds a project's lock and database from the first step of a run to the last, so that runs take turns."""

    _stack: ExitStack = PrivateAttr()
    _opened: dict[Path, tuple[Project, Store]] = PrivateAttr()
    _calibrations: dict[Path, Calibrations] = PrivateAttr()

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[Self]:  # type: ignore[override]
        self._opened = {}
        self._calibrations = {}
        with ExitStack() as self._stack:
            yield self

    @contextmanager
    def open(self, context: Context, writer: Writer) -> Iterator[Step]:
        """Give the step its project, for work on the tables that the writer declares."""
        with failing_with_the_cause():
            folder = folder_of(context)
            yield Step(context, writer, *self.hold(folder), partial(self.calibrations_of, folder))

    def calibrations_of(self, folder: Path) -> Calibrations:
        """Load the counts behind the figures once for all steps, since that takes longer than most figures do."""
        if folder not in self._calibrations:
            project, store = self.hold(folder)
            self._calibrations[folder] = Calibrations(store, project.settings)
        return self._calibrations[folder]

    def hold(self, folder: Path) -> tuple[Project, Store]:
        """Return the project in the folder, with its database. The first call of a run waits for the lock."""
        if folder not in self._opened:
            with failing_with_the_cause():
                project = Project(folder)
                store = self._stack.enter_context(open_store(project))
                # No step may see text that a new pattern matches, or that an erasure which was cut short has left.
                scrub(store, project)
            self._opened[folder] = project, store
        return self._opened[folder]


def folder_of(context: Context) -> Path:
    return Path(next(iter(context.assets_def.specs)).metadata[FOLDER])


# Definitions can be merged only where they give the same object under the same key.
RESOURCES = {"judge_projects": JudgeProjects()}
