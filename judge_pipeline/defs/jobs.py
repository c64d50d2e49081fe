"""The jobs, each of which is a selection of groups of assets."""

from typing import Any, NamedTuple

import dagster as dg

from judge_pipeline.defs.naming import Names
from judge_pipeline.defs.tags import PROJECT
from judge_pipeline.project import Project

GROUPS = (
    "inputs",
    "sample",
    "judge",
    "draw_and_issue",
    "traffic",
    "labels",
    "judge_anchors",
    "agreement_and_drift",
    "observations",
    "tpr_and_tnr",
    "rates_and_policies",
    "published",
)
WEEKLY_GROUPS = ("sample", "judge", "draw_and_issue", "judge_anchors")
CALM_CONSOLE = {"loggers": {"console": {"config": {"log_level": "WARNING"}}}}


class Job(NamedTuple):
    name: str
    description: str
    groups: tuple[str, ...]


WEEKLY = Job("weekly", "Runs one week, from its traces to the published results.", GROUPS)
REFRESH = Job(
    "refresh",
    "Takes in new files and publishes again. It draws nothing.",
    groups=tuple(group for group in GROUPS if group not in WEEKLY_GROUPS),
)
SAMPLE_AND_JUDGE = Job(
    "sample_and_judge",
    "Samples and judges past weeks, and issues no sheets.",
    groups=("inputs", "sample", "traffic", "judge"),
)
ISSUE_SHEETS = Job(
    "issue_sheets",
    "Runs one week up to its sheets and the gold labels so far, with no new results.",
    groups=("inputs", "traffic", "labels", *WEEKLY_GROUPS),
)
JOBS = (WEEKLY, REFRESH, SAMPLE_AND_JUDGE, ISSUE_SHEETS)


def define_jobs(project: Project, names: Names, file_checks: dg.AssetChecksDefinition) -> list[Any]:
    """No job makes the files, so their checks are selected by name and not with a group."""
    jobs = []
    for job in JOBS:
        groups = [names.of(group) for group in job.groups]
        definition = dg.define_asset_job(
            names.of(job.name),
            dg.AssetSelection.groups(*groups) | dg.AssetSelection.checks(file_checks),
            description=job.description,
            config=CALM_CONSOLE,
            run_tags={PROJECT: str(project.root)},
            # Steps are short and share one database, so a process for each would only add start-up time.
            executor_def=dg.in_process_executor,
        )
        jobs.append(definition)
    return jobs
