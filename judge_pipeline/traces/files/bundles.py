"""Read many source files with few queries, and each with the result that it would have alone."""

from collections import defaultdict
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from typing import NamedTuple, TypeVar

import polars as pl

from judge_pipeline.ingest.bundles import SmallFile, Sorter, bundled_table
from judge_pipeline.ingest.errors import UnreadableFileError, explained_errors
from judge_pipeline.ingest.files import open_file, scratch_folder
from judge_pipeline.ingest.formats.exports import format_of
from judge_pipeline.ingest.mapping import has_window, mentioned_names
from judge_pipeline.ingest.table import InputTable
from judge_pipeline.progress import track
from judge_pipeline.project import Project
from judge_pipeline.traces.files.open_source import ANY_TABLE, as_traces, open_source
from judge_pipeline.traces.files.sources import SourceFile
from judge_pipeline.traces.files.traits import traits_of_columns, traits_of_values
from judge_pipeline.warehouse.store import Store

# So much is held in memory at once.
BUNDLE_BYTES = 64 * 2**20
BUNDLE_FILES = 2000

# It is given a file's id, and the Parquet files that its spans were converted to.
SpanListener = Callable[[int, list[str]], None]
Result = TypeVar("Result")


class Member(NamedTuple):
    file_id: int
    source: SourceFile
    small: SmallFile | None = None


class Bundle(NamedTuple):
    """One file or several, open as one table. With several, the view `places` says where each row came from."""

    files: dict[int, SourceFile]
    table: InputTable

    def by_file(self, rows: str) -> str:
        """Return the query's rows of the table with their `file_id`, and with `row` as that file numbers them."""
        if len(self.files) == 1:
            return f"SELECT *, {next(iter(self.files))} AS file_id FROM ({rows})"
        return f"SELECT * EXCLUDE (row, own_row), own_row AS row FROM ({rows}) JOIN places USING (row)"

    def in_table(self, rows: str) -> str:
        """Return those of the query's rows of the index that are here. `row` is the table's, `own_row` the file's."""
        if len(self.files) == 1:
            return f"SELECT *, row AS own_row FROM ({rows}) WHERE file_id = {next(iter(self.files))}"
        return f"FROM (SELECT * RENAME (row AS own_row) FROM ({rows})) JOIN places USING (file_id, own_row)"


class Failure(NamedTuple):
    file_id: int
    error: UnreadableFileError


class UnlikeFilesError(Exception):
    """The files cannot be read as one, but those of each group may."""

    def __init__(self, groups: Iterable[list[Member]]) -> None:
        self.groups = list(groups)


def read_sources(
    store: Store,
    project: Project,
    sources: Mapping[int, SourceFile],
    read: Callable[[Bundle], Iterable[Result]],
    description: str,
    on_spans: SpanListener | None = None,
) -> Generator[Result | Failure, None, None]:
    """Yield what `read` gives for bundles that hold each file once, and a failure for each file that is unreadable.

    A bundle that fails is read again in halves, so `store` must not be in a transaction.
    """
    with track(description, len(sources)) as advance:
        for likely in _likely_bundles(sources):
            waiting = [likely]
            while waiting:
                members = waiting.pop()
                try:
                    with _open(store, project, members, on_spans) as table:
                        yield from read(Bundle({each.file_id: each.source for each in members}, table))
                except UnlikeFilesError as unlike:
                    waiting += reversed(unlike.groups)
                    continue
                except UnreadableFileError as error:
                    if half := len(members) // 2:
                        waiting += [members[half:], members[:half]]
                        continue
                    yield Failure(members[0].file_id, error)
                advance(len(members))


def _likely_bundles(sources: Mapping[int, SourceFile]) -> Iterator[list[Member]]:
    """Group the files by their make and their options."""
    sorter = Sorter()
    groups: dict[Hashable, list[Member]] = defaultdict(list)
    n_bytes = n_files = 0
    for file_id, source in sources.items():
        small = _as_small_file(sorter, source) if len(sources) > 1 else None
        if small is None:
            yield [Member(file_id, source)]
            continue
        groups[small.make, source.options.model_dump_json()].append(Member(file_id, source, small))
        n_bytes += small.n_bytes
        n_files += 1
        if n_bytes > BUNDLE_BYTES or n_files == BUNDLE_FILES:
            yield from groups.values()
            groups.clear()
            n_bytes = n_files = 0
    yield from groups.values()


def _as_small_file(sorter: Sorter, source: SourceFile) -> SmallFile | None:
    # An expression of the user's may depend on a row's number, or on the other rows of its file.
    is_about_the_file = "source_row" in mentioned_names(source.options) or has_window(source.options)
    if source.path and not source.members and not is_about_the_file:
        with suppress(UnreadableFileError):
            return sorter.small_file(open_file(source.path, source.name, ANY_TABLE, source.encoding))
    return None


@contextmanager
def _open(store: Store, project: Project, members: list[Member], on_spans: SpanListener | None) -> Iterator[InputTable]:
    """Raises UnreadableFileError or UnlikeFilesError."""
    first = members[0]
    if len(members) == 1:
        with open_source(store, project, first.source, on_spans and partial(on_spans, first.file_id)) as table:
            yield table
        return
    options = first.source.options
    files = {each.file_id: each.small for each in members if each.small}
    with scratch_folder(project) as scratch, explained_errors(), store.view("places", _places(files)):
        table = bundled_table(store, list(files.values()), scratch)
        # The spans of a tool's export are put together file by file.
        if format_of(table, options):
            raise UnlikeFilesError([each] for each in members)
        _require_alike(store, members, table, traits_of_columns(table, options))
        table = as_traces(store, table, options, found=list(table.columns))
        _require_alike(store, members, table, traits_of_values(table, project.settings))
        yield table


def _places(files: Mapping[int, SmallFile]) -> pl.DataFrame:
    """Return the `row` of the files' common table for each `file_id` and `own_row`."""
    first_row = next(iter(files.values())).first_row
    sizes = pl.DataFrame({"file_id": list(files), "n_rows": [each.n_rows for each in files.values()]})
    own_rows = pl.int_ranges(first_row, first_row + pl.col("n_rows"))
    places = sizes.select("file_id", own_row=own_rows).explode("own_row")
    return places.with_columns(row=first_row + pl.int_range(pl.len()))


def _require_alike(store: Store, members: list[Member], table: InputTable, traits: list[str]) -> None:
    """Raise UnlikeFilesError unless each aggregate has one value for all files."""
    if not traits:
        return
    by_file = f"""SELECT file_id, json_array({", ".join(traits)})
        FROM ({table.scan()}) JOIN places USING (row) GROUP BY file_id"""
    found = dict(store.connection.execute(by_file, table.parameters).fetchall())
    groups: dict[str | None, list[Member]] = defaultdict(list)
    for member in members:
        groups[found.get(member.file_id)].append(member)
    if len(groups) > 1:
        raise UnlikeFilesError(groups.values())
