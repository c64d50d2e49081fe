"""Start runs and sensors as the daemon and the UI do."""

import os

import dagster as dg

from judge_pipeline.defs.definitions import build_definitions
from testbed.projects import WEEK

RANGE = "dagster/asset_partition_range_start", "dagster/asset_partition_range_end"


def definitions(project):
    return build_definitions(project.root, first_week=WEEK)


def launch(project, instance, job="weekly", week=None, tags=None):
    """Unlike the command line, the daemon goes on with the other steps after one has failed."""
    job = definitions(project).resolve_job_def(job)
    partition = str(week) if week else None
    return job.execute_in_process(instance=instance, partition_key=partition, tags=tags, raise_on_error=False)


def backfill(project, instance, first, last):
    tags = dict(zip(RANGE, map(str, (first, last)), strict=True)) | {"dagster/backfill": "abcdefgh"}
    return launch(project, instance, tags=tags)


def green_weeks(instance, asset):
    return sorted(instance.get_materialized_partitions(dg.AssetKey(asset)))


def failed_checks(result):
    evaluations = result.get_asset_check_evaluations()
    return {(each.asset_key.path[-1], each.check_name): each for each in evaluations if not each.passed}


def failure(result):
    (event,) = result.get_step_failure_events()
    return event.step_failure_data.error


class Sensor:
    def __init__(self, project, name):
        self.project, self.name, self.cursor = project, name, None
        self.definitions = definitions(project)

    def tick(self):
        context = dg.build_sensor_context(cursor=self.cursor, definitions=self.definitions)
        tick = self.definitions.resolve_sensor_def(self.name).evaluate_tick(context)
        self.cursor = tick.cursor
        return tick.run_requests


def let_files_settle(project):
    for folder in (project.traces, project.verdicts, project.labels, project.sheets):
        for path in folder.rglob("*.*"):
            changed = path.stat().st_mtime - 60
            os.utime(path, (changed, changed))
