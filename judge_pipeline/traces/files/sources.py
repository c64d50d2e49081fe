"""Everywhere that traces come from: traces/, and the sources of pipeline.yaml."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date
from functools import partial
from pathlib import Path
from typing import NamedTuple

import duckdb

from judge_pipeline.config.reading import ReadOptions
from judge_pipeline.config.section import encoding_of
from judge_pipeline.config.traces import TraceSource
from judge_pipeline.files import version_of
from judge_pipeline.hashing import digest
from judge_pipeline.ingest.errors import EmptyFileError, UnreadableFileError
from judge_pipeline.project import Project, files_at, input_files
from judge_pipeline.traces.connections.failures import SourceDownError
from judge_pipeline.traces.connections.memory import SourceMemory
from judge_pipeline.traces.connections.weekly import WeeklySource
from judge_pipeline.traces.files.remote import download, list_objects
from judge_pipeline.warehouse.store import CONNECTION_CONFIG

# The traces that joined files take from one of them, and the records that hold their spans.
Part = tuple[set[str], list[int]]


class SourceFile(NamedTuple):
    """One file of traces with the options that it is read by. It may be local, remote or a query's result."""

    name: str
    # Changes when the content does.
    version: object
    options: ReadOptions
    # Gives a local file, and may write it into the scratch folder that it is given.
    fetch: Callable[[Path], Path]
    # The files that are read as one, where traces have their spans in several, and how to find each one's part.
    members: tuple[tuple["SourceFile", Callable[[], Part]], ...] = ()
    encoding: str = "utf-8"
    # Where it lies, if it is a local file.
    path: Path | None = None


def list_sources(project: Project, watching: bool = False) -> dict[str, SourceFile]:
    """Return all source files by name.

    A file is read once with each source's own options, or else once with the general ones. Weeks that are due are
    pulled first, which needs the project's lock. One who is only `watching` writes nothing, and gets no pulled weeks.
    """
    settings = project.settings.traces
    general = settings.options_of()
    found = list(_files(project, input_files(project.traces), general))
    for source in settings.sources:
        found += _of_source_or_failure(project, source, settings.options_of(source), watching)
    by_file: dict[str, list[SourceFile]] = defaultdict(list)
    for source_file in found:
        if all(source_file.options != other.options for other in by_file[source_file.name]):
            by_file[source_file.name].append(source_file)
    sources = {}
    for file, listed in by_file.items():
        own = [source_file for source_file in listed if source_file.options != general] or listed
        for number, source_file in enumerate(own, 1):
            name = file if number == 1 else f"{file} (mapping {number})"
            encoding = source_file.options.encoding or encoding_of(file, project.settings.encoding)
            sources[name] = source_file._replace(name=name, encoding=encoding)
    return sources


def _of_source_or_failure(
    project: Project, source: TraceSource, options: ReadOptions, watching: bool
) -> list[SourceFile]:
    """A source's failure stands as one more file, which fails with the cause when it is opened."""
    found: list[SourceFile] = []
    try:
        if source.is_pulled:
            if watching:
                return []
            files = _pulled_weeks(WeeklySource(project, source), options)
        elif source.is_remote:
            files = _objects(project, source.name, options, watching)
        else:
            files = _local_files(project, source, options)
        # The files that come before a failure are kept.
        for source_file in files:
            found.append(source_file)
        if not found:
            raise EmptyFileError("no file matches this source. Check `traces.sources` in pipeline.yaml.")
    except UnreadableFileError as error:
        # A single object has the name of its source.
        name = f"{source.name} (listing)" if any(each.name == source.name for each in found) else source.name
        found.append(SourceFile(name, str(error), options, partial(_fail, error)))
    return found


def _fail(error: UnreadableFileError, _: Path) -> Path:
    raise error


def _pulled_weeks(weekly: WeeklySource, options: ReadOptions) -> Iterator[SourceFile]:
    """The weeks that were pulled before an outage stay listed, so that the index keeps them."""
    failure = None
    try:
        weekly.pull_due_weeks()
    except SourceDownError as error:
        failure = error
    weeks = weekly.weeks_with_rows()
    for week, pulled in weeks.items():
        fetch = partial(_fetch_week, weekly, week)
        yield SourceFile(f"{weekly.source.name}, week {week}", pulled.version, options, fetch)
    if failure:
        raise failure
    if not weeks:
        raise EmptyFileError(
            f"it has no rows from {weekly.first_week()} on. For older ones, give the source a date in `since`."
        )


def _fetch_week(weekly: WeeklySource, week: date, _: Path) -> Path:
    return weekly.fetch(week)


def _objects(project: Project, address: str, options: ReadOptions, watching: bool) -> Iterator[SourceFile]:
    """In an outage the last listing stands, so that the index keeps its objects and none is fetched twice."""
    failure = None
    try:
        memory = SourceMemory(objects=list_objects(address))
    except SourceDownError as error:
        memory, failure = SourceMemory.read(project, address), error
    if not watching:
        memory.write(project, address)
    for name, version in sorted(memory.objects.items()):
        yield SourceFile(name, version, options, partial(download, name))
    if failure:
        raise failure


def _local_files(project: Project, source: TraceSource, options: ReadOptions) -> Iterator[SourceFile]:
    written = os.path.expanduser(source.name.removeprefix("file://"))  # noqa: PTH111 - it leaves an unknown user be
    place = project.root / written
    if source.query:
        if not place.is_file():
            raise UnreadableFileError("there is no such database. Check `traces.sources` in pipeline.yaml.")
        version = [version_of(each) for each in (place, Path(f"{place}.wal")) if each.exists()]
        name = f"{project.name_of(place)} (query {digest(source.query, length=6)})"
        yield SourceFile(name, version, options, partial(_run_query, place, source.query))
        return
    yield from _files(project, files_at(project, written), options)


def _files(project: Project, paths: list[Path], options: ReadOptions) -> Iterator[SourceFile]:
    for path in paths:
        # An exporter may rename or remove a file at any moment.
        with suppress(FileNotFoundError):
            yield SourceFile(project.name_of(path), version_of(path), options, partial(_in_place, path), path=path)


def _in_place(path: Path, _: Path) -> Path:
    return path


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
