"""Open an input file by its ending, and turn what goes wrong into a message."""

import gzip
import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from judge_pipeline.config.section import encoding_of, encoding_remedy
from judge_pipeline.hashing import digest
from judge_pipeline.ingest.delimited import read_delimited
from judge_pipeline.ingest.json_records import MAX_RECORD_BYTES, read_json
from judge_pipeline.ingest.parquet import read_parquet
from judge_pipeline.ingest.source import Source
from judge_pipeline.ingest.table import EmptyFileError, InputTable, Layout, UnreadableFileError
from judge_pipeline.project import Project
from judge_pipeline.warehouse.store import Store

READERS: dict[str, Callable[[Source], InputTable]] = {
    **dict.fromkeys((".parquet", ".pq"), read_parquet),
    **dict.fromkeys((".csv", ".tsv", ".txt"), read_delimited),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), read_json),
}
NOT_THE_FILES_FAULT = (
    duckdb.FatalException,
    duckdb.InterruptException,
    duckdb.OutOfMemoryException,
    duckdb.TransactionException,
)


def file_id(project: Project, path: Path, reading_settings: object) -> int:
    """Changes when the file has to be read again."""
    status = path.stat()
    return int(digest(project.name_of(path), status.st_size, status.st_mtime_ns, reading_settings, length=15), 16)


@contextmanager
def open_table(store: Store, project: Project, path: Path, layout: Layout) -> Iterator[InputTable]:
    """Queries on the table belong inside the block: their errors too become UnreadableFileError."""
    file = project.name_of(path)
    encoding = encoding_of(file, project.settings.encoding)
    with scratch_folder(project) as scratch, explained_errors(file, encoding):
        yield read_file(store, path, layout, encoding, scratch)


@contextmanager
def scratch_folder(project: Project) -> Iterator[Path]:
    scratch = clear_scratch(project)
    scratch.mkdir(parents=True, exist_ok=True)
    try:
        yield scratch
    finally:
        clear_scratch(project)


def clear_scratch(project: Project) -> Path:
    """There is one fixed folder, so that what a killed run leaves is cleared by the next."""
    scratch = project.state / "scratch"
    shutil.rmtree(scratch, ignore_errors=True)
    return scratch


def read_file(store: Store, path: Path, layout: Layout, encoding: str, scratch: Path) -> InputTable:
    name = path.name.lower()
    reader = READERS.get(Path(name.removesuffix(".gz")).suffix)
    if reader is None:
        raise UnreadableFileError("its ending is not .parquet, .csv, .tsv, .jsonl or .json. Convert it, or remove it.")
    if name.endswith(".gz"):
        path = _unzip(path, scratch / "unzipped")
    if not path.stat().st_size:
        raise EmptyFileError
    return reader(Source(store, path, layout, encoding, scratch))


def _unzip(path: Path, target: Path) -> Path:
    with gzip.open(path) as zipped, target.open("wb") as plain:
        shutil.copyfileobj(zipped, plain)
    return target


@contextmanager
def explained_errors(file: str, encoding: str = "utf-8") -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        remedy = encoding_remedy("encoding: {{{}: cp1252}}", file)
        raise UnreadableFileError(f"it is not {encoding} text. {remedy}.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise UnreadableFileError("it is not a whole gzip file. Copy or export it again.") from None
    except NOT_THE_FILES_FAULT:
        raise
    except (OSError, duckdb.IOException) as error:
        raise UnreadableFileError(
            f"it cannot be read ({_first_line(error)}). Check the file, its permissions and the disk.", lasting=False
        ) from None
    except duckdb.Error as error:
        if "maximum_object_size" in str(error):
            raise UnreadableFileError(
                f"a JSON record is over the limit of {MAX_RECORD_BYTES // 2**20} MB. Export it in smaller parts."
            ) from None
        raise UnreadableFileError(
            f"it is damaged, or not what its ending says ({_first_line(error)}). Copy or export it again."
        ) from None


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0].strip()[:300]
