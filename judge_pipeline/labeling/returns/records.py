"""A label file's rows as text, whether it is a returned sheet, imported labels or another tool's export."""

from pathlib import Path
from typing import NamedTuple

from judge_pipeline.ingest.files import open_file
from judge_pipeline.ingest.layout import Layout
from judge_pipeline.labeling.returns.exports import as_labels

LAYOUT = Layout(
    id_columns=("item_id", "trace_id", "traceid"),
    is_filled_in=True,
    encoding_setting="in pipeline.yaml, as in `labels: {{encoding: {{{}: cp1252}}}}`",
)


class Record(NamedTuple):
    """A row's cells by folded column name."""

    row: int
    cells: dict[str, str]
    fault: str | None = None

    @property
    def item_id(self) -> str:
        """It is empty unless the row comes from a sheet."""
        return self.cells.get("item_id", "").casefold()


def read_records(content: bytes, name: str, encoding: str, judges_single_calls: bool = False) -> list[Record]:
    """Read the unpacked bytes of the file with this name. Raises UnreadableFileError."""
    rows = open_file(Path(name), name, LAYOUT, encoding, content).rows()
    return [
        Record(row.number, {column: _text(value) for column, value in row.fields.items()}, row.fault)
        for row in as_labels(rows, judges_single_calls)
    ]


def _text(value: object) -> str:
    """JSON can hold half of a surrogate pair, which could not be stored."""
    if value is None:
        return ""
    return str(value).strip().encode(errors="replace").decode()
