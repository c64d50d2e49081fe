"""A what-if sweep on evouna, against the truth from all its labels."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import polars as pl

from testbed.projects import WEEK, facts, make_project, query, run_refresh, run_week, write_csv
from testbed.simulations.public_data import evouna

SMALL, LARGE = "gpt-3.5", "chatgpt-4"
THRESHOLDS = [0, 50, 65, 80, 100, 1000]
DEPLOYED = 72
POLICY = {"model": f"CASE WHEN length(input) > $threshold THEN '{LARGE}' ELSE '{SMALL}' END", "thresholds": THRESHOLDS}


def traffic() -> pl.DataFrame:
    """A router by question length served one answer, and the other ran in shadow. The costs are made up."""
    length, is_large = pl.col("input").str.len_chars(), pl.col("model") == LARGE
    return (
        evouna()
        .filter(pl.col("model").is_in([SMALL, LARGE]))
        .with_columns(
            timestamp=WEEK,
            arm=pl.when((length > DEPLOYED) == is_large).then(pl.lit("routed")).otherwise(pl.lit("shadow")),
            category=pl.when(pl.col("input").str.starts_with("Wh")).then(pl.lit("wh")).otherwise(pl.lit("other")),
            cost_usd=pl.when(is_large).then(0.01).otherwise(0.001),
            length=length,
        )
    )


def one_run(traces: pl.DataFrame, folder: Path, seed: int) -> dict[str, list[tuple[float, float, float]]]:
    """Each figure's bounds and its truth."""
    project = make_project(folder, what_if={"by_length": POLICY}, labels={"per_model": 150, "shared_set": 0}, seed=seed)
    traces.drop("truth", "passed").write_parquet(project.traces / "week.parquet")
    verdicts = traces.select("trace_id", criterion=pl.lit("correct"), judge=pl.lit("tool"), verdict="passed")
    verdicts.write_parquet(project.verdicts / "week.parquet")
    run_week(project)
    truth = dict(traces.select("trace_id", "truth").iter_rows())
    write_csv(
        project.labels / "sheet.csv",
        [{"item_id": item["item_id"], "correct": truth[item["trace_id"]]} for item in facts(project, "FROM items")],
    )
    run_refresh(project)

    both = traces.pivot("model", index=["request_id", "length", "category"], values="truth")
    small, large, length, category = (both[name].to_numpy() for name in (SMALL, LARGE, "length", "category"))
    went_large = length > DEPLOYED
    served = np.where(went_large, large, small)
    outcomes = {
        "rightly_small": ~went_large & small,
        "over_routed": went_large & small,
        "under_routed": ~went_large & ~small & large,
        "rightly_large": went_large & ~small & large,
        "both_fail": ~small & ~large,
    }
    figures = defaultdict(list)
    for row in query(project, "FROM what_if_policies"):
        theta = np.where(length > row["threshold"], large, small).mean()
        figures["What-if θ̂"].append((row["ci_low"], row["ci_high"], theta))
        figures["What-if Δ"].append((row["delta_low"], row["delta_high"], theta - served.mean()))
    for row in query(project, "FROM routing_errors WHERE category = 'all'"):
        figures["Routing outcomes"].append((row["ci_low"], row["ci_high"], outcomes[row["outcome"]].mean()))
    for row in query(project, "FROM category_rates"):
        figures["θ̂ by category"].append((row["ci_low"], row["ci_high"], served[category == row["category"]].mean()))
    return figures
