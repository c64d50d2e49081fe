"""Erase the text of the weeks that are older than `retention.text_weeks`."""

from datetime import date

from judge_pipeline.privacy.erasing import mark_as_erased
from judge_pipeline.privacy.progress import Progress
from judge_pipeline.project import Project
from judge_pipeline.traces.connections.copies import drop_copies
from judge_pipeline.traces.sample.batches import STORED_KEY
from judge_pipeline.warehouse.memory import lift_memory_limit
from judge_pipeline.warehouse.store import Store

# The anchors that each person had last, and the anchors and examples of the judges that are at work.
IN_USE = """
WITH judges AS (
    (SELECT criterion, judge_version FROM versions_in_force QUALIFY week = max(week) OVER (PARTITION BY criterion))
    UNION SELECT criterion, judge_version FROM side_judges
),
current AS (FROM judges WHERE list_contains($criteria, criterion)),
needed AS (
    (
        SELECT trace_id FROM items WHERE kind = 'anchor' AND list_contains($annotators, annotator)
        QUALIFY week = max(week) OVER (PARTITION BY annotator)
    )
    UNION SELECT trace_id FROM judge_anchors SEMI JOIN current USING (criterion, judge_version)
    UNION SELECT unnest(example_ids) FROM registered_judges SEMI JOIN current USING (criterion, judge_version)
)
FROM needed
-- Erasing an answer would erase the pairs that it is in.
UNION SELECT unnest([trace_id_a, trace_id_b]) FROM traces SEMI JOIN needed USING (trace_id) WHERE trace_id_a IS NOT NULL
"""
# Recorded verdicts come with reasoning for traces that were never sampled, too.
OLD_REASONING = f"""
reasoning IS NOT NULL AND trace_id NOT IN (SELECT trace_id FROM traces) AND {STORED_KEY} IN (
    SELECT trace_key FROM seen_traces WHERE week < $kept_from
    UNION ALL SELECT trace_key FROM trace_index WHERE day < $kept_from
)
"""


def expire_text(store: Store, project: Project) -> None:
    """Each run does this last. The copies that it pulled go whatever the settings are."""
    drop_copies(project)
    settings = project.settings
    if settings.retention.text_weeks is None:
        return
    kept_from = settings.first_week_with_text
    old = set(
        store.column("SELECT trace_id FROM traces WHERE week < $kept_from AND NOT is_erased", kept_from=kept_from)
    )
    if old and settings.retention.keep_in_use:
        old -= set(store.column(IN_USE, criteria=list(settings.criteria), annotators=settings.annotators))
    if old:
        mark_as_erased(store, settings, old)
    _forget_old_reasoning(store, project, kept_from)


def _forget_old_reasoning(store: Store, project: Project, kept_from: date) -> None:
    if store.value(f"SELECT count(*) FROM recorded_verdicts WHERE {OLD_REASONING}", kept_from=kept_from):
        Progress.read(project).model_copy(update={"n_erased": None}).write(project)
        lift_memory_limit(store.connection)
        store.execute(f"UPDATE recorded_verdicts SET reasoning = NULL WHERE {OLD_REASONING}", kept_from=kept_from)
