"""Print a week's published figures: rates, means, slices, comparisons and challengers."""

from collections import Counter
from datetime import date

from judge_pipeline.cli.printing import heading, print_table, say, shown_path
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
    spend_of,
)
from judge_pipeline.project import Project
from judge_pipeline.warehouse.store import Row, Store

# A wide project has thousands of figures, among which nobody would find what needs attention.
MOST_FIGURES = 60
MEANS = """
SELECT criterion, name, n_labels, raw_mean AS raw, mean_score AS value, ci_low, ci_high, basis, level
FROM mean_scores WHERE week = $week AND level IN ('all', 'tier')
UNION ALL
SELECT criterion, IF(model_a = 'all', 'A against B', model_a || ' against ' || model_b), n_labels, raw_win_rate,
    win_rate, ci_low, ci_high, basis, 'all'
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


def print_rates(warehouse: Store, project: Project, week: date) -> None:
    rows = warehouse.rows(
        "FROM pass_rates WHERE week = $week AND level IN ('all', 'tier') ORDER BY criterion, level, name", week=week
    )
    if not rows:
        return
    heading(f"Pass rates in the week of {week}")
    shown = _without_tiers_if_many(rows)
    print_table(
        ("criterion", "tier", "traces", "labels", "raw", "θ̂", f"{project.settings.confidence:.0%} interval", "basis"),
        (
            (
                *(row["criterion"], row["name"], f"{row['n_traces']:,}", row["n_labels"], raw_rate(row)),
                *(percent(row["theta"]), percent_range(row["ci_low"], row["ci_high"]), row["basis"]),
            )
            for row in shown
        ),
    )
    if len(shown) < len(rows):
        say("The rates of each tier are in the report, and in `pass_rates`.")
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
        shown = _without_tiers_if_many(rows)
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
                for row in shown
            ),
        )
        if len(shown) < len(rows):
            say("The means of each tier are in `mean_scores`.")


def _without_tiers_if_many(rows: list[Row]) -> list[Row]:
    return rows if len(rows) <= MOST_FIGURES else [row for row in rows if row["level"] == "all"]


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
    if len(rows) > MOST_FIGURES:
        # The most pressing come first.
        rows.sort(
            key=lambda row: (row["decision"] != "inferior", not row["fell_in"], row["decision"] == "inconclusive")
        )
    for row in rows[:MOST_FIGURES]:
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
    if rest := Counter(row["decision"] for row in rows[MOST_FIGURES:]):
        counts = ", ".join(f"{n} {decision}" for decision, n in rest.items())
        say(f"The others are in `policy_comparisons`: {counts}.")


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
