"""Tell what a provider's error means for the run."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, Literal

from judge_pipeline.judging.secrets import Redactor

# transient: worth a retry. rejected: this request is at fault. fatal: no call can work until someone acts.
# The last two are the provider's final word on one trace, and are stored like a reply.
FailureKind = Literal["transient", "rejected", "fatal", "context_overflow", "content_filter"]

SPENT_QUOTA = re.compile(r"insufficient.(quota|credits|balance|funds)|credit balance|budget.(has been )?exceeded")
MISSING_KEY = re.compile(r"missing credentials|missing [\w ]*api.key|api.key.(not valid|invalid)|locate credentials")
UNKNOWN_MODEL = re.compile(r"model_not_found|invalid model|unknown model|provider not provided|unmapped llm provider")
OVERFLOW = re.compile(r"contextwindowexceeded|context_length_exceeded|exceed_context_size")
FILTERED = re.compile(r"contentpolicyviolation|content_filter|content_policy")
LITELLM_PREFIXES = re.compile(r"^(?:(?:litellm\.\w+|\w+Error): |\w+Exception - )+")

KEY_REMEDY = "Set a valid key in the environment"
MODEL_REMEDY = "Check the judge's model and api_base"
REQUEST_REMEDY = "Check the judge's model and parameters"


class CallError(Exception):
    """Its message holds no secret."""

    def __init__(self, kind: FailureKind, message: str, remedy: str = "", retry_after: float | None = None) -> None:
        super().__init__(message)
        self.kind = kind
        self.remedy = remedy
        self.retry_after = retry_after

    def __reduce__(self) -> tuple[Any, ...]:
        return CallError, (self.kind, str(self), self.remedy, self.retry_after)


def classify(error: Exception, redactor: Redactor) -> CallError:
    status = getattr(error, "status_code", None) or 500
    message = redactor.message(LITELLM_PREFIXES.sub("", str(error))) or type(error).__name__
    # litellm's exception classes vary by provider, and the provider's own code is often only in the body.
    clues = f"{type(error).__name__} {error} {getattr(error, 'code', '')} {getattr(error, 'body', '')}".lower()
    if status == 402 or SPENT_QUOTA.search(clues):
        return CallError("fatal", f"the quota is spent ({message})", "Add credit or raise the quota")
    if OVERFLOW.search(clues):
        return CallError("context_overflow", message)
    if FILTERED.search(clues):
        return CallError("content_filter", message)
    if status in (401, 403) or MISSING_KEY.search(clues):
        return CallError("fatal", f"the key is missing or was refused ({message})", KEY_REMEDY)
    if status == 404 or UNKNOWN_MODEL.search(clues):
        return CallError("fatal", f"the model is unknown ({message})", MODEL_REMEDY)
    if status in (408, 409, 429) or status >= 500:
        return CallError("transient", message, retry_after=_retry_after(error))
    return CallError("rejected", message, REQUEST_REMEDY)


def _retry_after(error: Exception) -> float | None:
    headers = getattr(error, "litellm_response_headers", None) or {}
    value = next((str(value) for name, value in headers.items() if name.lower() == "retry-after"), "")
    with suppress(ValueError):
        return max(0.0, float(value))
    with suppress(ValueError, TypeError):
        return max(0.0, (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds())
    return None
