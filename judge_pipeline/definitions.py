"""The Dagster code location. It serves the project in JUDGE_PIPELINE_PROJECT, else ./data."""

import dagster as dg

from judge_pipeline.defs.definitions import build_definitions
from judge_pipeline.project import Project

# Assets that are chosen in the UI run as the jobs do: in one process, which holds the project's lock throughout.
defs = dg.Definitions.merge(build_definitions(Project.locate().root), dg.Definitions(executor=dg.in_process_executor))
