"""A writer is the code that fills some tables. It declares them, and the tables that it reads.

The declaration gives Dagster its edges and the results their cache keys. The tests fail on any other access.
"""

from dataclasses import dataclass

from judge_pipeline.schema.table import Table


@dataclass(frozen=True, eq=False)
class Writer:
    # No other writer declares these. The first is the main one, and stands in the lineage for those not published.
    writes: tuple[Table, ...]
    # Tables and views that are brought up to date first.
    reads: tuple[str, ...] = ()
    # Tables and views that are read as an earlier run left them, since they come later in the chain.
    reads_earlier: tuple[str, ...] = ()
    # Another writer's facts, which this one changes through that writer's code.
    amends: tuple[str, ...] = ()
