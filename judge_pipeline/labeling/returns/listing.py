"""List the files that may hold labels. `status` does so too, and loads no reader for it."""

from pathlib import Path

from judge_pipeline.project import Project, input_files
from judge_pipeline.spreadsheets import LONG_TEXTS

TASKS = "label-studio"


def label_files(project: Project) -> list[Path]:
    """Oldest first, so that the latest label is the one in the file saved last."""
    sheets = [path for path in input_files(project.sheets) if not _is_beside_a_sheet(path)]
    return sorted([*sheets, *input_files(project.labels)], key=lambda path: path.stat().st_mtime_ns)


def _is_beside_a_sheet(path: Path) -> bool:
    """Whether it is one of the other files that we write to sheets/. Label Studio's tasks have no annotations."""
    if path.parent.name == TASKS and path.suffix == ".json":
        return b'"annotations"' not in path.read_bytes()
    return (path.parent.name, path.suffix) in ((LONG_TEXTS, ".txt"), (TASKS, ".xml"))
