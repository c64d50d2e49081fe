"""What is published, what needs attention, and what to do next."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta

from judge_pipeline.cli.figures import print_challengers, print_comparisons, print_means, print_rates, print_slices
from judge_pipeline.cli.printing import command, heading, print_table, say, shown_path
from judge_pipeline.formatting import listed, reassign_words
from judge_pipeline.labeling.returns.listing import label_files
from judge_pipeline.project import Project
from judge_pipeline.schema.problems import IS_WAITING
from judge_pipeline.warehouse.store import Store, now
from judge_pipeline.weeks import last_complete_week

EXIT_CODES = {"warning": 0, "failure": 1, "bad_input": 2}
MOST_LISTED = 12
UNPRICED = "SELECT model FROM judge_spend WHERE week = $week AND n_unpriced = n_calls"
OVERDUE_PEOPLE = "SELECT DISTINCT annotator FROM sheets WHERE n_done < n_items AND issued_at < $due ORDER BY ALL"
UNRESOLVED = """
SELECT count(*) FROM disagreements SEMI JOIN versions_in_force USING (week, criterion, rubric_version)
WHERE gold_label IN ('unsure', 'disputed') AND NOT is_out
    AND trace_id NOT IN (SELECT trace_id FROM traces WHERE is_erased)
"""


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
        say(f"{len(sheets) - MOST_LISTED} more are in the table `sheets`.")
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
