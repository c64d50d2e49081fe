"""Every wording that a criterion has had."""

from judge_pipeline.config.rubrics import Rubric
from judge_pipeline.warehouse.store import Store


def stored_rubrics(store: Store) -> dict[tuple[str, str], Rubric]:
    """By criterion and rubric version."""
    rows = store.rows("FROM rubric_versions")
    return {(row["criterion"], row["rubric_version"]): Rubric.model_validate_json(row["rubric"]) for row in rows}
