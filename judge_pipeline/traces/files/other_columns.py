"""Offer the sources of traces to the stages that read verdicts and labels from their other columns."""

from functools import partial

from judge_pipeline.ingest.imports import TraceTable, TraceTables
from judge_pipeline.project import Project
from judge_pipeline.traces.files.open_source import open_source
from judge_pipeline.traces.files.sources import list_sources


def trace_tables(project: Project) -> TraceTables:
    def listed() -> list[TraceTable]:
        return [
            TraceTable(
                name, (each.version, each.options.model_dump()), partial(open_source, project=project, source_file=each)
            )
            for name, each in list_sources(project).items()
        ]

    return listed
