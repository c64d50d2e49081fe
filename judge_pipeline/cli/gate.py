"""The command that turns a published result into an exit status."""

from typing import Annotated

import typer

from judge_pipeline.analysis.rates.figures import FIGURES, is_main_figure
from judge_pipeline.analysis.routing.doubts import doubts_about
from judge_pipeline.cli.options import Candidate, Criterion, Folder, Name, Week, open_project
from judge_pipeline.cli.printing import say
from judge_pipeline.config.settings import Settings
from judge_pipeline.errors import InputError
from judge_pipeline.formatting import figure, figure_range, latest_week_of, points_within, spend_of
from judge_pipeline.warehouse.publish import read_warehouse
from judge_pipeline.warehouse.store import Row
from judge_pipeline.weeks import WEEK, last_complete_week


def gate(
    project: Folder = None,
    criterion: Criterion = None,
    least: Annotated[
        float | None,
        typer.Option("--min", min=0, max=1, help="The rate that the lower bound must reach, in place of the targets."),
    ] = None,
    name: Name = "all",
    candidate: Candidate = None,
    baseline: Annotated[str | None, typer.Option(help="Only the comparison with this policy, model or tier.")] = None,
    week: Week = None,
    max_age: Annotated[int, typer.Option(min=0, help="Weeks that the result may lag the last complete one.")] = 0,
    allow_carried: Annotated[
        bool, typer.Option("--allow-carried", help="Accept a result without its own labels.")
    ] = False,
    allow_observational: Annotated[
        bool, typer.Option("--allow-observational", help="Accept sides that were not assigned at random.")
    ] = False,
) -> None:
    opened = open_project(project)
    if least is not None and candidate is not None:
        raise InputError("Give either --min RATE or --candidate NAME.")
    if baseline and not candidate:
        raise InputError("--baseline goes with --candidate.")
    by_target = least is None and candidate is None
    criteria = _criteria(opened.settings, criterion, by_target)
    table, key, wanted = ("policy_comparisons", "candidate", candidate) if candidate else ("pass_rates", "name", name)
    with read_warehouse(opened) as warehouse:
        names = [wanted, opened.settings.model_name(wanted)]
        source = table if candidate else f"({FIGURES})"
        rows = warehouse.rows(f"FROM {source} WHERE list_contains($names, {key}) ORDER BY ALL", names=names)
    if not candidate:
        rows = [row for row in rows if is_main_figure(row, opened.settings)]
    if baseline:
        rows = [row for row in rows if row["baseline"] in (baseline, opened.settings.model_name(baseline))]
    if not rows:
        against = f" and the baseline '{baseline}'" if baseline else ""
        advice = " List the two under `comparisons` in pipeline.yaml, and run." if candidate else ""
        raise InputError(f"{table} has no row with the {key} '{wanted}'{against}.{advice}")
    week = week or max(row["week"] for row in rows)
    age = (last_complete_week(opened.settings.timezone) - week) // WEEK
    passes = True
    for each in criteria:
        needed = opened.settings.targets[each] if by_target else least
        own_rows = [row for row in rows if (row["week"], row["criterion"]) == (week, each)]
        for row in own_rows or [{"basis": "missing"}]:
            faults = []
            if age > max_age:
                faults.append(f"stale: {age} weeks behind, see --max-age")
            faults += doubts_about(row, allow_carried, allow_observational)
            finding = row.get("reason") or "no result"
            if row.get("ci_low") is not None:
                finding = _finding(row)
                faults += _shortfalls(row, needed)
            passes = passes and not faults
            outcome = f"FAIL ({'; '.join(faults)})" if faults else "PASS"
            say(f"{outcome} {each}, {wanted}, week of {week}: {finding}")
    raise typer.Exit(0 if passes else 1)


def _criteria(settings: Settings, criterion: str | None, by_target: bool) -> list[str]:
    known = list(settings.targets) if by_target else settings.with_pass_rates
    if by_target and not known:
        raise InputError("Give either --min RATE or --candidate NAME, or give a criterion a `target` in pipeline.yaml.")
    if criterion and criterion not in known:
        lacking = "a target" if by_target else "a pass rate"
        raise InputError(f"'{criterion}' is not a criterion with {lacking}. Choose from: {', '.join(known)}.")
    return [criterion] if criterion else known


def _finding(row: Row) -> str:
    if "kind" in row:
        name = {"rate": "θ̂", "score": "mean score", "win": "win rate"}[row["kind"]]
        return f"{name} {figure(row['kind'], row['value'])} ({figure_range(row['kind'], row)})"
    change = points_within(row["delta"], row["ci_low"], row["ci_high"], " points")
    return f"{change} against {row['baseline']} ({row['design']}){latest_week_of(row)}; {spend_of(row)}"


def _shortfalls(row: Row, least: float | None) -> list[str]:
    if least is None and row["decision"] != "non_inferior":
        return [row["decision"]]
    if least is not None and row["ci_low"] < least:
        return [f"the lower bound is below {figure(row['kind'], least)}"]
    return []
