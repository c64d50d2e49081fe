"""The least that LibreOffice takes for a spreadsheet."""

from xml.sax.saxutils import escape
from zipfile import ZipFile

KIND = "application/vnd.oasis.opendocument.spreadsheet"
SPACES = " ".join(
    f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table", "text")
)


def write_ods(path, rows, more_rows=""):
    def row(cells):
        start, end = '<table:table-cell office:value-type="string"><text:p>', "</text:p></table:table-cell>"
        return f"<table:table-row>{''.join(start + escape(cell) + end for cell in cells)}</table:table-row>"

    table = "".join(map(row, [rows[0], *(each.values() for each in rows)])) + more_rows
    body = f'<office:spreadsheet><table:table table:name="Items">{table}</table:table></office:spreadsheet>'
    with ZipFile(path, "w") as archive:
        archive.writestr("mimetype", KIND)
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {SPACES}><office:body>{body}</office:body></office:document-content>",
        )
