"""Give one person's open items to another, under that person's own name."""

from collections import defaultdict
from datetime import date

from judge_pipeline.config.settings import fold
from judge_pipeline.errors import InputError
from judge_pipeline.labeling.human_labels import NO_LONGER_ASKED
from judge_pipeline.labeling.returns.inbox import read_label_files
from judge_pipeline.labeling.rubrics import record_rubrics
from judge_pipeline.labeling.sheets.items import record_sheet, unused_name
from judge_pipeline.labeling.sheets.sheet_files import write_sheets
from judge_pipeline.project import Project
from judge_pipeline.schema.labeling import REASSIGNED_ITEMS
from judge_pipeline.warehouse.store import Row, Store, now

OPEN_ITEMS = f"""
SELECT week, item_id, trace_id, kind, annotator, list((criterion, rubric_version) ORDER BY criterion) AS rubrics
FROM items JOIN sheet_criteria USING (week, sheet)
LEFT JOIN (SELECT DISTINCT item_id, criterion, true AS is_labelled FROM label_events) USING (item_id, criterion)
WHERE ($week IS NULL OR week = $week) AND item_id NOT IN ({NO_LONGER_ASKED}) AND list_contains($criteria, criterion)
GROUP BY ALL HAVING count(is_labelled) < count(*) ORDER BY week, item_id
"""
ASKED_ALREADY = """
SELECT (trace_id, criterion, rubric_version) FROM items JOIN sheet_criteria USING (week, sheet)
WHERE annotator = $name AND kind <> 'anchor' AND item_id NOT IN (SELECT item_id FROM reassigned_items)
"""
# Traces by kind, for each week and set of criteria with their wordings.
NewSheets = dict[tuple[date, tuple[tuple[str, str], ...]], dict[str, list[str]]]


def reassign(store: Store, project: Project, absent: str, stand_in: str, week: date | None) -> dict[str, int]:
    """Return the number of items on each new sheet, by the sheet's place in sheets/. Raises InputError."""
    settings = project.settings
    stand_in = _annotator(project, stand_in)
    if fold(absent) == fold(stand_in):
        raise InputError("Name two different people: the one who is absent, and the one who takes over.")
    record_rubrics(store, settings)
    # What was filled in since the last run is not open.
    read_label_files(store, project)
    everyones = store.rows(OPEN_ITEMS, week=week, criteria=list(settings.criteria))
    items = [row for row in everyones if fold(row["annotator"]) == fold(absent)]
    if not items:
        others = ", ".join(sorted({row["annotator"] for row in everyones})) or "nobody"
        when = f" in the week of {week}" if week else ""
        raise InputError(f"{absent} has no open items{when}. Open items: {others}.")
    sheets = {}
    with store.transaction():
        for (own_week, rubrics), traces in _for_stand_in(store, items, stand_in).items():
            name = unused_name(store, own_week, f"{stand_in}-for-{items[0]['annotator']}")
            record_sheet(store, settings, own_week, name, stand_in, traces, dict(rubrics))
            sheets[f"{own_week}/{name}.{settings.labels.format}"] = sum(map(len, traces.values()))
        store.append(REASSIGNED_ITEMS, [{"item_id": row["item_id"], "reassigned_at": now()} for row in items])
    for each in {row["week"] for row in items}:
        write_sheets(store, project, each)
    return sheets


def _annotator(project: Project, name: str) -> str:
    for each in project.settings.annotators:
        if fold(each) == fold(name):
            return each
    raise InputError(f"{name} is not among the `annotators` of pipeline.yaml. Add them there first.")


def _for_stand_in(store: Store, items: list[Row], stand_in: str) -> NewSheets:
    """Anchors measure the absent person, and nobody labels a trace twice."""
    asked = set(store.column(ASKED_ALREADY, name=stand_in))
    sheets: NewSheets = defaultdict(lambda: defaultdict(list))
    for row in items:
        if row["kind"] != "anchor" and not all((row["trace_id"], *rubric) in asked for rubric in row["rubrics"]):
            sheets[row["week"], tuple(row["rubrics"])][row["kind"]].append(row["trace_id"])
    return sheets
