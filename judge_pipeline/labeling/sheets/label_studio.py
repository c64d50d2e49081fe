"""A blind sheet as Label Studio tasks, with the labelling config that shows them."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from judge_pipeline.config.settings import fold
from judge_pipeline.labeling.sheets.sheet import Sheet


def tasks(sheet: Sheet) -> list[dict[str, dict[str, str]]]:
    """The rubric travels as data, since a `$` in a config would be read as a variable."""
    rubrics = {
        f"rubric_{number}": "\n".join([f"{name}: {rubric.question}", *(": ".join(part) for part in rubric.sections)])
        for number, (name, rubric) in enumerate(sheet.rubrics.items())
    }
    return [{"data": {"item_id": item.item_id, **item.texts, **rubrics}} for item in sheet.items if not item.is_closed]


def labelling_config(sheet: Sheet) -> str:
    view = Element("View")
    for column in sheet.items[0].texts:
        SubElement(view, "Header", value=column)
        SubElement(view, "Text", name=column, value=f"${column}")
    for number, (name, rubric) in enumerate(sheet.rubrics.items()):
        SubElement(view, "Text", name=f"rubric_{number}", value=f"$rubric_{number}")
        choices = SubElement(
            view, "Choices", name=fold(name), toName="input", choice="single-radio", showInline="true", required="true"
        )
        for choice in (*rubric.choices, "unsure"):
            SubElement(choices, "Choice", value=choice)
    SubElement(view, "TextArea", name="note", toName="input", placeholder="Why? Add a note on Fail or doubt.")
    indent(view)
    return tostring(view, encoding="unicode") + "\n"
