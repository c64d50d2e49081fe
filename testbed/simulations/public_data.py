"""The public sets in ../shared/data, which are no part of the project. Each has a SOURCE.md with its credits."""

import sys
from pathlib import Path

import polars as pl

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"


def table(name: str, which: str) -> pl.DataFrame:
    return pl.read_parquet(DATA / name / f"{which}.parquet")


def require_data() -> None:
    if not DATA.is_dir():
        print("Skipped: the public data in ../shared is absent.")
        sys.exit()


def judged_and_labelled(name: str, judge: str) -> pl.DataFrame:
    """The traces that have both a gold label and this judge's verdict, as `truth` and `passed`."""
    gold = table(name, "labels").filter("is_gold").select("trace_id", truth=pl.col("label") == "pass")
    verdicts = table(name, "verdicts").filter(judge=judge).drop_nulls("verdict")
    verdicts = verdicts.select("trace_id", passed=pl.col("verdict") == "pass")
    return table(name, "traces").join(gold, on="trace_id").join(verdicts, on="trace_id").sort("trace_id")


def evouna() -> pl.DataFrame:
    return judged_and_labelled("evouna", "gpt-3.5-turbo-instruct").with_columns(pl.col("output").fill_null(""))
