"""How traffic is grouped, in SQL. A single answer has `model` and `arm`. A pair has neither, but two models."""

from collections.abc import Sequence

from judge_pipeline.schema.shared import GROUP_KEY

GROUP_COLUMNS = ", ".join(GROUP_KEY)
# Such a group is made of sampled answers, whose traffic is counted already.
OF_MADE_PAIRS = "(is_pair AND paired)"
IS_NO_SHADOW = "arm IS DISTINCT FROM 'shadow'"
# Two models count as one where a budget is shared out or people are told of them, under the name that they see.
MODEL_OR_PAIR = "coalesce(model, coalesce(model_a, 'A') || ' vs ' || coalesce(model_b, 'B'))"


def pair_name(model_a: str | None, model_b: str | None) -> str:
    """Return what `MODEL_OR_PAIR` gives for a pair."""
    return f"{model_a or 'A'} vs {model_b or 'B'}"


def alike(left: str, right: str, columns: Sequence[str]) -> str:
    """Return a condition that two tables' rows agree. `USING` would lose the rows that have a NULL in a column."""
    return " AND ".join(f"{left}.{name} IS NOT DISTINCT FROM {right}.{name}" for name in columns)


def as_users_see(rows: str) -> str:
    """Return a query for traces or groups in which a pair has something to show under `model` and `arm`."""
    return f"SELECT * REPLACE ({MODEL_OR_PAIR} AS model, IF(is_pair, 'pair', arm) AS arm) FROM ({rows})"
