"""Note the order in which a sorted sheet was worked through, so that rows that were never reached are no skips."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby

from judge_pipeline.labeling.returns.entries import Entry, FileLabels
from judge_pipeline.labeling.returns.records import Record
from judge_pipeline.schema.labeling import SHEET_ORDERS
from judge_pipeline.warehouse.store import Store


def note_row_order(store: Store, records: Sequence[Record], labels: FileLabels) -> None:
    rows_by_sheet: dict[str, dict[str, int]] = defaultdict(dict)
    for record in records:
        item_id = record.item_id
        # A file with one label a row has no blanks, and its order says nothing.
        if item_id in labels.items and "criterion" not in record.cells:
            rows_by_sheet[labels.items[item_id].sheet].setdefault(item_id, record.row)
    for sheet, rows in rows_by_sheet.items():
        positions = [labels.items[item_id].position for item_id in rows]
        entries = [each for each in labels.entries if each.item_id in rows]
        if entries and positions != sorted(positions) and not _was_sorted_by_label(entries, labels):
            of_sheet = "item_id IN (SELECT item_id FROM items WHERE (week, sheet)::VARCHAR = $sheet)"
            order = [{"item_id": item_id, "row": row} for item_id, row in rows.items()]
            store.replace(SHEET_ORDERS, order, of_sheet, sheet=sheet)


def _was_sorted_by_label(entries: Sequence[Entry], labels: FileLabels) -> bool:
    """Sorting a filled sheet by its labels moves the skipped rows to the end, where they would look unreached."""
    for criterion in {each.criterion for each in entries}:
        own = [each for each in entries if each.criterion == criterion]
        runs = [label for label, _ in groupby(each.label for each in own)]
        reached = max(labels.items[str(each.item_id)].position for each in own)
        if len(runs) == len(set(runs)) and 2 * len(own) > reached:
            return True
    return False
