"""The assets that say whether the annotators agree, whether they have drifted, and how often they err."""

import dagster as dg

from judge_pipeline.analysis.people import agreement, drift, label_errors, reading
from judge_pipeline.analysis.quality import people as people_checks
from judge_pipeline.defs.resources import JudgeProjects
from judge_pipeline.defs.specs import check_specs, table_specs
from judge_pipeline.defs.step import Context, Events

GROUP = "agreement_and_drift"


AGREEMENT_CHECKS = [people_checks.low_kappa]


@dg.multi_asset(
    specs=table_specs(agreement.WRITER, GROUP), check_specs=check_specs("annotator_agreement", AGREEMENT_CHECKS)
)
def measure_agreement(context: Context, judge_projects: JudgeProjects) -> Events:
    with judge_projects.open(context, agreement.WRITER) as step:
        agreement.build_agreement(step.store, step.settings)
    yield from step.results(AGREEMENT_CHECKS)


DRIFT_CHECKS = [people_checks.annotator_drift]


@dg.multi_asset(specs=table_specs(drift.WRITER, GROUP), check_specs=check_specs("annotator_drift", DRIFT_CHECKS))
def measure_drift(context: Context, judge_projects: JudgeProjects) -> Events:
    with judge_projects.open(context, drift.WRITER) as step:
        drift.build_drift(step.store, step.settings)
    yield from step.results(DRIFT_CHECKS)


@dg.multi_asset(specs=table_specs(reading.WRITER, GROUP))
def measure_reading(context: Context, judge_projects: JudgeProjects) -> Events:
    with judge_projects.open(context, reading.WRITER) as step:
        reading.build_reading(step.store, step.settings)
    yield from step.results()


@dg.multi_asset(specs=table_specs(label_errors.WRITER, GROUP))
def measure_label_errors(context: Context, judge_projects: JudgeProjects) -> Events:
    with judge_projects.open(context, label_errors.WRITER) as step:
        label_errors.build_label_errors(step.store, step.settings)
    yield from step.results()
