"""A sheet survives being issued, saved as people really save it, and read back."""

import csv
import io
from pathlib import Path

import openpyxl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from judge_pipeline.config.settings import Settings
from judge_pipeline.ingest.errors import UnreadableFileError
from judge_pipeline.labeling.returns.entries import FileLabels, IssuedItem
from judge_pipeline.labeling.returns.records import read_records
from judge_pipeline.labeling.sheets.sheet import Item, Sheet
from judge_pipeline.labeling.sheets.sheet_files import cells
from judge_pipeline.labeling.sheets.workbook import workbook
from judge_pipeline.spreadsheets import csv_text
from testbed.projects import WEEK, criterion

SETTINGS = Settings.model_validate({"criteria": {"no_promises": criterion()}})
SPELLINGS = {"pass": ["Pass", "P", " yes", "1", "TRUE", 1, True], "fail": ["FAIL", "f", "No ", "0", "false", 0, False]}
texts = st.sampled_from(["=1+1", "item_id", 'a;b,"c"\td', "x\r\ny", "Tiếng Việt 日本語", ""]) | st.text(
    st.characters(categories="LNPSZ")
)
answers = st.sampled_from([(label, spelling) for label, spellings in SPELLINGS.items() for spelling in spellings])


def issued_rows(sheet, as_workbook):
    rows = cells(sheet, Path())
    if as_workbook:
        return [
            ["" if cell is None else cell for cell in row]
            for row in openpyxl.load_workbook(io.BytesIO(workbook(sheet, rows)))["Items"].values
        ]
    return list(csv.reader(io.StringIO(csv_text(rows, sheet.header, quote_all=True), newline="")))


def saved(rows, form, mark, line_end):
    if form == "xlsx":
        content = io.BytesIO()
        with xlsxwriter.Workbook(content, {"in_memory": True, "strings_to_formulas": False}) as book:
            tab = book.add_worksheet()
            for number, row in enumerate(rows):
                tab.write_row(number, 0, row)
        return content.getvalue(), "Copy of sheet (2).XLSX"
    text = io.StringIO()
    csv.writer(text, delimiter=form, lineterminator=line_end).writerows(rows)
    return (mark + text.getvalue()).encode(), "whatever.txt"


@settings(max_examples=150)
@given(st.lists(st.tuples(texts, answers, texts), min_size=1, max_size=5), st.data())
def test_every_way_of_saving_gives_the_same_labels(filled, data):
    items = [
        Item(item_id=f"k{number}", texts={"input": text, "output": text}) for number, (text, *_) in enumerate(filled)
    ]
    sheet = Sheet(week=WEEK, name="ana", annotator="ana", rubrics=SETTINGS.rubrics, items=items)
    header, *rows = issued_rows(sheet, data.draw(st.booleans()))
    rows = [[*row[:3], spelling, note, "mine"] for row, (_, (_, spelling), note) in zip(rows, filled, strict=True)]
    restyle = data.draw(st.sampled_from([str, str.upper, lambda name: f" {name.replace('_', ' ').title()} "]))
    order = data.draw(st.permutations(range(6)))
    table = [[restyle(name) for name in [*header, "extra"]], *data.draw(st.permutations([*rows, [""] * 6]))]
    title = data.draw(st.sampled_from([[], [["Labels, week 2; by Ana"], []]]))
    form, mark, line_end = (
        data.draw(st.sampled_from(each)) for each in ([*",;\t", "xlsx"], ["", "\ufeff"], ["\r\n", "\n"])
    )
    content, name = saved([*title, *([row[column] for column in order] for row in table)], form, mark, line_end)

    labels = FileLabels({item.item_id: IssuedItem("t", "ana", SETTINGS.rubrics) for item in items}, SETTINGS, {}, {})
    labels.take(read_records(content, name, "utf-8"))
    assert not labels.rejected
    assert [
        (each.label, (each.note or "").split()) for each in sorted(labels.entries, key=lambda each: each.item_id)
    ] == [(label, note.split()) for _, (label, _), note in filled]


def test_a_stray_cell_in_a_far_corner_is_refused_before_it_fills_the_memory():
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        tab = book.add_worksheet()
        tab.write("A1", "item_id")
        tab.write("XFD1048576", "x")
    with pytest.raises(UnreadableFileError, match="stray cells"):
        read_records(content.getvalue(), "sheet.xlsx", "utf-8")


def test_the_configured_encoding_is_used_and_never_guessed():
    content = "item_id;note\nk1;café\n".encode("cp1252")
    assert read_records(content, "a.csv", "cp1252")[0].cells["note"] == "café"
    with pytest.raises(UnreadableFileError, match="line 2 is not utf-8"):
        read_records(content, "a.csv", "utf-8")
