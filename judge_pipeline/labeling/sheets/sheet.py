"""A blind sheet: all that an annotator may see, in whatever form it reaches them."""

from collections.abc import Sequence
from datetime import date

from pydantic import BaseModel

from judge_pipeline.config.rubrics import Rubric
from judge_pipeline.config.settings import Settings
from judge_pipeline.labeling.human_labels import NO_LONGER_ASKED
from judge_pipeline.warehouse.rubrics import stored_rubrics
from judge_pipeline.warehouse.store import Row, Store

ERASED = "[erased]"
HOW_TO_LABEL = (
    "Work alone and from the top. Answer under each criterion, and add a note on Fail or doubt. "
    "Keep the item_id column. Save the sheet where it lies, or under any name in labels/."
)
ITEM_TEXTS = f"""
SELECT item_id, annotator, input, output, output_b, reference, context, is_pair, swapped,
    item_id IN ({NO_LONGER_ASKED}) AS is_closed, is_erased IS true AS is_erased
FROM items JOIN traces USING (trace_id)
WHERE items.week = $week AND sheet = $sheet
ORDER BY position
"""


class Item(BaseModel):
    item_id: str
    texts: dict[str, str]
    swapped: bool = False
    # It was reassigned or erased, and is no longer asked for.
    is_closed: bool = False
    is_erased: bool = False


class Sheet(BaseModel):
    week: date
    name: str
    annotator: str
    rubrics: dict[str, Rubric]
    items: list[Item]

    @property
    def header(self) -> list[str]:
        return ["item_id", *self.items[0].texts, *self.rubrics, "note"]


def shown_texts(trace: Row, optional: Sequence[str]) -> dict[str, str]:
    texts = {"input": trace["input"]}
    if not trace["is_pair"]:
        texts.update(output=trace["output"])
    elif trace.get("swapped"):
        texts.update(output_a=trace["output_b"], output_b=trace["output"])
    else:
        texts.update(output_a=trace["output"], output_b=trace["output_b"])
    texts.update({column: trace[column] for column in optional})
    if trace.get("is_erased"):
        return dict.fromkeys(texts, ERASED)
    return {column: text or "" for column, text in texts.items()}


def load_sheet(store: Store, settings: Settings, week: date, name: str) -> Sheet:
    rows = store.rows(ITEM_TEXTS, week=week, sheet=name)
    optional = [column for column in ("reference", "context") if any(row[column] for row in rows)]
    criteria = store.rows("FROM sheet_criteria WHERE week = $week AND sheet = $sheet", week=week, sheet=name)
    rubrics = stored_rubrics(store)
    wording = {row["criterion"]: rubrics[row["criterion"], row["rubric_version"]] for row in criteria}
    return Sheet(
        week=week,
        name=name,
        annotator=rows[0]["annotator"],
        rubrics={criterion: wording[criterion] for criterion in [*settings.criteria, *wording] if criterion in wording},
        items=[Item(texts=shown_texts(row, optional), **row) for row in rows],
    )
