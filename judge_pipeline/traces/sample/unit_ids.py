"""Give stored traces the `unit_id` that their files have gained since, as through a new mapping."""

from judge_pipeline.ingest.trace_columns import unit_key
from judge_pipeline.project import Project
from judge_pipeline.schema.shared import MODELS
from judge_pipeline.traces.files.rereading import read_again
from judge_pipeline.traces.sample.batches import STORED_KEY
from judge_pipeline.warehouse.store import Store
from judge_pipeline.warehouse.traffic_groups import alike

READ_AGAIN = f"""
FROM indexed_traces ANTI JOIN placed_files USING (file_id)
SEMI JOIN (SELECT {STORED_KEY} AS trace_key, model, model_a, model_b FROM traces) AS stored
    ON {alike("stored", "indexed_traces", ("trace_key", *MODELS))}
"""


def follow_unit_ids(store: Store, project: Project) -> None:
    store.execute("CREATE OR REPLACE TEMP TABLE units (trace_id VARCHAR, unit_key UBIGINT)")
    read_again(store, project, READ_AGAIN, "units", lambda table: (f"trace_id, {unit_key(table)} AS unit_key", {}))
    store.execute("""
        UPDATE traces SET unit_key = found.unit_key
        FROM (SELECT trace_id, min(unit_key) AS unit_key FROM units WHERE unit_key NOTNULL GROUP BY ALL) AS found
        WHERE traces.trace_id = found.trace_id AND traces.unit_key IS DISTINCT FROM found.unit_key;
        DROP TABLE units
    """)
