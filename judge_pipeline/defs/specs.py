"""Describe a writer's tables and their checks to Dagster."""

from collections.abc import Sequence
from datetime import timedelta

import dagster as dg

from judge_pipeline.analysis.quality.check import Check
from judge_pipeline.defs.lineage import WEEKLY, assets_before, tables_shown
from judge_pipeline.defs.previews import column_schema
from judge_pipeline.warehouse.writers import Writer

FRESHNESS = dg.FreshnessPolicy.time_window(fail_window=timedelta(days=9), warn_window=timedelta(days=7, hours=12))
# It marks an asset as weekly. `build_definitions` gives it the project's own first week and time zone.
WEEKS = dg.WeeklyPartitionsDefinition(start_date="2024-01-01", day_offset=1)


def table_specs(writer: Writer, group: str, sources: Sequence[str] = ()) -> tuple[dg.AssetSpec, ...]:
    """Return an asset for each table that is shown. `sources` are the files that the writer reads."""
    specs = []
    for table in tables_shown(writer):
        spec = work_spec(writer, table.name, table.description, group, sources)
        metadata = {"dagster/table_name": table.name, "dagster/column_schema": column_schema(table)}
        specs.append(spec.merge_attributes(metadata=metadata))
    return tuple(specs)


def work_spec(writer: Writer, name: str, description: str, group: str, sources: Sequence[str] = ()) -> dg.AssetSpec:
    """Return an asset that need not be a table, such as the rows that a writer adds to another's."""
    is_weekly = writer in WEEKLY
    # These have no edge, so the asset's page lists them.
    beside_the_edges = {"reads from earlier runs": writer.reads_earlier, "amends": writer.amends}
    return dg.AssetSpec(
        name,
        description=description,
        group_name=group,
        deps=sorted(assets_before(writer).union(sources)),
        kinds={"duckdb"},
        freshness_policy=FRESHNESS,
        metadata={key: list(names) for key, names in beside_the_edges.items() if names},
        partitions_def=WEEKS if is_weekly else None,
        # A week that could not be done is not materialized.
        skippable=is_weekly,
    )


def check_specs(asset: str, checks: Sequence[Check]) -> list[dg.AssetCheckSpec]:
    return [
        dg.AssetCheckSpec(check.name, asset=asset, description=check.description, blocking=check.blocking)
        for check in checks
    ]
