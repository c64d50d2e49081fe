"""Offer the sources of traces to the stages that read verdicts and labels from their other columns."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from judge_pipeline.ingest.imports import TraceTable, TraceTables
from judge_pipeline.ingest.table import InputTable
from judge_pipeline.project import Project
from judge_pipeline.traces.files.open_source import open_source
from judge_pipeline.traces.files.sources import SourceFile, list_sources
from judge_pipeline.warehouse.memory import unlimited_memory
from judge_pipeline.warehouse.store import Store


def trace_tables(project: Project) -> TraceTables:
    def listed() -> list[TraceTable]:
        return [
            TraceTable(
                name, (each.version, each.options.model_dump()), partial(_open, project=project, source_file=each)
            )
            for name, each in list_sources(project).items()
        ]

    return listed


@contextmanager
def _open(store: Store, project: Project, source_file: SourceFile) -> Iterator[InputTable]:
    with unlimited_memory(store.connection), open_source(store, project, source_file) as table:
        yield table
