"""The sensors that post to the webhook. They send nothing unless one is set in the environment."""

from pathlib import Path

import dagster as dg

from judge_pipeline.defs import alerts
from judge_pipeline.defs.jobs import JOBS
from judge_pipeline.defs.naming import Names
from judge_pipeline.project import Project


def alert_sensors(folder: Path, names: Names, own_assets: set[dg.AssetKey]) -> list[dg.SensorDefinition]:
    own_jobs = {names.of(job.name) for job in JOBS}

    @dg.sensor(
        name=names.of("alert_on_problems"),
        minimum_interval_seconds=60,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description=f"Posts new failed checks and overdue sheets to ${alerts.WEBHOOK_VARIABLE}.",
    )
    def alert_on_problems() -> dg.SkipReason:
        return dg.SkipReason(f"Alerts sent: {alerts.send_alerts(Project(folder))}.")

    @dg.run_failure_sensor(
        name=names.of("alert_on_failed_runs"),
        default_status=dg.DefaultSensorStatus.RUNNING,
        description=f"Posts failed runs to ${alerts.WEBHOOK_VARIABLE}.",
    )
    def alert_on_failed_runs(context: dg.RunFailureSensorContext) -> None:
        run = context.dagster_run
        # The code location may also hold another project, or the user's own assets.
        is_ours = run.job_name in own_jobs or own_assets.intersection(run.asset_selection or ())
        if is_ours and alerts.has_webhook():
            message = f"The {run.job_name} run {run.run_id[:8]} failed. Its log is in the Dagster UI."
            alerts.post(Project(folder), [message])

    return [alert_on_problems, alert_on_failed_runs]
