"""Langfuse's observations, from version 2 of that API. Each comes with the tags of its trace."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from http import HTTPStatus
from typing import Any

import requests
from pydantic import BaseModel, ValidationError

from judge_pipeline.config.reading import ReadOptions
from judge_pipeline.config.traces import TraceSource
from judge_pipeline.ingest.formats.span_rows import LIFTED
from judge_pipeline.traces.connections.copies import Page
from judge_pipeline.traces.connections.failures import SourceDownError, required_variable
from judge_pipeline.traces.connections.web import TIMEOUTS, patient_session

PATH = "/api/public/v2/observations"
FIELD_GROUPS = "core,basic,io,metadata,model,usage,prompt,trace_context"
# Counting a week takes as many requests as pulling it. So it is pulled again at these times after its end.
LOOKS_FOR_LATE_ROWS = (timedelta(0), timedelta(hours=1), timedelta(days=1), timedelta(days=7))
REMEDIES: dict[int, str] = {
    HTTPStatus.UNAUTHORIZED: "Check the keys, and that the address is that of their region.",
    HTTPStatus.FORBIDDEN: "Use the keys of a project.",
    HTTPStatus.NOT_FOUND: f"Check the address. A server that has no {PATH} needs a blob export.",
    HTTPStatus.TOO_MANY_REQUESTS: "Its rate limit is used up. The next run goes on from the last page.",
}
OTHER_REMEDY = "The next run goes on from the last page. If your traces are long, lower `page_size`."


class Paging(BaseModel):
    cursor: str | None = None


class Answer(BaseModel):
    data: list[dict[str, Any]]
    meta: Paging


class LangfuseApi:
    def __init__(self, source: TraceSource, options: ReadOptions) -> None:
        self.url = str(source.langfuse).rstrip("/") + PATH
        self.page_size = source.page_size
        self.keys = (
            required_variable(source.public_key_env, "the public key of the Langfuse project"),
            required_variable(source.secret_key_env, "the secret key of the Langfuse project"),
        )
        # Langfuse cuts a metadata value at 200 characters unless its key is named. Any word of a mapping may be one.
        expressions = " ".join([*options.columns.values(), options.where or ""])
        words = re.findall(r"\w+", expressions) + re.findall(r"""(?<=["'])[^"',]+(?=["'])""", expressions)
        self.whole_metadata = sorted({*LIFTED, *words})

    def identity(self) -> object:
        return self.keys[0], self.whole_metadata

    def mark(self, start: datetime, end: datetime) -> object:
        now = datetime.now(UTC)
        if now < end:
            return f"{now:%F %H}"
        return sum(now >= end + wait for wait in LOOKS_FOR_LATE_ROWS)

    def pages(self, start: datetime, end: datetime, cursor: str | None) -> Iterator[Page]:
        question = {
            "fromStartTime": f"{start:%Y-%m-%dT%H:%M:%SZ}",
            "toStartTime": f"{end:%Y-%m-%dT%H:%M:%SZ}",
            "fields": FIELD_GROUPS,
            "expandMetadata": ",".join(self.whole_metadata),
            "limit": str(self.page_size),
        }
        cursors = {cursor}
        with patient_session() as session:
            # A page may be short or empty and still have another after it.
            while True:
                answer = self._ask(session, question | ({"cursor": cursor} if cursor else {}))
                cursor = answer.meta.cursor
                if cursor and cursor in cursors:
                    raise SourceDownError("it gives the same page again and again. Check any proxy in front of it.")
                cursors.add(cursor)
                yield Page(answer.data, cursor)
                if not cursor:
                    return

    def _ask(self, session: requests.Session, question: dict[str, str]) -> Answer:
        try:
            response = session.get(self.url, params=question, auth=self.keys, timeout=TIMEOUTS)
        except (requests.RequestException, UnicodeError) as error:
            raise SourceDownError(
                f"it cannot be reached ({type(error).__name__}). Check the server and the address."
            ) from None
        if not response.ok:
            remedy = REMEDIES.get(response.status_code, OTHER_REMEDY)
            raise SourceDownError(f"it answers with HTTP {response.status_code}. {remedy}")
        try:
            return Answer.model_validate(response.json())
        except (ValidationError, ValueError):
            raise SourceDownError("its answer is not a page of observations. Check the address.") from None
