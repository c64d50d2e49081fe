"""The error for a file that cannot be read, and how the libraries' errors become it."""

import gzip
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from judge_pipeline.errors import InputError
from judge_pipeline.ingest.limits import MAX_RECORD_BYTES

NOT_THE_FILES_FAULT = (
    duckdb.FatalException,
    duckdb.InterruptException,
    duckdb.OutOfMemoryException,
    duckdb.TransactionException,
)
RECORD_TOO_LARGE = f"a JSON record is over the limit of {MAX_RECORD_BYTES // 2**20} MB. Export it in smaller parts."

# By the token that stands for each in DuckDB's message.
_errors_on_their_way: dict[str, BaseException] = {}


class UnreadableFileError(InputError):
    """The message follows the file's name, and gives the cause and the remedy."""

    def __init__(self, cause: str, row: int | None = None, *, lasting: bool = True, setting: str | None = None) -> None:
        super().__init__(cause)
        self.row = row
        # A fault of the disk or of permissions can pass while the file stays the same.
        self.lasting = lasting
        # The key in pipeline.yaml, where that is at fault and the file is not.
        self.setting = setting

    def describe(self, file: str) -> str:
        place = f"{file}, row {self.row}" if self.row else file
        return f"{place}: {self}"


class EmptyFileError(UnreadableFileError):
    def __init__(self, cause: str = "the file has no rows. Export it again, or remove it.") -> None:
        super().__init__(cause)


class NoTracesError(EmptyFileError):
    """The file is another table of a tool's export, which lies beside the traces. That is no trouble."""


def damaged(error: Exception) -> UnreadableFileError:
    return UnreadableFileError(
        f"it is damaged, or not what its ending says ({first_line(error)}). Copy or export it again."
    )


def changed_meanwhile() -> UnreadableFileError:
    return UnreadableFileError("it changed while it was being read. Run again once it is written.", lasting=False)


def first_line(error: Exception) -> str:
    """Return as much of a library's error as a message can show."""
    return str(error).partition("\n")[0].strip()[:300]


@contextmanager
def passed_through_duckdb() -> Iterator[None]:
    """Keep an error in code that a query calls, such as Ctrl-C. DuckDB passes on only its text."""
    try:
        yield
    except GeneratorExit:
        raise
    except BaseException as error:
        token = uuid.uuid4().hex
        _errors_on_their_way[token] = error
        raise RuntimeError(token) from None


@contextmanager
def original_errors() -> Iterator[None]:
    """Raise an error that has passed through DuckDB as what it was."""
    try:
        yield
    except (duckdb.Error, OSError) as error:
        for token in list(_errors_on_their_way):
            if token in str(error):
                raise _errors_on_their_way.pop(token) from None
        raise


@contextmanager
def explained_errors() -> Iterator[None]:
    """Turn what goes wrong while a file is read into an UnreadableFileError."""
    try:
        with original_errors():
            yield
    except UnicodeError:
        raise UnreadableFileError("it holds text that is not UTF-8. Export it again as UTF-8.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise UnreadableFileError("it is not a whole gzip file. Copy or export it again.") from None
    except NOT_THE_FILES_FAULT:
        raise
    except (OSError, duckdb.IOException) as error:
        raise UnreadableFileError(
            f"it cannot be read ({first_line(error)}). Check the file, its permissions and the disk.", lasting=False
        ) from None
    except duckdb.Error as error:
        # DuckDB has no class or code for this. Either way the file is refused, and only the wording differs.
        if "maximum_object_size" in str(error):
            raise UnreadableFileError(RECORD_TOO_LARGE) from None
        raise damaged(error) from None
