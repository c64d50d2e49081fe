"""The project folder: where things lie, and its settings."""

import glob
import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from judge_pipeline.errors import InputError
from judge_pipeline.files import write_whole
from judge_pipeline.folders import files_under

if TYPE_CHECKING:
    from judge_pipeline.config.settings import Settings

PROJECT_VARIABLE = "JUDGE_PIPELINE_PROJECT"
# Hidden files, Office lock files and unfinished downloads are nobody's input.
IGNORED_PREFIXES = (".", "~$", "__MACOSX", "lost+found")
IGNORED_ENDINGS = (".tmp", ".part", ".partial", ".crdownload", "Thumbs.db", "desktop.ini", "_SUCCESS", ".md")
PRIVATE = b"/traces/ /verdicts/ /sheets/ /labels/ /reports/ /warehouse.duckdb* /.state/ *.tar.gz .env".split()


@dataclass(frozen=True)
class Project:
    root: Path

    @classmethod
    def locate(cls, folder: Path | None = None) -> "Project":
        return cls(Path(folder or os.environ.get(PROJECT_VARIABLE) or "data").expanduser().resolve())

    @cached_property
    def settings(self) -> "Settings":
        # `sql` reads no settings, and their models are a third of its start-up.
        from judge_pipeline.config.loading import load_settings

        return load_settings(self.settings_file)

    @property
    def settings_file(self) -> Path:
        return self.root / "pipeline.yaml"

    @property
    def traces(self) -> Path:
        return self.root / "traces"

    @property
    def verdicts(self) -> Path:
        return self.root / "verdicts"

    @property
    def sheets(self) -> Path:
        return self.root / "sheets"

    @property
    def labels(self) -> Path:
        return self.root / "labels"

    @property
    def is_demo(self) -> bool:
        """Whether `demo` made it, so that all of its data is simulated."""
        return (self.root / "simulation" / "first_week").exists()

    @property
    def reports(self) -> Path:
        return self.root / "reports"

    @property
    def warehouse(self) -> Path:
        return self.root / "warehouse.duckdb"

    @property
    def state(self) -> Path:
        return self.root / ".state"

    @property
    def database(self) -> Path:
        return self.state / "state.duckdb"

    @property
    def unpublished_mark(self) -> Path:
        """This file is there from the start of a week's work until the results are next published."""
        return self.state / "unpublished"

    def make_state(self) -> None:
        """The folder tells git to ignore it, as it holds users' text and a secret. Raises InputError."""
        self.require_state()
        if not (self.state / ".gitignore").exists():
            write_whole(self.state / ".gitignore", b"*\n")

    def require_state(self) -> None:
        """Starting afresh beside old sheets would reject their labels and pay for every call again."""
        if self.database.exists():
            return
        signs = [*self.sheets.glob("????-??-??/*"), *self.reports.glob("????-??-??.html")]
        if signs or os.path.lexists(self.warehouse):
            raise InputError(
                f"{self.root} has sheets or results, but its database {self.name_of(self.database)} is missing. "
                "Copy the hidden folder .state from the original, or use `judge-pipeline restore BACKUP`. To start "
                "afresh instead, move sheets/, reports/, warehouse.duckdb and the returned sheets away."
            )

    def keep_out_of_git(self, *exports: Path) -> None:
        """Add what holds users' text to the folder's .gitignore."""
        path = self.root / ".gitignore"
        lines = path.read_bytes().splitlines() if path.exists() else []
        inside = [
            re.sub(r"([*?\[\\])", r"\\\1", self.name_of(each)) for each in exports if each.is_relative_to(self.root)
        ]
        lines += [line for line in [*PRIVATE, *(f"/{name}".encode() for name in inside)] if line not in lines]
        write_whole(path, b"".join(line + b"\n" for line in lines))

    def name_of(self, path: Path) -> str:
        """A file's name in tables and messages: relative, so that the folder can be moved."""
        return path.relative_to(self.root).as_posix() if path.is_relative_to(self.root) else str(path)


def is_no_input(path: Path) -> bool:
    return path.name.startswith(IGNORED_PREFIXES) or (path.name.endswith(IGNORED_ENDINGS) and not path.is_dir())


def input_files(folder: Path) -> list[Path]:
    """Where `folder` is a file, only that."""
    return files_under(folder, is_no_input)


def files_at(project: Project, written: str) -> list[Path]:
    """Return the files of a path, a folder or a glob. A relative one starts at the project folder."""
    written = os.path.expanduser(written)  # noqa: PTH111 - it leaves an unknown user be
    matches = [written]
    if not (project.root / written).exists():
        matches = glob.glob(written, root_dir=project.root, recursive=True)  # noqa: PTH207
    places = sorted(Path(os.path.normpath(project.root / match)) for match in matches)
    return [path for place in places if place.is_dir() or not is_no_input(place) for path in input_files(place)]
