"""Find out which weeks have traces, as a command must before it can choose the weeks to run."""

from judge_pipeline.project import Project
from judge_pipeline.traces.index.indexing import index_trace_files
from judge_pipeline.traces.sample.placing import place_traces
from judge_pipeline.traces.traffic.summary import summarize_traffic
from judge_pipeline.warehouse.store import Store


def survey_traces(store: Store, project: Project) -> None:
    """Bring the index and the counts of traffic up to date. Nothing is drawn."""
    index_trace_files(store, project)
    place_traces(store, project)
    summarize_traffic(store, project.settings)
