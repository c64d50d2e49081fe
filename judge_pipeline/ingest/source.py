"""What each file type's reader is given."""

import glob
from pathlib import Path
from typing import NamedTuple, TextIO

from judge_pipeline.ingest.table import Layout
from judge_pipeline.warehouse.store import Store


class Source(NamedTuple):
    store: Store
    path: Path
    layout: Layout
    encoding: str
    scratch: Path

    @property
    def pattern(self) -> str:
        """The path for DuckDB, which takes every path as a glob."""
        return glob.escape(str(self.path))

    def open_text(self) -> TextIO:
        return self.path.open(encoding="utf-8-sig" if self.encoding == "utf-8" else self.encoding)
