"""A sheet as an Excel workbook."""

import io
from collections.abc import Sequence

import xlsxwriter

from judge_pipeline.labeling.sheets.sheet import HOW_TO_LABEL, Sheet

TEXT_WIDTH, LINE_HEIGHT, TALLEST_ROW = 55, 15, 409


def workbook(sheet: Sheet, rows: Sequence[Sequence[str]]) -> bytes:
    """Every cell is written as a string, so that nothing in a trace becomes a formula, link or number."""
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        # The text format keeps a cell from turning into a formula when someone enters it.
        wrapped = book.add_format({"text_wrap": True, "valign": "top", "num_format": "@"})
        answer = book.add_format({"text_wrap": True, "valign": "top", "bg_color": "#FFF8DC", "border": 4})
        bold = book.add_format({"bold": True, "valign": "top", "bg_color": "#E5E7EB"})
        items = book.add_worksheet("Items")
        items.freeze_panes(1, 1)
        first_answer = 1 + len(sheet.items[0].texts)
        items.set_column(0, 0, 16)
        items.set_column(1, first_answer - 1, TEXT_WIDTH)
        items.set_column(first_answer, len(sheet.header) - 2, 16)
        items.set_column(len(sheet.header) - 1, len(sheet.header) - 1, 36)
        for column, name in enumerate(sheet.header):
            items.write_string(0, column, name, bold)
        for number, row in enumerate(rows, start=1):
            lines = max(sum(len(line) // TEXT_WIDTH + 1 for line in text.split("\n")) for text in row)
            if lines * LINE_HEIGHT > TALLEST_ROW:
                items.write_string(number, len(row), "This row has more text than fits. Open its cells.", bold)
            items.set_row(number, min((lines + 1) * LINE_HEIGHT, TALLEST_ROW))
            for column, text in enumerate(row):
                if column < first_answer:
                    items.write_string(number, column, text, wrapped)
                else:
                    items.write_blank(number, column, None, answer)
        for column, rubric in enumerate(sheet.rubrics.values(), start=first_answer):
            choices = {"validate": "list", "source": [*rubric.choices, "unsure"], "error_type": "warning"}
            items.data_validation(1, column, len(rows), column, choices)

        lines_of_rubric = [("How to label", HOW_TO_LABEL)]
        for name, rubric in sheet.rubrics.items():
            lines_of_rubric += [("", ""), (name, rubric.question), *rubric.sections]
        tab = book.add_worksheet("Rubric")
        tab.set_column(0, 0, 20)
        tab.set_column(1, 1, 100)
        for number, (title, text) in enumerate(lines_of_rubric):
            tab.write_string(number, 0, title, bold if title in sheet.rubrics else wrapped)
            tab.write_string(number, 1, text, wrapped)
    return content.getvalue()
