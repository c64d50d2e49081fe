"""Slices, paired comparisons, an exact judge and the shares of levels, on evouna under the default settings.

Each week draws questions with replacement, with all five models' answers, so the whole set's figures are the truth.
`correct` has evouna's own labels and a recorded judge. `keyed` takes those labels as an exact judge's verdicts. The
score `full` is simulated: it follows the label and the answer's length, and its judge sees the length alone right.
"""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl

from judge_pipeline.analysis.calibration import Calibrations
from judge_pipeline.analysis.rates.by_column import build_slices
from judge_pipeline.analysis.rates.level_shares import build_level_shares
from judge_pipeline.project import Project
from judge_pipeline.warehouse.store import Row, Store, open_store
from testbed.projects import WEEKS, criterion, make_project, write_csv
from testbed.simulations.public_data import evouna
from testbed.simulations.stages import analyse, draw_and_deal, take_in_labels

QUESTIONS = 500
LEVELS = ["1_full", "2_partial", "3_none"]
LONG_ANSWER = 100
# The bounds of an interval, and its truth.
Figures = dict[str, list[tuple[float, float, float]]]


def world() -> pl.DataFrame:
    """The questions that all five models have a label and a verdict on."""
    traces = evouna().filter(pl.len().over("request_id") == 5)
    models = sorted(traces["model"].unique())
    is_long = pl.col("output").str.len_chars() > LONG_ANSWER

    def score(is_right: str) -> pl.Expr:
        return pl.when(~pl.col(is_right)).then(1).when(is_long).then(2).otherwise(3)

    return traces.select(
        *("request_id", "model", "input", "output", "truth", "passed"),
        tier=pl.when(pl.col("model").is_in(models[:2])).then(pl.lit("first")).otherwise(pl.lit("second")),
        word=pl.col("input").str.extract(r"^(Who|What|Which|In) ").fill_null("other"),
        category=pl.when(pl.col("input").str.len_chars() > 80).then(pl.lit("long")).otherwise(pl.lit("short")),
        score=score("truth"),
        judged=score("passed"),
    )


def one_run(traces: pl.DataFrame, folder: Path, seed: int, n_weeks: int) -> Figures:
    """Return the figures of the last week."""
    project = _project(traces, folder, seed)
    rng = np.random.default_rng(seed)
    with open_store(project) as store:
        for week in WEEKS[:n_weeks]:
            _live_a_week(store, project, week, traces, rng)
        analyse(store, project)
        calibrations = Calibrations(store, project.settings)
        build_level_shares(calibrations)
        build_slices(calibrations)
        figures = defaultdict(list)
        for name, low, high, truth in _intervals(store, traces, WEEKS[n_weeks - 1]):
            if low is not None:
                figures[name].append((low, high, truth))
    return figures


def _project(traces: pl.DataFrame, folder: Path, seed: int) -> Project:
    models = sorted(traces["model"].unique())
    sides = [*pairwise(models), ("first", "second")]
    full = {"kind": "score", "question": "How full?", "levels": dict.fromkeys(LEVELS, "So full.")}
    return make_project(
        folder,
        criteria={
            "correct": criterion(),
            "keyed": criterion(recorded="tool", exact=True),
            "full": full | {"judge": {"recorded": "tool"}},
        },
        tiers={"first": models[:2], "second": models[2:]},
        slices=["word"],
        comparisons=[{"baseline": baseline, "candidate": candidate} for baseline, candidate in sides],
        seed=seed,
    )


def _live_a_week(store: Store, project: Project, week: date, traces: pl.DataFrame, rng: np.random.Generator) -> None:
    requests = rng.choice(traces["request_id"].unique().sort().to_numpy(), QUESTIONS)
    drawn = (
        pl.DataFrame({"request_id": requests.tolist()})
        .with_row_index()
        .join(traces, on="request_id")
        .with_columns(request_id=pl.format(f"{week}-{{}}", "index"), timestamp=week)
        .with_columns(trace_id=pl.format("{}-{}", "request_id", "model"))
    )
    columns = "trace_id", "request_id", "timestamp", "model", "input", "output", "category", "word"
    drawn.select(columns).write_parquet(project.traces / f"{week}.parquet")
    answers = {
        "correct": pl.col("passed").cast(pl.String),
        "keyed": pl.col("truth").cast(pl.String),
        "full": pl.col("judged").replace_strict([3, 2, 1], LEVELS),
    }
    verdicts = [
        drawn.select("trace_id", criterion=pl.lit(name), judge=pl.lit("tool"), verdict=answer)
        for name, answer in answers.items()
    ]
    pl.concat(verdicts).write_parquet(project.verdicts / f"{week}.parquet")
    draw_and_deal(store, project, week)
    labels = {row["trace_id"]: row for row in drawn.iter_rows(named=True)}
    rows = []
    for item in store.rows("FROM items WHERE week = $week AND kind IN ('audit', 'shared')", week=week):
        label = labels[item["trace_id"]]
        rows.append({"item_id": item["item_id"], "correct": label["truth"], "full": LEVELS[3 - label["score"]]})
    write_csv(project.labels / f"{week}.csv", rows)
    take_in_labels(store, project)


def _intervals(store: Store, traces: pl.DataFrame, week: date) -> Iterator[tuple[str, float, float, float]]:
    def rows(table: str) -> list[Row]:
        return store.rows(f"FROM {table} WHERE week = $week", week=week)

    def part(level: str, name: str) -> pl.DataFrame:
        return traces if name == "all" else traces.filter(pl.col(level) == name)

    def of_slice(row: Row) -> pl.DataFrame:
        return part("tier", row["tier"]).filter(pl.col(row["slice"]) == row["slice_value"])

    def exact(row: Row) -> str:
        return ", exact judge" if row["criterion"] == "keyed" else ""

    for row in rows("slice_rates"):
        own = of_slice(row)
        name = "θ̂ of a slice" if row["tier"] == "all" else "θ̂ of a slice in a tier"
        yield name + exact(row), row["ci_low"], row["ci_high"], own["truth"].mean()
        yield "TPR of a slice", row["tpr_low"], row["tpr_high"], own.filter("truth")["passed"].mean()
        yield "TNR of a slice", row["tnr_low"], row["tnr_high"], 1 - own.filter(~pl.col("truth"))["passed"].mean()
    for row in rows("slice_means"):
        yield "Mean score of a slice", row["ci_low"], row["ci_high"], of_slice(row)["score"].mean()
    for row in rows("level_shares"):
        share = (part(row["level"], row["name"])["score"] == row["score"]).mean()
        yield "Share of a level", row["ci_low"], row["ci_high"], share
    for row in rows("pass_rates"):
        if exact(row):
            yield "θ̂" + exact(row), row["ci_low"], row["ci_high"], part(row["level"], row["name"])["truth"].mean()
    for row in rows("policy_comparisons"):
        before, after = (part(row["level"], row[side])["truth"].mean() for side in ("baseline", "candidate"))
        yield (
            f"{row['design'].capitalize()} Δ of {row['level']}s{exact(row)}",
            row["ci_low"],
            row["ci_high"],
            after - before,
        )
