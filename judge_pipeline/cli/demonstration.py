"""The `demo` command."""

from datetime import date
from typing import Annotated

import polars as pl
import typer

from judge_pipeline.cli.figures import print_comparisons
from judge_pipeline.cli.options import Folder, choose_project, parse_week
from judge_pipeline.cli.printing import command, heading, print_table, say, shown_path
from judge_pipeline.cli.summary import print_problems
from judge_pipeline.formatting import percent, percent_range, raw_rate
from judge_pipeline.warehouse.publish import read_warehouse
from judge_pipeline.warehouse.store import Row
from judge_pipeline.weeks import last_complete_week, week_of

SIMULATED = "Everything here is simulated: the traffic, the judge and the annotators. No key or network is used."
RATES = "FROM pass_rates WHERE level IN ('all', 'tier', 'policy') ORDER BY criterion, level, week, name"


def demo(
    project: Folder = None,
    last_week: Annotated[
        date | None, typer.Option(parser=parse_week, metavar="YYYY-MM-DD", help="Else the last complete week.")
    ] = None,
    label: Annotated[
        bool, typer.Option("--label", help="Only have the simulated annotators return open sheets.")
    ] = False,
) -> None:
    from judge_pipeline.demo import story

    chosen, latest = choose_project(project), last_complete_week("UTC")
    if label:
        say(f"Simulated annotators returned {story.label_open_sheets(chosen)} sheets. Next: {command(chosen, 'run')}")
        return
    say(SIMULATED, "bold")
    truth = story.play(
        chosen,
        min(week_of(last_week or latest), latest),
        lambda number, week: say(f"Week {number} of {story.N_WEEKS} ({week}): sampling, judging, issuing sheets"),
    )
    with read_warehouse(chosen) as warehouse:
        rows = warehouse.rows(RATES)
        rows = [row | {"truth": _truth(truth, row)} for row in rows if row["criterion"] in truth.columns]
        heading("All traffic, week by week")
        _print_beside_truth([row for row in rows if row["level"] == "all"], "week")
        say(
            f"The judge shifts in week {story.JUDGE_SHIFTS_IN}. "
            f"An annotator turns lenient in week {story.ANNOTATOR_TURNS_IN}."
        )
        say("The last week's sheets are still out.")
        audited = max(row["week"] for row in rows if row["basis"] == "audited")
        for level in ("tier", "policy"):
            heading(f"By {level}, in the week of {audited}")
            _print_beside_truth([row for row in rows if (row["level"], row["week"]) == (level, audited)], "name")
        print_comparisons(warehouse, audited)
        exit_code = print_problems(warehouse)
    heading("Next")
    say(f"- The report: {shown_path(max(chosen.reports.glob('????-??-??.html')))}")
    for words, purpose in (("ui", "Lineage, checks and freshness"), ("status", "What is waiting")):
        say(f"- {purpose}: {command(chosen, words)}")
    raise typer.Exit(exit_code)


def _truth(traces: pl.DataFrame, row: Row) -> float:
    own = {"all": {}, "tier": {"model": f"sim-{row['name']}"}, "policy": {"policy": row["name"]}}[row["level"]]
    return float(traces.filter(arm="routed", week=row["week"], **own).select(pl.col(row["criterion"]).mean()).item())


def _print_beside_truth(rows: list[Row], key: str) -> None:
    print_table(
        ("criterion", "week" if key == "week" else rows[0]["level"], "raw", "θ̂", "95% interval", "truth", "basis"),
        (
            (
                *(row["criterion"], row[key], raw_rate(row), percent(row["theta"])),
                percent_range(row["ci_low"], row["ci_high"]),
                percent(row["truth"])
                + " missed" * (row["theta"] is not None and not row["ci_low"] <= row["truth"] <= row["ci_high"]),
                row["basis"],
            )
            for row in rows
        ),
    )
