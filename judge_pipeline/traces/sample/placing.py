"""Work out what new and changed trace files mean for the weeks that are drawn already."""

from judge_pipeline.errors import InputError
from judge_pipeline.project import Project
from judge_pipeline.schema.traces import LATE_TRACES, PLACED_FILES
from judge_pipeline.traces.sample.batches import assign_batches
from judge_pipeline.traces.sample.holds import release_settled_holds
from judge_pipeline.traces.sample.late import note_late_traces
from judge_pipeline.traces.sample.redating import follow_corrected_dates
from judge_pipeline.traces.sample.unit_ids import follow_unit_ids
from judge_pipeline.warehouse.problems import Problem, report_problems
from judge_pipeline.warehouse.store import Store
from judge_pipeline.warehouse.writers import Writer

WRITER = Writer(
    writes=(LATE_TRACES, PLACED_FILES),
    reads=("indexed_traces", "trace_files", "trace_parts", "erased_traces", "trace_file_days", "id_reusers"),
    # A trace whose date was corrected leaves its week, and all that hangs on it follows.
    amends=(
        "traces",
        "trace_sizes",
        "trace_sample",
        "traffic_batches",
        "latencies",
        "seen_traces",
        "released_traces",
        "held_weeks",
        "drawn_days",
        "judge_verdicts",
        "audit_sample",
        "shared_set",
    ),
)

INDEXED_FILES = """
SELECT file_id, (SELECT count(*) FROM id_reusers) AS n_id_reusers FROM trace_files WHERE file_id IS NOT NULL
"""


def place_traces(store: Store, project: Project) -> None:
    """Count late traces, and move those whose dates were corrected."""
    problems = []
    if has_unplaced_files(store):
        try:
            _place(store, project)
        except InputError as error:
            problems.append(Problem(f"New traces could not be checked against the drawn weeks. {error}", "bad_input"))
    report_problems(store, "late traces", problems)
    release_settled_holds(store)


def has_unplaced_files(store: Store) -> bool:
    """Return whether a file was indexed or removed since the traces were last placed."""
    indexed = store.column("SELECT file_id FROM trace_files WHERE file_id IS NOT NULL")
    placed = store.column("SELECT file_id FROM placed_files")
    return set(indexed) != set(placed)


def _place(store: Store, project: Project) -> None:
    with store.transaction():
        # A model that is found to reuse ids has its calls keyed anew in every file.
        store.execute("DELETE FROM placed_files WHERE n_id_reusers <> (SELECT count(*) FROM id_reusers)")
        if follow_corrected_dates(store, project):
            store.execute("DELETE FROM placed_files")
        note_late_traces(store, project)
        follow_unit_ids(store, project)
        assign_batches(store)
        store.rebuild(PLACED_FILES, INDEXED_FILES)
