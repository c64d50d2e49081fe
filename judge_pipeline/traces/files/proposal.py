"""The mapping to write for a table that lacks some of our columns. It is shown to the user, and never assumed."""

import json
import re
from collections.abc import Sequence

from judge_pipeline.ingest.errors import UnreadableFileError
from judge_pipeline.ingest.layout import shown_names
from judge_pipeline.schema.table import identifier

FILL_IN = "FILL_IN"
USUAL_NAMES = {
    "trace_id": ("id", "uuid", "traceid", "span_id", "run_id", "call_id", "message_id", "request_id"),
    "timestamp": ("created_at", "createdat", "created", "start_time", "started_at", "ts", "time", "datetime", "date"),
    "model": ("model_name", "modelname", "model_id", "llm", "engine", "deployment"),
    "input": ("prompt", "question", "query", "messages", "request", "user_message", "inputs"),
    "output": ("response", "answer", "completion", "reply", "result", "outputs"),
}
EXAMPLES = {
    "trace_id": "a column that is unique, or a digest such as md5(input || output)",
    "timestamp": "a column, or a constant such as \"'2026-01-05'\"",
    "model": "a column, or a constant such as \"'gpt-4o-mini'\"",
    "input": "the column with what the model was asked",
    "output": "the column with what it answered",
}


class MissingColumnsError(UnreadableFileError):
    def __init__(self, missing: Sequence[str], found: Sequence[str], format_name: str | None) -> None:
        self.proposal = {name: _expression(name, found) for name in missing}
        start = f"it holds {format_name} with no" if format_name else "no column is named"
        mapping = ", ".join(f"{name}: {each}" for name, each in self.proposal.items())
        hints = "".join(f" For {name}, give {EXAMPLES[name]}." for name in missing if self.proposal[name] == FILL_IN)
        super().__init__(
            f"{start} {', '.join(missing)}. Columns found: {shown_names(found)}. "
            f"Say where to find them in pipeline.yaml: `traces: {{columns: {{{mapping}}}}}`.{hints}"
        )


def _expression(name: str, found: Sequence[str]) -> str:
    """Return the likeliest of the file's columns for one of ours, as YAML."""
    usual = USUAL_NAMES[name]
    exact = [column for column in usual if column in found]
    similar = [column for column in found if column.endswith(tuple(f"_{each}" for each in (name, *usual)))]
    if exact:
        column = exact[0]
    elif len(similar) == 1 and name != "trace_id":
        column = similar[0]
    else:
        return FILL_IN
    return column if re.fullmatch(r"[^\W\d]\w*", column) else json.dumps(identifier(column))
