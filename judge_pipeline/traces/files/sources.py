"""Everywhere that traces come from: traces/, and the sources of pipeline.yaml."""

import glob
import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import duckdb

from judge_pipeline.config.section import encoding_of
from judge_pipeline.config.traces import Reading, TraceSource
from judge_pipeline.hashing import digest
from judge_pipeline.ingest.errors import EmptyFileError, UnreadableFileError
from judge_pipeline.project import Project, input_files, is_no_input
from judge_pipeline.traces.files.remote import download, list_objects
from judge_pipeline.warehouse.store import CONNECTION_CONFIG


class Origin(NamedTuple):
    name: str
    # Changes when the content does.
    version: object
    reading: Reading
    # Gives a local file, and may write it into the scratch folder that it is given.
    fetch: Callable[[Path], Path]
    # The files that are read as one, where traces have their spans in several.
    members: tuple["Origin", ...] = ()
    encoding: str = "utf-8"


def list_origins(project: Project) -> dict[str, Origin]:
    """By name. A file is read once with each source's own settings, or else once with the general ones."""
    settings = project.settings.traces
    general = settings.reading_of()
    found = list(_files(project, input_files(project.traces), general))
    for source in settings.sources:
        found += _of_source_or_failure(project, source, settings.reading_of(source))
    by_file: dict[str, list[Origin]] = defaultdict(list)
    for origin in found:
        if all(origin.reading != other.reading for other in by_file[origin.name]):
            by_file[origin.name].append(origin)
    origins = {}
    for file, listed in by_file.items():
        own = [origin for origin in listed if origin.reading != general] or listed
        for number, origin in enumerate(own, 1):
            name = file if number == 1 else f"{file} (mapping {number})"
            encoding = origin.reading.encoding or encoding_of(file, project.settings.encoding)
            origins[name] = origin._replace(name=name, encoding=encoding)
    return origins


def _of_source_or_failure(project: Project, source: TraceSource, reading: Reading) -> list[Origin]:
    """A source that gives no file is one origin, which fails with the cause when it is opened."""
    try:
        if found := list(_of_source(project, source, reading)):
            return found
        raise EmptyFileError("no file matches this source. Check `traces.sources` in pipeline.yaml.")
    except UnreadableFileError as error:
        return [Origin(str(source.path or source.database), str(error), reading, partial(_fail, error))]


def _fail(error: UnreadableFileError, _: Path) -> Path:
    raise error


def _of_source(project: Project, source: TraceSource, reading: Reading) -> Iterator[Origin]:
    if source.path and "://" in source.path:
        for address, version in list_objects(source.path):
            if not is_no_input(Path(address)):
                yield Origin(address, version, reading, partial(download, address))
        return
    written = os.path.expanduser(source.path or source.database or "")  # noqa: PTH111 - it leaves an unknown user be
    place = project.root / written
    if source.query:
        if not place.is_file():
            raise UnreadableFileError("there is no such database. Check `traces.sources` in pipeline.yaml.")
        version = [_version(each) for each in (place, Path(f"{place}.wal")) if each.exists()]
        name = f"{project.name_of(place)} (query {digest(source.query, length=6)})"
        yield Origin(name, version, reading, partial(_run_query, place, source.query))
        return
    matches = [written] if place.exists() else glob.glob(written, root_dir=project.root, recursive=True)  # noqa: PTH207
    for match in sorted(Path(os.path.normpath(project.root / each)) for each in matches):
        if match.is_dir() or not is_no_input(match):
            yield from _files(project, input_files(match), reading)


def _files(project: Project, paths: list[Path], reading: Reading) -> Iterator[Origin]:
    for path in paths:
        # An exporter may rename or remove a file at any moment.
        with suppress(FileNotFoundError):
            yield Origin(project.name_of(path), _version(path), reading, partial(_in_place, path))


def _in_place(path: Path, _: Path) -> Path:
    return path


def _version(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _run_query(database: Path, query: str, scratch: Path) -> Path:
    target = scratch / "query.parquet"
    config = CONNECTION_CONFIG | {"temp_directory": str(scratch / "spill")}
    try:
        with duckdb.connect(database, read_only=True, config=config) as connection:
            connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            # Rows are found again by their number, so their order has to be repeatable.
            connection.sql(f"FROM ({query.rstrip(';')}\n) ORDER BY ALL").write_parquet(str(target))
    except duckdb.Error as error:
        raise UnreadableFileError(
            f"its query fails ({str(error).splitlines()[0][:300]}). Correct it in pipeline.yaml, or close the "
            "program that is writing to the database.",
            lasting=False,
        ) from None
    return target
