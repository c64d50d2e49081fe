"""The command that says how many labels are needed, and where."""

from collections import Counter
from collections.abc import Sequence
from datetime import date
from typing import Annotated

import typer

from judge_pipeline.analysis.calibration import Calibrations
from judge_pipeline.analysis.groups import LABELS_TO_BE_AUDITED, TrafficGroup
from judge_pipeline.analysis.pools import pool_note
from judge_pipeline.analysis.rates.plan import Planner, planner_for
from judge_pipeline.analysis.routing.waits import (
    HORIZONS,
    LATEST_AUDITED,
    MOST_WEEKS,
    compared_groups,
    is_under_floor,
    labels_to_settle,
    weeks_to_settle,
)
from judge_pipeline.analysis.slicing import slices
from judge_pipeline.cli.label_time import print_minutes_a_week
from judge_pipeline.cli.options import Candidate, Criterion, Folder, Name, open_project
from judge_pipeline.cli.printing import command, heading, print_table, say
from judge_pipeline.errors import InputError
from judge_pipeline.formatting import points_within
from judge_pipeline.project import Project
from judge_pipeline.stats.audit_design import LabelBudget
from judge_pipeline.stats.planning import least_enough
from judge_pipeline.warehouse.audit_budget import usual_budget
from judge_pipeline.warehouse.store import Row, Store, open_store

MOST_LISTED = 12
SMALLEST_FLOOR = 0.0005
OF_CANDIDATE = f"FROM ({LATEST_AUDITED}) WHERE criterion = $criterion AND candidate = $candidate"
# Labels that were drawn for a rate and decide nothing.
UNDECIDED = """
SELECT week, trace_id, model, label FROM observations
WHERE criterion = $criterion AND counted_in <> 'by_label' AND gold IS NULL AND week >= $since
    AND list_contains($names, {level}) AND trace_id NOT IN (SELECT trace_id FROM erased_traces)
ORDER BY week DESC, trace_id
"""


def plan(
    project: Folder = None,
    criterion: Criterion = None,
    width: Annotated[
        float | None, typer.Option(min=0.001, max=1, help="The interval's full width: 0.06 is ±3 points.")
    ] = None,
    name: Name = "all",
    candidate: Candidate = None,
) -> None:
    opened = open_project(project)
    settings = opened.settings
    if not settings.with_pass_rates or (criterion and criterion not in settings.with_pass_rates):
        raise InputError(
            f"A plan needs a criterion with a pass rate: {', '.join(settings.with_pass_rates) or 'none has'}."
        )
    with open_store(opened) as store:
        today = usual_budget(store, settings)
        calibrations = Calibrations(store, settings)
        for each in [criterion] if criterion else settings.with_pass_rates:
            if each in settings.criteria and each not in settings.labelled_criteria:
                say(f"{each} has an exact judge, and needs no labels. To narrow it, raise sample.traces_per_model.")
                continue
            planner = planner_for(calibrations, each)
            if candidate:
                comparisons = store.rows(OF_CANDIDATE, criterion=each, candidate=candidate)
                if not comparisons:
                    raise InputError(f"{each} has no audited comparison with the candidate '{candidate}' yet.")
                for comparison in comparisons:
                    _plan_comparison(planner, comparison, today)
                    sides = [comparison["baseline"], comparison["candidate"]]
                    _print_undecided(store, opened, each, comparison["first_week"], sides, comparison["level"])
            else:
                parts = [part for part in slices(planner.groups) if part.name in (name, settings.model_name(name))]
                if not parts:
                    raise InputError(f"'{name}' is not a model, tier or policy of the latest week.")
                if all(group.pool for group in parts[0].groups):
                    advice = "To give it one, set labels.per_model as the only budget."
                    raise InputError(f"{name} has {pool_note(parts[0].groups)}. {advice}")
                heading(f"{each}: one week's interval for {name}")
                _plan_width(
                    planner,
                    [group for group in parts[0].groups if not group.pool],
                    today,
                    width,
                    shares_total=name == "all",
                )
                policies = [group.key.policy for group in parts[0].groups]
                _print_undecided(store, opened, each, planner.history[-1].week, policies)
        print_minutes_a_week(store, settings)
    say("\nThese are expected widths. One week's own can be well above or below.")


def _plan_width(
    planner: Planner, groups: Sequence[TrafficGroup], today: LabelBudget, target: float | None, shares_total: bool
) -> None:
    _compare_remedies(planner, groups, today)
    floor = planner.floor(groups)
    if floor >= SMALLEST_FLOOR:
        say(_floor_note(floor))
    if target and target <= floor:
        say(f"No number of labels reaches {100 * target:g} points until those are resolved.", "bold")
        return
    chosen = today
    if target:

        def budget_of(n: int) -> LabelBudget:
            return LabelBudget(0, total=n) if shares_total else LabelBudget(per_model=n)

        least = min(LABELS_TO_BE_AUDITED, planner.n_sampled)
        n = least_enough(lambda n: planner.width(groups, budget_of(n)) <= target, least, planner.n_sampled)
        if n is None:
            say(f"Labelling the whole sample would not reach {100 * target:g} points. Raise sample.traces_per_model.")
            return
        chosen = budget_of(n)
        say(f"For {100 * target:g} points, {_setting_for(planner, chosen, today)}.", "bold")
    _print_places(planner, chosen)


def _setting_for(planner: Planner, wanted: LabelBudget, today: LabelBudget) -> str:
    labels = planner.settings.labels
    if wanted.total is None:
        alone = "" if (labels.total, labels.per_annotator) == (None, None) else " as the only budget"
        return f"set labels: {{per_model: {wanted.per_model}}}{alone}"
    if labels.per_annotator is None:
        return f"set labels: {{total: {wanted.total}}}"
    more = wanted.total - (today.total or 0)
    return f"{'raise' if more >= 0 else 'lower'} labels.per_annotator by {abs(more)} rows over all annotators"


def _print_places(planner: Planner, budget: LabelBudget) -> None:
    places: Counter[tuple[str, str]] = Counter()
    for place, count in planner.counts(budget).items():
        places[place.model, place.stratum] += count
    print_table(("model", "stratum", "labels"), ((*place, count) for place, count in sorted(places.items())))


def _compare_remedies(planner: Planner, groups: Sequence[TrafficGroup], today: LabelBudget) -> None:
    assert isinstance(today.per_model, int)
    doubled = LabelBudget(2 * today.per_model, today.total and 2 * today.total)
    now = planner.width(groups, today)
    labels = planner.width(groups, doubled)
    judge = planner.width(groups, today, 0.5)
    say(f"Today's {sum(planner.counts(today).values())} labels a week give a width of {100 * now:.1f} points.")
    better = "More labels" if labels < judge else "A better judge"
    say(
        f"{better} would help more: twice the labels give {100 * labels:.1f}, "
        f"and half the judge's errors {100 * judge:.1f}."
    )


def _plan_comparison(planner: Planner, row: Row, today: LabelBudget) -> None:
    heading(f"{row['criterion']}: {row['candidate']} against {row['baseline']}")
    change = points_within(row["delta"], row["ci_low"], row["ci_high"], " points")
    say(f"Up to {row['week']}: {change}, {row['decision']}.")
    if row["decision"] != "inconclusive":
        return
    if row["fell_in"]:
        say(f"It fell in the week of {row['fell_in']}. To plan from there, set that as the comparison's `first_week`.")
        return
    if row["width_floor"] >= SMALLEST_FLOOR:
        say(_floor_note(row["width_floor"], "Unsure labels, unlabelled traffic or differences between few units"))
    if is_under_floor(row):
        say("If Δ stays where it is, no number of weeks or labels settles it above that floor.", "bold")
        return
    groups = compared_groups(planner, row)
    if not groups:
        say("Neither side has traffic in the latest week.")
        return
    outcome = "non_inferior" if row["delta"] > -row["margin"] else "inferior"
    say(f"If Δ stays where it is, it would be shown {outcome} by:")
    weeks = weeks_to_settle(row, planner.confidence)
    say(f"- {weeks} more weeks at today's labels" if weeks else f"- more than {MOST_WEEKS} weeks at today's labels")
    for weeks in HORIZONS:
        n = labels_to_settle(planner, groups, row, today, weeks)
        say(
            f"- {weeks} more: "
            + (
                _setting_for(planner, LabelBudget(total=n), today)
                if n
                else "no number of labels, as Δ is too near the margin"
            )
        )
    # Above a high floor, a planned width would promise too much.
    if row["width_floor"] < (row["ci_high"] - row["ci_low"]) / 4:
        _compare_remedies(planner, groups, today)
    _print_places(planner, today)


def _floor_note(floor: float, causes: str = "Unsure labels, and traffic that has none,") -> str:
    return f"{causes} put a floor of {100 * floor:.1f} points under the width."


def _print_undecided(
    store: Store, project: Project, criterion: str, since: date, names: list[str], level: str = "policy"
) -> None:
    rows = store.rows(UNDECIDED.format(level=level), criterion=criterion, since=since, names=names)
    if not rows:
        return
    say(f"\nResolve these {len(rows)} unsure or disputed labels to lower the floor: {command(project, 'align')}")
    print_table(("week", "trace", "model", "label"), (list(row.values()) for row in rows[:MOST_LISTED]))
    if rows[MOST_LISTED:]:
        say(f"{len(rows) - MOST_LISTED} more are in the table `gold_labels`.")
