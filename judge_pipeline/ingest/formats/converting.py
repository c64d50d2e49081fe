"""Stream an export's records into scratch files of spans, a batch at a time."""

import glob
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from judge_pipeline.config.settings import fold
from judge_pipeline.ingest.conversations import as_text, has_question, readable
from judge_pipeline.ingest.escapes import whole_text
from judge_pipeline.ingest.formats.chat import CHAT, READ_FIELDS
from judge_pipeline.ingest.formats.roots import answer_in, is_words, question_in
from judge_pipeline.ingest.formats.span import Format, Record, Span, nested
from judge_pipeline.ingest.limits import TOO_DEEP, TooDeepError, parse_json
from judge_pipeline.ingest.table import InputTable
from judge_pipeline.ingest.trace_columns import LAYOUT
from judge_pipeline.warehouse.store import Store

LIFTED = ("request_id", "unit_id", "category", "policy", "arm", "reference", "context")
TEXTS = ("input", "output", "seen_answer")
SCHEMA = pl.Schema(
    {
        "row": pl.Int64(),
        "record": pl.Int64(),
        "cost": pl.Float64(),
        **dict.fromkeys(("is_call", "is_guard", "failed", "has_content", "has_question"), pl.Boolean()),
        **dict.fromkeys(("fault", "id", "gateway_id", "trace", "parent", "start_text", "end_text"), pl.String()),
        **dict.fromkeys(("model", *TEXTS, "fields"), pl.String()),
    }
)
BATCH_CHARACTERS = 16 * 2**20
BATCH_ROWS = 20_000
FETCHED_ROWS = 50


@dataclass
class Conversion:
    # The folded names that the user's expressions mention.
    mentioned: set[str]
    scratch: Path
    format: Format = field(init=False)
    parts: list[str] = field(default_factory=list)
    field_names: set[str] = field(default_factory=set)
    last_row: int = 0
    n_spans: int = 0
    n_calls: int = 0
    has_times: bool = False
    has_models: bool = False

    def write_spans(
        self,
        store: Store,
        table: InputTable,
        of_format: Format,
        only_traces: set[str] | None = None,
        only_records: list[int] | None = None,
    ) -> None:
        self.format = of_format
        batch: list[Record] = []
        size = 0
        for record, fault, text in _records(store, table, only_records):
            spans = [{"fault": fault}] if fault else self._rows_of(text)
            for span in spans:
                if only_traces is None or span.get("trace") in only_traces:
                    # Where a record holds many spans, they are numbered through the file.
                    self.last_row = max(record, self.last_row + 1)
                    batch.append(span | {"row": self.last_row, "record": record})
                    if span.get("is_call") or span.get("fault"):
                        self.n_calls += 1
            size += len(text or "")
            if size > BATCH_CHARACTERS or len(batch) >= BATCH_ROWS:
                self._write(batch)
                batch, size = [], 0
        self._write(batch)

    def _write(self, batch: list[Record]) -> None:
        part = self.scratch / f"spans-{len(self.parts)}.parquet"
        with part.open("wb") as file:
            pl.DataFrame(batch, SCHEMA).write_parquet(file, compression="lz4", statistics=False)
        self.parts.append(glob.escape(str(part)))
        self.n_spans += len(batch)

    def _rows_of(self, text: str) -> list[Record]:
        try:
            record = {fold(key): value for key, value in parse_json(text).items()}
            return [self._row(span) for span in self.format.spans(record)]
        except TooDeepError:
            return [{"fault": TOO_DEEP}]
        except (AttributeError, LookupError, TypeError, ValueError):
            return [{"fault": f"its fields do not have the types that {self.format.name} has. Export it again"}]

    def _row(self, span: Span) -> Record:
        texts = _texts_of_call(span) if span.is_call else _texts_of_step(span)
        self.has_times |= span.start is not None
        self.has_models |= span.model is not None
        names = {"id": span.id, "gateway_id": span.gateway_id, "trace": span.trace, "parent": span.parent}
        names |= {"model": span.model, "start_text": span.start, "end_text": span.end}
        return {
            **{name: whole_text(as_text(value)) or None for name, value in names.items()},
            **{name: text and whole_text(text) for name, text in texts.items()},
            "is_call": span.is_call,
            "is_guard": span.is_guard,
            "failed": span.failed,
            "has_content": texts.get("output") is not None,
            "has_question": has_question(texts.get("input")),
            "cost": span.cost,
            "fields": whole_text(json.dumps(self._fields(span), ensure_ascii=False)),
        }

    def _fields(self, span: Span) -> Record:
        tags = nested(span.tags)
        tags = tags if isinstance(tags, list) else []
        named = {fold(key): value for key, value in (_tag_values(tags) | span.metadata).items()}
        own = {fold(key): value for key, value in span.fields.items() if value is not None}
        fields = {name: named[name] for name in LIFTED if named.get(name) is not None}
        if self.format is CHAT:
            fields |= {name: value for name, value in own.items() if name not in (*READ_FIELDS, *LAYOUT.required)}
        else:
            # A call's own `request_id` or `context` is something else than ours.
            fields |= {name: own[name] for name in ("category", "policy", "arm", "reference") if name in own}
        fields |= {name: own[name] for name in self.mentioned & own.keys() if name not in LAYOUT.known}
        fields.pop("metadata", None)
        fields |= {name: value for name, value in (("metadata", span.metadata), ("tags", tags)) if value}
        self.field_names |= fields.keys()
        return fields


def _tag_values(tags: list[object]) -> Record:
    """Return the values of the tags that are written like `policy:cheap` or `policy=cheap`."""
    values = {}
    for tag in tags:
        name, mark, value = str(tag).replace("=", ":", 1).partition(":")
        if mark:
            values[name] = value
    return values


def _texts_of_call(span: Span) -> dict[str, str | None]:
    if span.input is None or span.output is None:
        return {}
    asked, answered = readable(span.input, span.output)
    return {"input": asked, "output": answered}


def _texts_of_step(span: Span) -> dict[str, str | None]:
    """Only the outermost step shows what the user asked and saw. A program's state is never the output."""
    if span.parent is not None:
        return {}
    texts = {"input": question_in(span.input) if span.input else None, "seen_answer": answer_in(span.output)}
    if span.output is not None and is_words(span.output):
        asked, texts["output"] = readable(span.input, span.output)
        texts["input"] = asked if span.input and is_words(span.input) else None
    return texts


def _records(store: Store, table: InputTable, only: list[int] | None) -> Iterator[tuple[int, str | None, str]]:
    names: dict[str, str] = {}
    record = table.record
    if record is None:
        names = {f"name_{place}": name for place, name in enumerate(table.columns)}
        pairs = [f"${parameter}::VARCHAR, {table.columns[name].sql}" for parameter, name in names.items()]
        record = f"json_object({', '.join(pairs)})"
    if only is None:
        rows_wanted = table.scan()
    else:
        store.connection.register("wanted_records", pl.DataFrame({"row": only}, {"row": pl.Int64}).to_arrow())
        rows_wanted = f"{table.scan('FROM wanted_records')} ORDER BY row"
    result = store.connection.execute(f"SELECT row, fault, {record} FROM ({rows_wanted})", table.parameters | names)
    while rows := result.fetchmany(FETCHED_ROWS):
        yield from rows
