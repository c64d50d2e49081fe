"""What an asset is given to work with, and how it tells Dagster what it has done."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

import dagster as dg

from judge_pipeline.analysis.calibration import Calibrations
from judge_pipeline.analysis.quality.check import Check
from judge_pipeline.config.settings import Settings
from judge_pipeline.defs.failures import RunFailure, without_quotations
from judge_pipeline.defs.lineage import tables_shown
from judge_pipeline.defs.previews import count_and_preview
from judge_pipeline.errors import PipelineError
from judge_pipeline.project import Project
from judge_pipeline.warehouse.store import Store
from judge_pipeline.warehouse.writers import Writer

Context = dg.AssetExecutionContext
Events = Iterator[dg.MaterializeResult[Any] | dg.AssetMaterialization | dg.AssetCheckResult]


@dataclass(frozen=True)
class Step:
    context: Context
    writer: Writer
    project: Project
    store: Store
    # It gives all steps of a run the same one.
    shared_calibrations: Callable[[], Calibrations]

    @property
    def calibrations(self) -> Calibrations:
        return self.shared_calibrations()

    @property
    def settings(self) -> Settings:
        return self.project.settings

    def key_of(self, name: str) -> dg.AssetKey:
        """Return the key of one of this project's assets, which may have a prefix."""
        prefix = next(iter(self.context.assets_def.keys)).path[:-1]
        return dg.AssetKey([*prefix, name])

    def results(self, checks: Sequence[Check] = ()) -> Events:
        """Report the writer's tables, each with its row count and a preview, and then run the checks."""
        for table in tables_shown(self.writer):
            n_rows, metadata = count_and_preview(self.store, table)
            self.context.log.info(f"{table.name} has {n_rows:,} rows.")
            yield dg.MaterializeResult(asset_key=self.key_of(table.name), metadata=metadata)
        yield from self.check_results(checks)

    def week_results(self, week: date) -> Events:
        """Report the selected ones of the writer's tables for one of the run's weeks."""
        for table in tables_shown(self.writer):
            key = self.key_of(table.name)
            if key not in self.context.selected_asset_keys:
                continue
            n_rows, metadata = count_and_preview(self.store, table, week)
            self.context.log.info(f"The week of {week} is in {table.name}, which has {n_rows:,} rows for it.")
            if len(self.context.partition_keys) == 1:
                yield dg.MaterializeResult(asset_key=key, metadata=metadata)
            else:
                # A result would stand for every week of the run, done or not.
                yield dg.AssetMaterialization(key, partition=str(week), metadata=metadata)

    def check_results(self, checks: Sequence[Check]) -> Events:
        """A blocking check that fails ends the run, so that nothing is published."""
        selected = {key.name for key in self.context.selected_asset_check_keys}
        blocking_findings = []
        for check in checks:
            findings = check.run(self.store, self.settings)
            if check.name in selected:
                yield check_result(check.name, findings, is_error=check.blocking)
            if check.blocking:
                blocking_findings += findings
        if blocking_findings:
            message = "\n".join([*blocking_findings, "Nothing new was published."])
            raise RunFailure(message, PipelineError(message))


def check_result(
    name: str, findings: Sequence[str], is_error: bool, asset: dg.AssetKey | None = None
) -> dg.AssetCheckResult:
    shown = [without_quotations(finding) for finding in findings]
    return dg.AssetCheckResult(
        check_name=name,
        asset_key=asset,
        passed=not findings,
        severity=dg.AssetCheckSeverity.ERROR if is_error else dg.AssetCheckSeverity.WARN,
        metadata={f"finding {number}": finding for number, finding in enumerate(shown, start=1)},
    )
