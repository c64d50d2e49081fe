"""The assets with the corrected figures: θ̂, mean scores and win rates, and what they say of routing policies."""

import dagster as dg

from judge_pipeline.analysis import observations
from judge_pipeline.analysis.quality import judges as judge_checks
from judge_pipeline.analysis.quality import people as people_checks
from judge_pipeline.analysis.rates import (
    by_column,
    estimators,
    failure_modes,
    level_shares,
    means,
    pass_rates,
    preferences,
    trends,
)
from judge_pipeline.analysis.routing import alternatives, comparisons, waits
from judge_pipeline.defs.resources import JudgeProjects
from judge_pipeline.defs.specs import check_specs, table_specs
from judge_pipeline.defs.step import Context, Events

GROUP = "rates_and_policies"


OBSERVATION_CHECKS = [
    judge_checks.no_leak,
    judge_checks.unscored_share,
    judge_checks.exact_judge_holds,
    people_checks.independent_labels,
]


@dg.multi_asset(
    specs=table_specs(observations.WRITER, "observations"),
    check_specs=check_specs("observations", OBSERVATION_CHECKS),
)
def observe(context: Context, judge_projects: JudgeProjects) -> Events:
    with judge_projects.open(context, observations.WRITER) as step:
        observations.build_observations(step.calibrations)
    yield from step.results(OBSERVATION_CHECKS)


@dg.multi_asset(specs=table_specs(pass_rates.WRITER, GROUP))
def correct_pass_rates(context: Context, judge_projects: JudgeProjects) -> Events:
    with judge_projects.open(context, pass_rates.WRITER) as step:
        pass_rates.build_pass_rates(step.calibrations)
    yield from step.results()


@dg.multi_asset(specs=table_specs(comparisons.WRITER, GROUP))
def compare_policies(context: Context, judge_projects: JudgeProjects) -> Events:
    with judge_projects.open(context, comparisons.WRITER) as step:
        comparisons.build_comparisons(step.calibrations)
    yield from step.results()


@dg.multi_asset(specs=table_specs(waits.WRITER, GROUP))
def plan_comparisons(context: Context, judge_projects: JudgeProjects) -> Events:
    with judge_projects.open(context, waits.WRITER) as step:
        waits.build_waits(step.calibrations)
    yield from step.results()


@dg.multi_asset(specs=table_specs(means.WRITER, GROUP))
def correct_mean_scores(context: Context, judge_projects: JudgeProjects) -> Events:
    with judge_projects.open(context, means.WRITER) as step:
        means.build_mean_scores(step.calibrations)
    yield from step.results()


@dg.multi_asset(specs=table_specs(level_shares.WRITER, GROUP))
def correct_level_shares(context: Context, judge_projects: JudgeProjects) -> Events:
    with judge_projects.open(context, level_shares.WRITER) as step:
        level_shares.build_level_shares(step.calibrations)
    yield from step.results()


@dg.multi_asset(specs=table_specs(failure_modes.WRITER, GROUP))
def split_failures_by_mode(context: Context, judge_projects: JudgeProjects) -> Events:
    with judge_projects.open(context, failure_modes.WRITER) as step:
        failure_modes.build_failure_mode_rates(step.calibrations)
    yield from step.results()


@dg.multi_asset(specs=table_specs(preferences.WRITER, GROUP))
def correct_win_rates(context: Context, judge_projects: JudgeProjects) -> Events:
    with judge_projects.open(context, preferences.WRITER) as step:
        preferences.build_preferences(step.calibrations)
    yield from step.results()


@dg.multi_asset(specs=table_specs(alternatives.WRITER, GROUP))
def try_other_routing(context: Context, judge_projects: JudgeProjects) -> Events:
    with judge_projects.open(context, alternatives.WRITER) as step:
        alternatives.build_routing_alternatives(step.calibrations)
    yield from step.results()


@dg.multi_asset(specs=table_specs(trends.WRITER, GROUP))
def slice_and_follow_rates(context: Context, judge_projects: JudgeProjects) -> Events:
    with judge_projects.open(context, trends.WRITER) as step:
        trends.build_trends(step.calibrations)
    yield from step.results()


@dg.multi_asset(specs=table_specs(by_column.WRITER, GROUP))
def slice_by_columns(context: Context, judge_projects: JudgeProjects) -> Events:
    with judge_projects.open(context, by_column.WRITER) as step:
        by_column.build_slices(step.calibrations)
    yield from step.results()


@dg.multi_asset(specs=table_specs(estimators.WRITER, GROUP))
def compare_estimators(context: Context, judge_projects: JudgeProjects) -> Events:
    with judge_projects.open(context, estimators.WRITER) as step:
        estimators.build_estimator_comparison(step.calibrations)
    yield from step.results()
