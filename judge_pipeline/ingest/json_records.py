"""JSON Lines, or a JSON array of objects. No type is inferred, so an id such as 00123 stays as it is."""

from judge_pipeline.config.settings import fold
from judge_pipeline.ingest.source import Source
from judge_pipeline.ingest.table import (
    EmptyFileError,
    InputTable,
    SourceColumn,
    UnreadableFileError,
    name_columns,
)

MAX_RECORD_BYTES = 32 * 2**20
NOT_AN_OBJECT = "it is not a JSON object, or not UTF-8. Write one object on each line"


def read_json(source: Source) -> InputTable:
    records = f"""
        SELECT ordinality AS row, json AS record,
            CASE WHEN json IS NULL OR NOT starts_with(json, '{{') THEN $not_an_object END AS fault
        FROM read_json_objects($path, {_format(source)}, compression = 'uncompressed',
            hive_partitioning = false, maximum_object_size = {MAX_RECORD_BYTES}) WITH ORDINALITY"""
    parameters = {"path": source.pattern, "not_an_object": NOT_AN_OBJECT}
    key_lists = source.store.column(f"SELECT DISTINCT json_keys(record) FROM ({records})", **parameters)
    if not key_lists:
        raise EmptyFileError
    keys = sorted({key for key_list in key_lists for key in key_list or ()})
    if not keys:
        raise UnreadableFileError(f"{NOT_AN_OBJECT}.", 1)
    # Records may spell one key in several ways, but no record may hold two of them.
    for key_list in key_lists:
        name_columns(key_list or (), source.layout._replace(required=(), optional=source.layout.known))
    names = name_columns(list(dict.fromkeys(map(fold, keys))), source.layout)
    known = [key for key in keys if fold(key) in source.layout.known]
    others = [key for key in keys if key not in known]

    def column(name: str) -> SourceColumn:
        if name in source.layout.known:
            return SourceColumn(_first_of("texts", known, name))
        return SourceColumn(_first_of("others", others, name), "JSON")

    return InputTable(
        records,
        parameters | {"known": pointers(known), "others": pointers(others)},
        {name: column(name) for name in names},
        unpacked=(
            "json_extract_string(record, $known::VARCHAR[]) AS texts",
            "json_extract(record, $others::VARCHAR[]) AS others",
        ),
        record="record",
    )


def _format(source: Source) -> str:
    with source.path.open(encoding="utf-8-sig", errors="replace") as file:
        start = file.read(4096).lstrip()
    if "\0" in start:
        raise UnreadableFileError("it is not UTF-8 text, as JSON has to be. Save it as UTF-8.")
    if start.startswith("["):
        return "format = 'array'"
    if "\n" in start and start.partition("\n")[0].strip().endswith(("{", "[")):
        return "format = 'unstructured'"
    return "format = 'newline_delimited', ignore_errors = true"


def pointers(keys: list[str]) -> list[str]:
    return ["/" + key.replace("~", "~0").replace("/", "~1") for key in keys]


def _first_of(values: str, keys: list[str], name: str) -> str:
    spellings = [f"{values}[{position}]" for position, key in enumerate(keys, 1) if fold(key) == name]
    return f"coalesce({', '.join(spellings)})"
