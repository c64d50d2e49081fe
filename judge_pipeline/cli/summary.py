"""What is published, what needs attention, and what to do next."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta

from judge_pipeline.cli.printing import command, heading, print_table, say, shown_path
from judge_pipeline.config.judge_files import challenger_file
from judge_pipeline.formatting import (
    advice_on,
    dollars,
    latest_week_of,
    listed,
    number,
    number_within,
    percent,
    percent_range,
    points_within,
    raw_rate,
    reassign_words,
    spend_of,
)
from judge_pipeline.labeling.returns.listing import label_files
from judge_pipeline.project import Project
from judge_pipeline.schema.problems import IS_WAITING
from judge_pipeline.warehouse.store import Row, Store, now
from judge_pipeline.weeks import last_complete_week

EXIT_CODES = {"warning": 0, "failure": 1, "bad_input": 2}
MOST_LISTED = 12
MEANS = """
SELECT criterion, name, n_labels, raw_mean AS raw, mean_score AS value, ci_low, ci_high, basis
FROM mean_scores WHERE week = $week AND level IN ('all', 'tier')
UNION ALL
SELECT criterion, IF(model_a = 'all', 'A against B', model_a || ' against ' || model_b), n_labels, raw_win_rate,
    win_rate, ci_low, ci_high, basis
FROM win_rates WHERE week = $week ORDER BY ALL
"""
MOST_VALUES_LISTED = 6
SLICES = """
FROM (
    SELECT *, theta AS value, true AS is_rate FROM slice_rates
    UNION ALL BY NAME SELECT *, mean_score AS value, false AS is_rate FROM slice_means
)
WHERE week = $week AND tier = 'all' AND list_contains($names, slice) ORDER BY criterion, is_rate, slice, rank
"""
CHALLENGED = """
FROM judge_comparisons WHERE n_items > 0
QUALIFY bool_or(role = 'challenger') OVER (PARTITION BY criterion) ORDER BY criterion, role <> 'in force', name
"""
POOLED_MODELS = """
SELECT DISTINCT name FROM pass_rates
WHERE week = $week AND level = 'model' AND theta IS NULL
    AND name IN (SELECT model FROM observations WHERE week = $week AND pool IS NOT NULL) ORDER BY name
"""
UNPRICED = "SELECT model FROM judge_spend WHERE week = $week AND n_unpriced = n_calls"
OVERDUE_PEOPLE = "SELECT DISTINCT annotator FROM sheets WHERE n_done < n_items AND issued_at < $due ORDER BY ALL"
UNRESOLVED = """
SELECT count(*) FROM disagreements SEMI JOIN versions_in_force USING (week, criterion, rubric_version)
WHERE gold_label IN ('unsure', 'disputed') AND NOT is_out
    AND trace_id NOT IN (SELECT trace_id FROM traces WHERE is_erased)
"""


def print_rates(warehouse: Store, project: Project, week: date) -> None:
    rows = warehouse.rows(
        "FROM pass_rates WHERE week = $week AND level IN ('all', 'tier') ORDER BY criterion, level, name", week=week
    )
    if not rows:
        return
    heading(f"Pass rates in the week of {week}")
    print_table(
        ("criterion", "tier", "traces", "labels", "raw", "θ̂", f"{project.settings.confidence:.0%} interval", "basis"),
        (
            (
                *(row["criterion"], row["name"], f"{row['n_traces']:,}", row["n_labels"], raw_rate(row)),
                *(percent(row["theta"]), percent_range(row["ci_low"], row["ci_high"]), row["basis"]),
            )
            for row in rows
        ),
    )
    for row in rows:
        if row["level"] == "all" and row["reason"]:
            say(f"{row['criterion']}: {row['reason']}.")
    if pooled := warehouse.column(POOLED_MODELS, week=week):
        say(
            f"Too small for a θ̂ of their own, and sampled together: {listed(pooled)}. "
            "Group them under `tiers`, raise the budget, or set labels.per_model."
        )


def print_means(warehouse: Store, week: date) -> None:
    rows = warehouse.rows(MEANS, week=week)
    if rows:
        heading(f"Mean scores and win rates in the week of {week}")
        print_table(
            ("criterion", "of", "labels", "raw", "corrected", "basis"),
            (
                (
                    row["criterion"],
                    row["name"],
                    row["n_labels"],
                    number(row["raw"]),
                    number_within(row["value"], row["ci_low"], row["ci_high"]),
                    row["basis"],
                )
                for row in rows
            ),
        )


def print_slices(warehouse: Store, project: Project, week: date) -> None:
    """A snapshot of an earlier release lacks their tables."""
    if not warehouse.value("SELECT count(*) FROM duckdb_tables WHERE table_name = 'slice_rates'"):
        return
    rows = warehouse.rows(SLICES, week=week, names=project.settings.slices) if project.settings.slices else []
    if not rows:
        return
    heading(f"Slices in the week of {week}")
    shown = [row for row in rows if row["rank"] <= MOST_VALUES_LISTED]
    print_table(("criterion", "slice", "value", "share", "labels", "corrected"), map(_slice_cells, shown))
    say("All values, by tier and with the judge's TPR and TNR, are in `slice_rates` and `slice_means`.")


def _slice_cells(row: Row) -> list[object]:
    if row["value"] is None:
        figure = "too few labels"
    elif row["is_rate"]:
        figure = f"{percent(row['value'])} ({percent_range(row['ci_low'], row['ci_high'])})"
    else:
        figure = number_within(row["value"], row["ci_low"], row["ci_high"])
    if row["first_week"] and row["first_week"] < row["week"]:
        figure += f" since {row['first_week']}"
    return [row["criterion"], row["slice"], row["slice_value"], percent(row["share"]), row["n_labels"], figure]


def print_comparisons(warehouse: Store, week: date) -> None:
    rows = warehouse.rows("FROM policy_comparisons WHERE week = $week ORDER BY ALL", week=week)
    if rows:
        subject = "Policies" if all(row.get("level", "policy") == "policy" for row in rows) else "Comparisons"
        heading(f"{subject}, up to the week of {week}")
    for row in rows:
        change = points_within(row["delta"], row["ci_low"], row["ci_high"], " points")
        say(
            f"{row['criterion']}: {row['candidate']} against {row['baseline']} is {row['decision']} at a margin of "
            f"{100 * row['margin']:g} points ({row['design']}, {row['basis']}).\n"
            f"  Quality {'unknown' if row['delta'] is None else change}{latest_week_of(row)}; "
            f"{spend_of(row)}."
        )
        if row["fell_in"]:
            say(
                f"  It fell in the week of {row['fell_in']}, so the weeks before do not speak for it any more.",
                "yellow",
            )


def print_challengers(warehouse: Store, project: Project) -> None:
    rows = warehouse.rows(CHALLENGED)
    with_rates = [row for row in rows if row["tpr"] is not None or row["tnr"] is not None]
    if with_rates:
        heading("Judges on the same gold")
        columns = ("criterion", "judge", "TPR", "gain", "TNR", "gain", "per 1,000", "width")
        print_table(columns, map(_rate_cells, with_rates))
    with_means = [row for row in rows if row["agreement"] is not None]
    if with_means:
        heading("Judges of scores and pairs on the same gold")
        columns = ("criterion", "judge", "agrees", "gain", "error", "gain", "per 1,000", "width")
        print_table(columns, map(_mean_cells, with_means))
    for row in warehouse.rows("FROM judge_comparisons WHERE advice NOTNULL ORDER BY criterion, name"):
        say(f"{row['criterion']}, challenger {row['name']}: {advice_on(row)}")
        file = challenger_file(project.root, row["criterion"], row["name"])
        if row["advice"] == "promote" and file.exists():
            say(f"  To do so, write `judge: {project.name_of(file)}` for {row['criterion']} in pipeline.yaml, and run.")
        elif row["advice"] == "keep" and file.exists():
            say(f"  To stop paying for its calls, delete {shown_path(file)}.")


def _rate_cells(row: Row) -> list[str]:
    return [
        row["criterion"],
        _judge_name(row),
        percent(row["tpr"]),
        _gain(row, "tpr_gain"),
        percent(row["tnr"]),
        _gain(row, "tnr_gain"),
        dollars(row["cost_per_1k_usd"]),
        percent(row["interval_width"]),
    ]


def _mean_cells(row: Row) -> list[str]:
    error_gain = row["mean_error_gain"], row["mean_error_gain_low"], row["mean_error_gain_high"]
    return [
        row["criterion"],
        _judge_name(row),
        percent(row["agreement"]),
        _gain(row, "agreement_gain"),
        number(row["mean_error"]),
        "" if row["mean_error_gain"] is None else number_within(*error_gain),
        dollars(row["cost_per_1k_usd"]),
        number(row["mean_width"]),
    ]


def _judge_name(row: Row) -> str:
    return str(row["name"]) if row["role"] == "challenger" else f"{row['name']} ({row['role']})"


def _gain(row: Row, name: str) -> str:
    return "" if row[name] is None else points_within(row[name], row[f"{name}_low"], row[f"{name}_high"])


def unpriced_note(project: Project, models: Sequence[str]) -> str:
    return (
        f"No price is known for {listed(sorted(set(models)))}, so a week stops at "
        f"{project.settings.judging.unpriced_token_limit:,} such tokens in place of budget_usd. To count dollars, give "
        "the judge its input_cost_per_token and output_cost_per_token."
    )


def print_problems(warehouse: Store) -> int:
    """Return the exit status that they call for."""
    rows = warehouse.rows(f"FROM problems WHERE NOT {IS_WAITING} ORDER BY stage, message")
    warnings = [row["message"] for row in rows if row["severity"] == "warning"]
    if warnings:
        heading("Needs attention")
    for message in warnings[: 2 * MOST_LISTED]:
        say(f"- {message}", "yellow")
    if len(warnings) > 2 * MOST_LISTED:
        say(f"- {len(warnings) - 2 * MOST_LISTED} more are in the report.")
    for row in rows:
        if row["severity"] != "warning":
            say(f"Error: {row['message']}", "red", error=True)
    return max((EXIT_CODES[row["severity"]] for row in rows), default=0)


def print_waiting(warehouse: Store, project: Project) -> None:
    sheets = warehouse.rows("FROM sheets WHERE n_done < n_items ORDER BY week DESC, sheet")
    if sheets:
        heading("Sheets that are out")
        print_table(
            ("annotator", "done", "folder"),
            (
                (row["sheet"], f"{row['n_done']} of {row['n_items']}", shown_path(project.sheets / str(row["week"])))
                for row in sheets[:MOST_LISTED]
            ),
        )
    if sheets[MOST_LISTED:]:
        say(f"{len(sheets) - MOST_LISTED} older ones are in the table `sheets`.")
    heading("Next")
    for report in sorted(project.reports.glob("????-??-??.html"))[-1:]:
        say(f"- Read the report: {shown_path(report)}")
    for step in _next_steps(warehouse, project, bool(sheets)) or ["Nothing else until the next week ends."]:
        say(f"- {step}")


def _next_steps(warehouse: Store, project: Project, sheets_are_out: bool) -> list[str]:
    steps = warehouse.column(f"SELECT message FROM problems WHERE {IS_WAITING} ORDER BY stage, message")
    if warehouse.value("SELECT count(*) FROM problems WHERE severity <> 'warning'"):
        steps.append(f"Mend the errors above, then: {command(project, 'run')}")
    if _has_unread_labels(project):
        steps.append(f"Label files have changed since the last run. Take them in: {command(project, 'run')}")
    elif sheets_are_out:
        steps.append(f"Fill in the sheets where they lie, or label in a browser: {command(project, 'label')}")
        steps.append(f"Then publish their labels: {command(project, 'run')}")
    due = now() - timedelta(days=project.settings.labels.due_days)
    for name in warehouse.column(OVERDUE_PEOPLE, due=due):
        words = reassign_words(name, project.settings.annotators)
        steps.append(f"{name} has an overdue sheet. If they are away, hand it on: {command(project, words)}")
    disputed = warehouse.value(UNRESOLVED)
    if disputed:
        steps.append(f"Disputed or unsure labels: {disputed}. Resolve them: {command(project, 'align')}")
    undrawn = warehouse.value(
        "SELECT count(*) FROM trace_weeks WHERE week <= $latest AND week NOT IN (SELECT week FROM traffic)",
        latest=last_complete_week(project.settings.timezone),
    )
    if undrawn:
        steps.append(f"Weeks with traces and no results: {undrawn}. Backfill them: {command(project, 'run --all')}")
    hand_picked = warehouse.value(
        "SELECT count(*) FROM human_labels WHERE drawn = 'hand_picked' AND role = 'annotator'"
    )
    if hand_picked:
        steps.append(
            f"{hand_picked} imported labels count as hand-picked, so θ̂ does not use them. If they were drawn at "
            "random, or balanced on the human label, say so in a `drawn` column, or move the file to "
            "labels/random/ or labels/by_label/."
        )
    return steps


def _has_unread_labels(project: Project) -> bool:
    published, present = project.warehouse.lstat().st_mtime, datetime.now(UTC).timestamp()
    return any(published < path.stat().st_mtime <= present for path in label_files(project))


def print_summary(warehouse: Store, project: Project, week: date | None) -> int:
    week = week or warehouse.value("SELECT max(week) FROM traffic")
    first = warehouse.value("SELECT min(week) FROM trace_weeks")
    if week:
        print_rates(warehouse, project, week)
        print_means(warehouse, week)
        print_slices(warehouse, project, week)
        print_comparisons(warehouse, week)
        print_challengers(warehouse, project)
        unpriced = warehouse.column(UNPRICED, week=week)
        if unpriced:
            say(f"\n{unpriced_note(project, unpriced)}")
    elif first:
        say(f"No week has results yet. The traces start in the week of {first}, which is drawn once it is over.")
    exit_code = print_problems(warehouse)
    if week:
        print_waiting(warehouse, project)
    return exit_code
