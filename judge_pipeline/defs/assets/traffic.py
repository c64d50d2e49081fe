"""The counts of each week's traffic, over all traces."""

import dagster as dg

from judge_pipeline.analysis.quality import data as data_checks
from judge_pipeline.defs.resources import JudgeProjects
from judge_pipeline.defs.specs import check_specs, table_specs
from judge_pipeline.defs.step import Context, Events
from judge_pipeline.traces.traffic import summary

GROUP = "traffic"


TRAFFIC_CHECKS = [data_checks.stale_data, data_checks.traffic_is_whole, data_checks.whole_texts]


@dg.multi_asset(specs=table_specs(summary.WRITER, GROUP), check_specs=check_specs("traffic", TRAFFIC_CHECKS))
def count_traffic(context: Context, judge_projects: JudgeProjects) -> Events:
    with judge_projects.open(context, summary.WRITER) as step:
        summary.summarize_traffic(step.store, step.settings)
    yield from step.results(TRAFFIC_CHECKS)
