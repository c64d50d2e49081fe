"""Open any trace, verdict or label file. Its ending gives its type."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from judge_pipeline.ingest.delimited import DelimitedFile
from judge_pipeline.ingest.errors import UnreadableFileError
from judge_pipeline.ingest.json_files import JsonFile
from judge_pipeline.ingest.layout import Layout
from judge_pipeline.ingest.parquet import ParquetFile
from judge_pipeline.ingest.table_file import TableFile, ending_of
from judge_pipeline.ingest.workbooks import WorkbookFile
from judge_pipeline.project import Project

FILE_TYPES: dict[str, type[TableFile]] = {
    **dict.fromkeys((".parquet", ".pq"), ParquetFile),
    **dict.fromkeys((".csv", ".tsv", ".txt"), DelimitedFile),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), JsonFile),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), WorkbookFile),
}
# People save sheets as these, and none of them is delimited text.
NEVER_READ = (".numbers", ".fods", ".gsheet", ".pdf", ".zip")
SCRATCH, SPILL = "scratch", "scratch-spill"


def open_file(path: Path, name: str, layout: Layout, encoding: str, content: bytes | None = None) -> TableFile:
    """Return the reader of a file, which messages call `name`. Raises UnreadableFileError."""
    ending = ending_of(path.name)
    file_type = FILE_TYPES.get(ending)
    if file_type is None and layout.is_filled_in and ending not in NEVER_READ:
        file_type = DelimitedFile
    if file_type is None:
        raise UnreadableFileError(
            "its ending is not .parquet, .csv, .tsv, .jsonl, .json, .xlsx or .ods. Save it as one of those, or "
            "remove it."
        )
    return file_type(path, name, layout, encoding, content)


@contextmanager
def scratch_folder(project: Project) -> Iterator[Path]:
    scratch = project.state / SCRATCH
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir(parents=True, exist_ok=True)
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def spill_folder(project: Project) -> Path:
    """Return where a database that reads files puts what it cannot hold. DuckDB makes and removes the folder."""
    return project.state / SPILL


def clear_scratch(project: Project) -> None:
    """The folders are fixed, so that what a killed run leaves is cleared by the next."""
    for name in (SCRATCH, SPILL):
        shutil.rmtree(project.state / name, ignore_errors=True)
