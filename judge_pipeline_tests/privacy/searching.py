"""Search every file of a project for words that should be gone."""

import gzip
import zipfile
from pathlib import Path

import duckdb
import polars as pl

from testbed.projects import published

TEXT_TABLES = ("traces", "verdicts", "label_events", "human_labels", "gold_labels", "disagreements", "anchor_flips")


def _contents(path):
    """The bytes, and what they unpack to: DuckDB and the others compress text."""
    yield path.read_bytes()
    if path.suffix == ".gz":
        yield gzip.decompress(path.read_bytes())
    elif path.suffix == ".parquet":
        yield str(pl.read_parquet(path).rows()).encode()
    elif zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            yield from map(archive.read, archive.namelist())
    elif path.suffix == ".duckdb":
        with duckdb.connect(path, read_only=True) as database:
            for (name,) in database.execute("SELECT table_name FROM duckdb_tables").fetchall():
                yield str(database.execute(f"FROM {name}").fetchall()).encode()


def files_with(project, *words):
    """Outside the user's own exports and settings."""
    own = (project.traces, project.verdicts, project.settings_file)
    paths = [path for path in project.root.rglob("*") if path.is_file() and not any(map(path.is_relative_to, own))]
    return sorted(
        str(Path(project.name_of(path)))
        for path in paths
        if any(word.encode() in content for content in _contents(path) for word in words)
    )


def figures(project):
    """Every published table that holds no text."""
    return {
        name: rows
        for name, rows in published(project).items()
        if name not in (*TEXT_TABLES, "judge_versions", "problems")
    }
