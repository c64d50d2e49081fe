"""The alignment pack: for one criterion, what people disagreed on and why."""

import json
from datetime import date
from pathlib import Path

from judge_pipeline.config.settings import Settings
from judge_pipeline.files import write_whole
from judge_pipeline.labeling.sheets.sheet import shown_texts
from judge_pipeline.pages.rendering import render
from judge_pipeline.project import Project
from judge_pipeline.spreadsheets import csv_text
from judge_pipeline.warehouse.rubrics import stored_rubrics
from judge_pipeline.warehouse.store import Row, Store

DISAGREEMENTS = """
SELECT d.*, model, category, input, output, output_b, reference, context, is_pair,
    (d.week, criterion, rubric_version) IN (SELECT (week, criterion, rubric_version) FROM versions_in_force) AS counts
FROM disagreements d JOIN traces USING (trace_id) WHERE is_erased IS NOT true
ORDER BY gold_label NOT IN ('unsure', 'disputed'), d.week DESC, criterion, trace_id
"""
LABELLED_WORDINGS = """
SELECT DISTINCT week, rubric_version, number FROM gold_labels JOIN rubric_versions USING (criterion, rubric_version)
WHERE criterion = $criterion AND ($week IS NULL OR week = $week) ORDER BY number DESC, week DESC LIMIT 1
"""
AGREEMENT = """
FROM annotator_agreement
WHERE criterion = $criterion AND rubric_version = $rubric_version AND week = $week
ORDER BY category <> 'all', category, raters <> 'all', raters
"""
FLIPS = """
SELECT f.*, input, output FROM anchor_flips f JOIN traces USING (trace_id)
WHERE criterion = $criterion AND is_erased IS NOT true
    AND f.week = (SELECT max(week) FROM annotator_drift WHERE criterion = $criterion AND week <= $week)
ORDER BY annotator, tier, trace_id
"""


def disagreements(warehouse: Store, settings: Settings) -> list[Row]:
    return [
        row
        | {
            "tier": settings.tier_of(row["model"]),
            "opinions": json.loads(row["opinions"]),
            "texts": shown_texts(row, [name for name in ("reference", "context") if row[name]]),
            "is_current": row["counts"] or row["rubric_version"] == settings.rubrics[row["criterion"]].version,
        }
        for row in warehouse.rows(DISAGREEMENTS)
        if row["criterion"] in settings.criteria
    ]


def write_pack(
    warehouse: Store, project: Project, criterion: str, week: date | None, early: bool
) -> tuple[Path, int] | None:
    """Cover the latest labelled week of the latest labelled wording. Return the page and its number of items."""
    chosen = warehouse.rows(LABELLED_WORDINGS, criterion=criterion, week=week)
    if not chosen:
        return None
    key = {"criterion": criterion, "rubric_version": chosen[0]["rubric_version"], "week": chosen[0]["week"]}
    rows = [row for row in disagreements(warehouse, project.settings) if all(row[name] == key[name] for name in key)]
    # Showing other people's labels to someone who has yet to give theirs would end the blindness.
    shown = [row for row in rows if early or not row["is_out"]]
    agreement: dict[tuple[str, str], dict[str, Row]] = {}
    for row in warehouse.rows(AGREEMENT, **key):
        agreement.setdefault((row["category"], row["raters"]), {})[row["statistic"]] = row
    folder = project.reports / "alignment"
    name = f"{key['week']}-{criterion}"
    page = render(
        "alignment.html",
        **key,
        number=chosen[0]["number"],
        rubric=stored_rubrics(warehouse)[criterion, key["rubric_version"]],
        gate=project.settings.labels.kappa_gate,
        agreement=agreement,
        items=shown,
        held_back=len(rows) - len(shown),
        flips=warehouse.rows(FLIPS, criterion=criterion, week=key["week"]),
        decisions=warehouse.rows("FROM rubric_decisions WHERE criterion = $name ORDER BY date DESC", name=criterion),
        rulings_file=f"{name}-rulings.csv",
    )
    write_whole(folder / f"{name}.html", page.encode())
    _write_rulings(folder / f"{name}-rulings.csv", shown, project.settings.adjudicator)
    return folder / f"{name}.html", len(shown)


def _write_rulings(path: Path, rows: list[Row], adjudicator: str) -> None:
    """A file for the adjudicator to fill in and save in labels/. One that was filled in here is kept.

    It lists the items that have a ruling too, so that one can be changed.
    """
    header = ("trace_id", "criterion", "rubric_version", "annotator", "role", "label", "note", "opinions")
    lines = [
        (
            *(row["trace_id"], row["criterion"], f"v{row['rubric_version']}", adjudicator, "adjudicator", "", ""),
            ", ".join(f"{each['annotator']}: {each['label']}" for each in row["opinions"]),
        )
        for row in rows
    ]
    content = csv_text(lines, header, quote_all=True).encode("utf-8-sig")
    # A hidden copy of what was last written tells whether someone has filled the file in.
    written = path.with_name(f".{path.name}")
    if not path.exists() or (written.exists() and written.read_bytes() == path.read_bytes()):
        write_whole(path, content)
        write_whole(written, content)
