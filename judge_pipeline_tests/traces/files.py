"""Trace files for tests, and what the store says about them."""

import json
import os
from datetime import timedelta

import yaml

from judge_pipeline.ingest.trace_columns import trace_rows
from judge_pipeline.traces.files.open_source import open_source
from judge_pipeline.traces.files.sources import list_sources
from testbed.projects import ROOT, WEEK


def trace(number, **columns):
    day = WEEK + timedelta(days=number % 7)
    usual = {"trace_id": f"t{number}", "timestamp": f"{day}T12:00:00Z", "model": "m", "input": "q", "output": "a"}
    return usual | columns


def traces(numbers, **columns):
    return [trace(number, **columns) for number in numbers]


def write_jsonl(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def problems(store, severity="warning"):
    return store.column("SELECT message FROM problems WHERE severity = $severity ORDER BY ALL", severity=severity)


def table(store, query):
    return [tuple(row.values()) for row in store.rows(query)]


def spoil_unnoticed(path):
    """Ruin a file but keep its size and time, so that only reading it again would show."""
    before = path.stat()
    path.write_bytes(b"?" * before.st_size)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def recipe(heading, language="yaml", page="sources"):
    """The first code block under a heading of a page in docs/."""
    section = (ROOT / f"docs/{page}.md").read_text().split(f"\n## {heading}\n")[1]
    block = section.split(f"```{language}\n")[1].split("```")[0]
    return yaml.safe_load(block) if language == "yaml" else block


def read(store, project, columns):
    """Those columns of every source's rows, in order."""
    rows = []
    for source_file in list_sources(project).values():
        with open_source(store, project, source_file) as opened:
            query = f"SELECT {columns} FROM ({trace_rows(store, opened)}) ORDER BY row"
            rows += [tuple(row.values()) for row in store.rows(query, **opened.parameters)]
    return rows
