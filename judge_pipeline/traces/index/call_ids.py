"""Some providers give one id to many calls. Such a model's calls go by the id that the gateway gave them."""

from judge_pipeline.ingest.trace_columns import key_of
from judge_pipeline.traces.boundaries import WEEK_OF_DAY
from judge_pipeline.warehouse.store import Store

NEW_REUSERS = """
INSERT INTO id_reusers
SELECT unnest(list(DISTINCT model)) AS model FROM trace_index WHERE call_key IS NOT NULL
GROUP BY provider_key HAVING min(call_key) <> max(call_key)
EXCEPT FROM id_reusers
"""
# The one call that was counted or stored under a provider's id keeps it, so that it does not come back as new.
# That is the earliest. Format 1, which recorded no `paired`, chose among each file's last call with that id.
KEEPERS = f"""
SELECT call_key
FROM (
    SELECT *, {WEEK_OF_DAY} AS week, called_at = max(called_at) OVER (PARTITION BY file_id, provider_key) AS is_last
    FROM trace_index WHERE model IN (FROM id_reusers)
) AS calls
LEFT JOIN (SELECT {key_of("trace_id")} AS provider_key, timestamp FROM traces) USING (provider_key)
LEFT JOIN (SELECT week, trace_key AS provider_key, paired IS NULL AS by_format_1 FROM seen_traces)
    USING (week, provider_key)
WHERE call_key NOT IN (SELECT trace_key FROM seen_traces) AND coalesce(timestamp = called_at, by_format_1 IS NOT NULL)
QUALIFY 1 = row_number() OVER (
    PARTITION BY week, provider_key ORDER BY by_format_1 AND NOT is_last, called_at, call_key
)
"""
REKEY = f"""
UPDATE trace_index SET trace_key = IF(call_key IN ({KEEPERS}), provider_key, call_key)
WHERE call_key IS NOT NULL AND model IN (FROM id_reusers)
"""


def separate_reused_ids(store: Store) -> None:
    """Find such models, and key their calls in the index by the gateway's ids."""
    store.execute(NEW_REUSERS)
    if store.value("SELECT count(*) FROM id_reusers"):
        store.execute(REKEY)
