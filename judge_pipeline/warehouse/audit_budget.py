"""The budget of a week's audit, for those who reckon with it without drawing one."""

from judge_pipeline.config.settings import Settings
from judge_pipeline.stats.audit_design import LabelBudget
from judge_pipeline.warehouse.store import Store

LATEST_AUDIT = """
SELECT sum(n_issued) FROM calibration_cells SEMI JOIN versions_in_force USING (week, criterion, judge_version)
GROUP BY week, criterion HAVING sum(n_issued) > 0 ORDER BY week DESC, sum(n_issued) DESC LIMIT 1
"""


def usual_budget(store: Store, settings: Settings) -> LabelBudget:
    """A budget in rows leaves the audit what the other items do not take, so the latest week speaks for it."""
    labels = settings.labels
    if labels.per_annotator is not None:
        return LabelBudget(total=int(store.value(LATEST_AUDIT) or 0))
    return LabelBudget(labels.per_model or 0, labels.audit_total)
