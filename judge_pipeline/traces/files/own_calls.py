"""Tell our own judge's calls from traffic, where the user's gateway has logged both."""

from collections.abc import Iterator

from judge_pipeline import signature
from judge_pipeline.config.judges import Judge
from judge_pipeline.config.settings import Settings
from judge_pipeline.ingest.table import InputTable
from judge_pipeline.ingest.trace_columns import has_row
from judge_pipeline.schema.table import literal
from judge_pipeline.warehouse.store import Store

IS_OUR_PROMPT = (
    f"(contains(input, {literal(signature.JUDGING)}) OR contains(input, {literal(signature.WRITING_STEPS)}))"
)


def is_own_call(store: Store, settings: Settings, table: InputTable) -> str:
    """SQL for whether one of the table's traces is a call of our judge."""
    # Reading every input would give up what makes Parquet fast, so there a judge's model must be among the models.
    if table.is_columnar and not has_row(store, table, judges_model_test(settings, table)):
        return "false"
    return IS_OUR_PROMPT


def judges_model_test(settings: Settings, table: InputTable) -> str | None:
    """Return SQL for whether a row of a columnar table names a judge's model, or None if no row can."""
    judges = [judge for each in settings.criteria.values() for judge in (each.judge, *each.challengers.values())]
    names = sorted({name for judge in judges for name in _model_names(judge)})
    tests = [f"contains({table.column('model').text}, {literal(name)})" for name in names]
    return " OR ".join(tests) if table.is_columnar and tests else None


def _model_names(judge: Judge) -> Iterator[str]:
    """Without the provider's prefix, which a gateway does not log."""
    if judge.model:
        yield judge.model.rpartition("/")[2]
    for member in judge.ensemble:
        yield from _model_names(member)
