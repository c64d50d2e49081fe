"""Object storage, through DuckDB's httpfs extension. Credentials live only in a connection held in memory."""

import glob
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from judge_pipeline.ingest.errors import UnreadableFileError
from judge_pipeline.schema.table import literal
from judge_pipeline.warehouse.store import CONNECTION_CONFIG, Store

SECRET_VARIABLES = {
    "KEY_ID": "AWS_ACCESS_KEY_ID",
    "SECRET": "AWS_SECRET_ACCESS_KEY",
    "SESSION_TOKEN": "AWS_SESSION_TOKEN",
}
NO_EXTENSION = (
    "it needs DuckDB's httpfs extension, which is not installed. "
    "Install it once: python -c \"import duckdb; duckdb.install_extension('httpfs')\""
)


def list_objects(pattern: str) -> list[tuple[str, object]]:
    """Each object's address, and what changes when the object does."""
    with _connected(pattern) as store:
        found = store.rows("SELECT filename, size, epoch_us(last_modified) AS time FROM read_blob($it)", it=pattern)
    return sorted((each["filename"], (each["size"], each["time"])) for each in found)


def download(address: str, scratch: Path) -> Path:
    target = scratch / f"object{''.join(Path(address).suffixes[-2:])}"
    with _connected(address) as store:
        target.write_bytes(store.value("SELECT content FROM read_blob($it)", it=glob.escape(address)) or b"")
    return target


@contextmanager
def _connected(address: str) -> Iterator[Store]:
    with duckdb.connect(config=CONNECTION_CONFIG) as connection:
        # DuckDB lists a file:// address as a plain path.
        scheme = address.partition("://")[0] if "://" in address else "file"
        try:
            if scheme != "file":
                connection.load_extension("httpfs")
        except duckdb.Error:
            raise UnreadableFileError(NO_EXTENSION, lasting=False) from None
        try:
            if scheme in ("s3", "gs", "gcs"):
                connection.execute(f"CREATE TEMPORARY SECRET ({_secret(scheme)})")
            yield Store(connection)
        except duckdb.Error as error:
            cause = str(error).partition("\n")[0]
            for secret in filter(None, map(os.environ.get, SECRET_VARIABLES.values())):
                cause = cause.replace(secret, "***")
            raise UnreadableFileError(
                f"it cannot be reached ({cause[:300]}). Check the address, and the credentials in the environment.",
                lasting=False,
            ) from None


def _secret(scheme: str) -> str:
    options = {option: os.environ.get(variable) for option, variable in SECRET_VARIABLES.items()}
    options["REGION"] = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
    fixed = ["TYPE s3" if scheme == "s3" else "TYPE gcs"]
    if endpoint := os.environ.get("AWS_ENDPOINT_URL"):
        options |= {"ENDPOINT": endpoint.rpartition("://")[2].rstrip("/"), "URL_STYLE": "path"}
        fixed.append(f"USE_SSL {not endpoint.startswith('http://')}")
    return ", ".join([*fixed, *(f"{option} {literal(value)}" for option, value in options.items() if value)])
