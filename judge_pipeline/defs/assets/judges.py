"""The assets that measure each judge against the gold labels: its TPR and TNR, its probes and its challengers."""

import dagster as dg

from judge_pipeline.analysis.judges import accuracy, challengers, probes
from judge_pipeline.analysis.quality import judges as judge_checks
from judge_pipeline.defs.resources import JudgeProjects
from judge_pipeline.defs.specs import check_specs, table_specs
from judge_pipeline.defs.step import Context, Events

GROUP = "tpr_and_tnr"


PROBE_CHECKS = [
    judge_checks.judge_stability,
    judge_checks.judge_drift,
    judge_checks.judge_bias,
    judge_checks.judge_ranks_like_people,
    judge_checks.judge_position_bias,
]


@dg.multi_asset(specs=table_specs(probes.WRITER, GROUP), check_specs=check_specs("judge_probes", PROBE_CHECKS))
def probe_judges(context: Context, judge_projects: JudgeProjects) -> Events:
    with judge_projects.open(context, probes.WRITER) as step:
        probes.build_probes(step.store, step.settings)
    yield from step.results(PROBE_CHECKS)


@dg.multi_asset(specs=table_specs(challengers.WRITER, GROUP))
def compare_judges(context: Context, judge_projects: JudgeProjects) -> Events:
    with judge_projects.open(context, challengers.WRITER) as step:
        challengers.build_challengers(step.store, step.settings)
    yield from step.results()


ACCURACY_CHECKS = [judge_checks.weak_judge]


@dg.multi_asset(specs=table_specs(accuracy.WRITER, GROUP), check_specs=check_specs("judge_accuracy", ACCURACY_CHECKS))
def measure_accuracy(context: Context, judge_projects: JudgeProjects) -> Events:
    with judge_projects.open(context, accuracy.WRITER) as step:
        accuracy.build_judge_accuracy(step.calibrations)
    yield from step.results(ACCURACY_CHECKS)
