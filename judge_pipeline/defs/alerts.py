"""Tell a webhook of failed checks, failed runs and overdue sheets, each once."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from html import escape

import requests
from filelock import FileLock

from judge_pipeline.analysis.quality.data import stale_data
from judge_pipeline.deadlines import OutOfTime, deadline
from judge_pipeline.errors import InputError
from judge_pipeline.files import write_whole
from judge_pipeline.formatting import reassign_words
from judge_pipeline.project import Project
from judge_pipeline.warehouse.publish import read_warehouse
from judge_pipeline.warehouse.store import now
from judge_pipeline.weeks import last_complete_week

WEBHOOK_VARIABLE = "JUDGE_PIPELINE_WEBHOOK"
SECONDS_TO_POST = 10
OVERDUE = "FROM sheets WHERE n_done < n_items AND issued_at < $before ORDER BY week, sheet"


class Undelivered(Exception):
    """The message holds no part of the address, which is a secret."""


def has_webhook() -> bool:
    return bool(os.environ.get(WEBHOOK_VARIABLE))


def post(project: Project, messages: Sequence[str]) -> None:
    # Chat tools read <...> as a mention or a link.
    text = escape(
        "\n".join([f"judge-pipeline, {project.root.name}:", *(f"- {each}" for each in messages)]), quote=False
    )
    try:
        # The reply's body is not read, so a server that trickles it holds nothing up.
        with deadline(2 * SECONDS_TO_POST):
            address = os.environ[WEBHOOK_VARIABLE]
            response = requests.post(
                address, json={"text": text}, timeout=SECONDS_TO_POST, allow_redirects=False, stream=True
            )
            response.close()
    except (requests.RequestException, OutOfTime) as error:
        raise Undelivered(f"No alert was sent: {WEBHOOK_VARIABLE} gave {type(error).__name__}.") from None
    if response.status_code >= 300:
        raise Undelivered(f"No alert was sent: {WEBHOOK_VARIABLE} answered {response.status_code}.")


def send_alerts(project: Project, failure: str | None = None) -> int:
    """Post what has come up since the last time, and why a run has just failed. Return how many that is."""
    if not has_webhook() or not project.state.exists():
        return 0
    record = project.state / "alerts.json"
    with FileLock(project.state / "alerts.lock"):
        current = sent = json.loads(record.read_bytes()) if record.exists() else []
        # Nothing may be published yet, or the settings may be what failed.
        with suppress(InputError):
            current = _findings(project)
        current = list(dict.fromkeys([*current, f"The run failed: {failure}"] if failure else current))
        if news := [message for message in current if message not in sent]:
            post(project, news)
        write_whole(record, json.dumps(current).encode())
    return len(news)


def _findings(project: Project) -> list[str]:
    with read_warehouse(project) as warehouse:
        problems = warehouse.rows("SELECT message, stage FROM problems ORDER BY ALL")
        overdue = warehouse.rows(OVERDUE, before=now() - timedelta(days=project.settings.labels.due_days))
        latest = warehouse.value("SELECT max(week) FROM traffic")
    findings = [row["message"] for row in problems]
    findings += [
        f"The sheet {row['sheet']} of the week of {row['week']} is overdue. If its owner is away: "
        f"`judge-pipeline {reassign_words(row['annotator'], project.settings.annotators)}`."
        for row in overdue
    ]
    # A schedule that no longer fires leaves no problem behind, as no run writes one.
    expected = last_complete_week(project.settings.timezone) - timedelta(days=7)
    if latest and latest < expected and stale_data.name not in {row["stage"] for row in problems}:
        findings.append(f"Nothing is published for the week of {expected} or later.")
    return findings
