"""Few-shot examples: taken from the train split only, and frozen into the judge version."""

from judge_pipeline.judging.specs import JudgeSpec
from judge_pipeline.warehouse.store import Row, Store

# Every call pays for the examples, so long traces make poor ones.
LONGEST_EXAMPLE = 4000
# The labels take turns, and within each, an item with a note comes first.
# These columns are part of a judge version's digest, so they never change. `prompts` reads answer B out of them.
TRAIN = f"""
SELECT trace_id, input, output, reference, context, arm,
    IF(is_pair, json_object('output_b', output_b), NULL) AS extra, score, note
FROM gold_labels JOIN traces USING (trace_id) ANTI JOIN erased_traces USING (trace_id)
WHERE criterion = $criterion AND rubric_version = $rubric_version AND split = 'train' AND score IS NOT NULL
    AND length(concat(input, output, reference, context, output_b)) <= {LONGEST_EXAMPLE}
ORDER BY row_number() OVER (PARTITION BY label ORDER BY note IS NULL, md5(trace_id)), label
LIMIT $wanted
"""
FROZEN = """
SELECT spec FROM registered_judges j
WHERE criterion = $criterion AND recipe = $recipe AND len(example_ids) > 0 AND NOT EXISTS (
    FROM gold_labels g WHERE g.criterion = j.criterion AND list_contains(j.example_ids, g.trace_id) AND split <> 'train'
) AND NOT EXISTS (FROM erased_traces WHERE list_contains(j.example_ids, trace_id))
ORDER BY first_seen LIMIT 1
"""


def examples_for(store: Store, criterion: str, spec: JudgeSpec, wanted: int) -> tuple[Row, ...]:
    """Those frozen before, while all are in the train split and not erased. There are none until there are enough."""
    frozen = store.value(FROZEN, criterion=criterion, recipe=spec.recipe)
    if frozen:
        return JudgeSpec.model_validate_json(frozen).all_examples
    train = store.rows(TRAIN, criterion=criterion, rubric_version=spec.rubric.version, wanted=wanted)
    if len(train) < wanted:
        return ()
    return tuple(row | {"label": spec.rubric.label_of(row["score"])} for row in train)
