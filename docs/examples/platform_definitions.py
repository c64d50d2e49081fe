"""An example code location: two projects, with one asset of yours before them and one after."""

import os
import shutil
from pathlib import Path

import dagster as dg
import duckdb

from judge_pipeline.defs.definitions import build_definitions

ROOT = Path(os.environ.get("JUDGE_ROOT", "/srv/judge"))


@dg.asset
def support_export() -> None:
    """Write the week's traces into the project. A hidden name keeps a file from being read until it is whole."""
    for export in (ROOT / "exports").glob("*.parquet"):
        unfinished = ROOT / "support" / "traces" / f".{export.name}"
        shutil.copy2(export, unfinished)
        unfinished.replace(unfinished.with_name(export.name))


@dg.asset(
    deps=[dg.AssetKey(["support", "warehouse"])],
    automation_condition=dg.AutomationCondition.any_deps_updated().since_last_handled(),
)
def support_quality() -> None:
    """Read the snapshot each time that a new one is published."""
    with duckdb.connect(ROOT / "support" / "warehouse.duckdb", read_only=True) as warehouse:
        rates = warehouse.sql("SELECT week, criterion, theta, ci_low, ci_high FROM pass_rates WHERE level = 'all'")
        rates.write_csv(str(ROOT / "support_quality.csv"))


defs = dg.Definitions.merge(
    build_definitions(ROOT / "support", key_prefix="support", traces_from=[support_export]),
    build_definitions(ROOT / "search", key_prefix="search"),
    dg.Definitions(
        assets=[support_export, support_quality],
        sensors=[
            dg.AutomationConditionSensorDefinition(
                "after_publishing", target=[support_quality], default_status=dg.DefaultSensorStatus.RUNNING
            )
        ],
        executor=dg.in_process_executor,
    ),
)
