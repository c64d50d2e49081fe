"""What people's reading buys, through the pipeline's own draw and analysis."""

import tempfile
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.optimize import brentq

from judge_pipeline.hashing import seed_of
from judge_pipeline.project import Project
from judge_pipeline.stats.textbook import wilson
from judge_pipeline.warehouse.store import Store, open_store
from testbed.projects import WEEKS, make_project, write_csv
from testbed.simulations.reading_worlds import Case
from testbed.simulations.stages import analyse, draw_and_deal, take_in_labels

FIRST_COUNTED = WEEKS[3]
OPEN_DISPUTES = "SELECT trace_id FROM gold_labels WHERE label IN ('disputed', 'unsure') ORDER BY trace_id"


class Figure(NamedTuple):
    kind: str
    value: float
    low: float
    high: float
    truth: float

    @property
    def holds(self) -> bool:
        return self.low - 1e-9 <= self.truth <= self.high + 1e-9


class Outcome(NamedTuple):
    """One run from its fourth week on: the figures, the rows read in each week, and the traces."""

    figures: list[Figure]
    reads: list[int]
    traces: pl.DataFrame


def run_case(case: Case, seed: int) -> Outcome:
    with tempfile.TemporaryDirectory() as folder:
        return play(Path(folder), case, seed)


def play(folder: Path, case: Case, seed: int) -> Outcome:
    """Take each week's figures as they stand once its own sheets are back, before any of its second looks."""
    project = make_project(folder, annotators=list(case.annotators), seed=seed, **case.settings)
    rng = np.random.default_rng(seed_of(case.name, seed))
    weeks = WEEKS[: case.weeks]
    so_far = pl.DataFrame()
    figures = []
    reads = []
    with open_store(project) as store:
        for week, traces in zip(weeks, case.traffic(weeks, rng), strict=True):
            export(project, week, traces)
            so_far = pl.concat([so_far, traces.with_columns(week=week)])
            draw_and_deal(store, project, week)
            n_read = _label(store, project, case, week, so_far, rng)
            if week >= FIRST_COUNTED:
                reads.append(n_read)
            if week >= FIRST_COUNTED and (week == weeks[-1] or not case.counts_only_the_end):
                analyse(store, project)
                figures += _figures(store, week, so_far)
    return Outcome(figures, reads, so_far.filter(pl.col("week") >= FIRST_COUNTED))


def export(project: Project, week: date, traces: pl.DataFrame) -> None:
    days = np.datetime64(week) + np.arange(len(traces)) % 7
    traces.drop("truth", "verdict").with_columns(timestamp=days).write_parquet(project.traces / f"{week}.parquet")
    verdicts = traces.select("trace_id", "verdict", criterion=pl.lit("correct"), judge=pl.lit("tool"))
    verdicts.write_parquet(project.verdicts / f"{week}.parquet")


def _label(
    store: Store, project: Project, case: Case, week: date, traces: pl.DataFrame, rng: np.random.Generator
) -> int:
    """Return the week's sheets, rule on what they leave open, and count the rows that were read."""
    truths = dict(traces.select("trace_id", "truth").iter_rows())

    def answer(trace_id: str, name: str) -> str:
        passes = case.reader({"trace_id": trace_id, "truth": truths[trace_id]}, name, rng)
        return {True: "Pass", False: "Fail", None: "unsure"}[passes]

    items = store.rows("FROM items WHERE week = $week ORDER BY item_id", week=week)
    labels = [{"item_id": item["item_id"], "correct": answer(item["trace_id"], item["annotator"])} for item in items]
    write_csv(project.labels / f"{week}.csv", labels)
    take_in_labels(store, project)
    disputes = store.rows(OPEN_DISPUTES) if case.has_adjudicator else []
    if disputes:
        ruling = {"criterion": "correct", "annotator": "adjudicator", "role": "adjudicator"}
        rulings = [row | ruling | {"label": answer(row["trace_id"], "adjudicator")} for row in disputes]
        write_csv(project.labels / f"{week}-rulings.csv", rulings)
        take_in_labels(store, project)
    return len(items) + len(disputes)


def _figures(store: Store, week: date, traces: pl.DataFrame) -> Iterator[Figure]:
    def within(first: date, row: dict) -> pl.DataFrame:
        own = traces.filter(pl.col("week").is_between(first, week))
        return own if row["level"] == "all" else own.filter(pl.col(row["level"]) == row["name"])

    wanted = f"week = '{week}' AND level IN ('all', 'model')"
    for row in store.rows(f"FROM pass_rates WHERE {wanted} AND basis = 'audited' ORDER BY name"):
        yield Figure(row["level"], row["theta"], row["ci_low"], row["ci_high"], within(week, row)["truth"].mean())
    for row in store.rows(f"FROM four_week_rates WHERE {wanted} AND level = 'all'"):
        truth = within(row["first_week"], row)["truth"].mean()
        yield Figure("four weeks", row["theta"], row["ci_low"], row["ci_high"], truth)
    for row in store.rows(f"FROM judge_accuracy WHERE {wanted} AND level = 'all'"):
        for name, truth in (("tpr", True), ("tnr", False)):
            is_right = (within(week, row).filter(truth=truth)["verdict"] == "pass") == truth
            if row[name] is not None:
                yield Figure(name, row[name], row[f"{name}_low"], row[f"{name}_high"], is_right.mean())
    for row in store.rows(f"FROM policy_comparisons WHERE week = '{week}'"):
        # The policies are alike, and the truth is that of the process: a holdout's own few traces are a sample of it.
        yield Figure("Δ", row["delta"], row["ci_low"], row["ci_high"], 0)
        for side in ("baseline_theta", "candidate_theta"):
            yield Figure(side, row[side], row[f"{side}_low"], row[f"{side}_high"], traces["truth"].mean())


def labels_alone(width: float, rate: float) -> float:
    """Return the random labels that give a Wilson interval of this width, with no judge."""
    return brentq(lambda n: wilson(rate, n).width - width, 0.01, 1e8)


def of_kind(outcomes: list[Outcome], kind: str) -> list[Figure]:
    return [figure for outcome in outcomes for figure in outcome.figures if figure.kind == kind]


def mean_reads(outcomes: list[Outcome]) -> float:
    return float(np.mean([n for outcome in outcomes for n in outcome.reads]))


def mean_width(figures: list[Figure]) -> float:
    return float(np.mean([figure.high - figure.low for figure in figures]))


def read_ratio(outcomes: list[Outcome]) -> float:
    """Return the rows read in a week, over the labels that alone give the same mean width for all traffic."""
    figures = of_kind(outcomes, "all")
    return mean_reads(outcomes) / labels_alone(mean_width(figures), np.mean([figure.truth for figure in figures]))
