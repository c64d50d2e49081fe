"""Store the traces that people labelled elsewhere, sampled or not."""

from judge_pipeline.errors import InputError
from judge_pipeline.hashing import digest
from judge_pipeline.ingest.trace_columns import key_of
from judge_pipeline.project import Project
from judge_pipeline.schema.problems import REJECTED_ROWS
from judge_pipeline.schema.traces import MISSING_TRACES
from judge_pipeline.traces.files.storing import store_traces
from judge_pipeline.traces.sample.batches import assign_batches
from judge_pipeline.traces.sample.duplicates import find_spare_copies
from judge_pipeline.warehouse.problems import Problem, report_problems
from judge_pipeline.warehouse.store import Store
from judge_pipeline.warehouse.writers import Writer

WRITER = Writer(
    writes=(MISSING_TRACES,),
    reads=(
        "label_events",
        "traces",
        "traffic_batches",
        "seen_traces",
        "indexed_traces",
        "trace_files",
        "trace_parts",
        "erased_traces",
    ),
    amends=("traces", "trace_sizes"),
)

STAGE = "labelled traces"
UNSTORED = "SELECT DISTINCT trace_id FROM label_events ANTI JOIN traces USING (trace_id)"
UNMATCHED_ROWS = f"""
SELECT DISTINCT '{STAGE}' AS stage, file, row, 'no trace file holds the trace_id ' || trace_id AS cause
FROM label_events ANTI JOIN traces USING (trace_id)
"""
IDS_SHOWN = 3


def fetch_labelled_traces(store: Store, project: Project) -> None:
    try:
        problems = _fetch(store, project)
    except InputError as error:
        report_problems(store, STAGE, [Problem(f"Labelled traces could not be fetched. {error}", "bad_input")])
    else:
        report_problems(store, STAGE, [*problems, *_missing(store)])
        store.replace(REJECTED_ROWS, store.rows(UNMATCHED_ROWS), "stage = $stage", stage=STAGE)


def _fetch(store: Store, project: Project) -> list[Problem]:
    if store.value(f"{UNSTORED} LIMIT 1") is None:
        return []
    searched = digest(store.column("SELECT file_id FROM trace_files ORDER BY ALL"))
    sought = f"{UNSTORED} EXCEPT SELECT trace_id FROM missing_traces WHERE searched = $searched"
    if not store.value(f"SELECT count(*) FROM ({sought})", searched=searched):
        return []
    with store.transaction():
        store.execute(
            f"""CREATE TEMP TABLE found AS
            FROM indexed_traces WHERE trace_key IN (SELECT {key_of("trace_id")} FROM ({sought}))""",
            searched=searched,
        )
        conflicts = find_spare_copies(store, project, "FROM found")
        store_traces(store, project, "FROM found ANTI JOIN spare_copies USING (file_id, row)")
        assign_batches(store)
        store.rebuild(MISSING_TRACES, f"SELECT trace_id, $searched AS searched FROM ({UNSTORED})", searched=searched)
        store.execute("DROP TABLE found; DROP TABLE spare_copies")
    return conflicts


def _missing(store: Store) -> list[Problem]:
    files = store.rows(
        f"""SELECT file, min(row) AS row, count(DISTINCT trace_id) AS n_ids, min(DISTINCT trace_id, {IDS_SHOWN}) AS ids
        FROM label_events ANTI JOIN traces USING (trace_id) GROUP BY file ORDER BY file"""
    )
    problems = []
    for each in files:
        ids = ", ".join(map(repr, each["ids"]))
        if each["n_ids"] > IDS_SHOWN:
            ids += f" and {each['n_ids'] - IDS_SHOWN:,} more"
        message = (
            f"{each['file']}, row {each['row']}: no trace file holds {ids}. "
            "Their labels are kept but not used. Add the traces to traces/, or correct the ids."
        )
        problems.append(Problem(message))
    return problems
