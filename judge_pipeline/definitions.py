"""The Dagster code location. It serves the project in JUDGE_PIPELINE_PROJECT, else ./data."""

from judge_pipeline.defs.graph import build_definitions
from judge_pipeline.project import Project

defs = build_definitions(Project.locate())
