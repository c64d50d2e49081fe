"""Turn each step into a Dagster asset with its description, column schema, preview, checks and freshness."""

from datetime import date, timedelta

import dagster as dg

from judge_pipeline.defs import steps
from judge_pipeline.defs.metadata import column_schema, counts_and_preview, pictures
from judge_pipeline.defs.resources import ProjectResource

REJUDGE_TAG = "judge_pipeline/rejudge"
WEEKLY = dg.FreshnessPolicy.time_window(fail_window=timedelta(days=9), warn_window=timedelta(days=7, hours=12))


def build_asset(step: steps.Step, weeks: dg.PartitionsDefinition) -> dg.AssetsDefinition:
    @dg.asset(
        name=step.name,
        description=step.description,
        group_name=step.group,
        deps=[earlier.name for earlier in step.after],
        partitions_def=weeks if step.weekly else None,
        kinds={"duckdb"},
        freshness_policy=WEEKLY,
        metadata={"dagster/table_name": step.table.name, "dagster/column_schema": column_schema(step.table)},
        check_specs=[
            dg.AssetCheckSpec(each.name, asset=step.name, description=each.description, blocking=each.blocking)
            for each in step.checks
        ],
    )
    def materialize(context: dg.AssetExecutionContext, judge_project: ProjectResource) -> dg.MaterializeResult:  # type: ignore[type-arg]
        run = steps.Run(judge_project.store, judge_project.project, judge_project.settings)
        week = date.fromisoformat(context.partition_key) if step.weekly else None
        charts = step.work(steps.WeekRun(*run, week, REJUDGE_TAG in context.run.tags) if week else run)
        return dg.MaterializeResult(
            metadata=counts_and_preview(run.store, step.table, week) | pictures(charts or ()),
            check_results=[
                _result(each.run(run.store, run.settings), each.name, each.blocking) for each in step.checks
            ],
        )

    return materialize


def _result(findings: list[str], name: str, blocking: bool) -> dg.AssetCheckResult:
    severity = dg.AssetCheckSeverity.ERROR if blocking else dg.AssetCheckSeverity.WARN
    metadata = {f"finding {number}": finding for number, finding in enumerate(findings, start=1)}
    return dg.AssetCheckResult(check_name=name, passed=not findings, severity=severity, metadata=metadata)


@dg.asset_check(asset=steps.report.name, blocking=True)
def run_was_complete(judge_project: ProjectResource) -> dg.AssetCheckResult:
    """No file was unreadable and no judge refused its key. Fails the run, after all that could be done is published."""
    findings = judge_project.store.column("SELECT message FROM problems WHERE severity <> 'warning' ORDER BY ALL")
    return _result(findings, "run_was_complete", blocking=True)
