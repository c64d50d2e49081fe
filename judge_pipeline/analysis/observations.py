"""Join samples, verdicts and gold labels once, into the observations that every figure is computed from."""

from collections.abc import Sequence
from datetime import date

from judge_pipeline.analysis.calibration import Calibrations
from judge_pipeline.analysis.exact import exact_versions, take_verdicts_as_labels
from judge_pipeline.analysis.judges.test_items import TEST_ITEMS_QUERY
from judge_pipeline.analysis.refresh import in_weeks, mark_as_built, own_digests, stale_weeks
from judge_pipeline.analysis.shared_questions import COVARIANCES
from judge_pipeline.analysis.weights import weigh_labels
from judge_pipeline.config.settings import Settings
from judge_pipeline.criteria.sql import judges_score
from judge_pipeline.schema.challengers import SEEN_ITEMS, TEST_ITEMS
from judge_pipeline.schema.labeling import CUT
from judge_pipeline.schema.observations import EXACT_COVARIANCES, LOGGED_GROUP_KEY, OBSERVATIONS, OTHER_OBSERVATIONS
from judge_pipeline.schema.results import CALIBRATION_CELLS
from judge_pipeline.schema.slices import SLICE_CELLS
from judge_pipeline.warehouse.rubrics import stored_rubrics
from judge_pipeline.warehouse.slice_values import ERASED, NO_VALUE, keys_query
from judge_pipeline.warehouse.store import Row, Store
from judge_pipeline.warehouse.traffic_groups import alike
from judge_pipeline.warehouse.views import WAITING
from judge_pipeline.warehouse.writers import Writer

WRITER = Writer(
    writes=(
        OBSERVATIONS,
        CALIBRATION_CELLS,
        OTHER_OBSERVATIONS,
        TEST_ITEMS,
        SLICE_CELLS,
        EXACT_COVARIANCES,
        SEEN_ITEMS,
    ),
    # The view `judged_sample` is made of these, and would be far slower to hash.
    reads=(
        "verdicts",
        "gold_labels",
        "label_values",
        "audit_sample",
        "shared_set",
        "traces",
        "trace_sample",
        "trace_measures",
        "erased_slices",
        "shown_items",
        "counted_traffic",
        "versions_in_force",
        "judge_versions",
        "rubric_versions",
    ),
)

LOGGED_GROUP = ", ".join(LOGGED_GROUP_KEY)
# A composite has no rubric of its own, and is pass/fail.
SCALES = """
SELECT criterion, rubric_version, coalesce(lowest, 0) AS lowest, coalesce(reach, 1) AS reach,
    coalesce(n_steps, 1) AS n_steps, coalesce(has_pass_at, false) AS has_pass_at
FROM (SELECT DISTINCT criterion, rubric_version FROM judge_versions)
LEFT JOIN (SELECT unnest($scales, max_depth := 2)) USING (criterion, rubric_version)
"""
LOGGED_NAMES = """
SELECT DISTINCT name FROM (SELECT unnest([model, model_a, model_b]) AS name FROM traces WHERE {in_weeks})
WHERE name IS NOT NULL
"""
# The sample under the week's own judge version, and each labelled trace under every version that has judged it.
NEW_OBSERVATIONS = f"""
CREATE OR REPLACE TEMP TABLE new_observations AS
WITH scales AS ({SCALES}),
names AS (SELECT unnest($names::STRUCT(logged VARCHAR, model VARCHAR, tier VARCHAR)[], max_depth := 2)),
sampled AS (
    SELECT week, criterion, rubric_version, judge_version, trace_id, verdict, score, is_fair, true AS is_sampled
    FROM (FROM judged_sample WHERE {{in_weeks}}) JOIN versions_in_force USING (week, criterion)
),
-- A label that went into the making of a judge would flatter it, so for that version there is none.
unseen_labels AS (
    SELECT labels.week, criterion, judge_version, trace_id, labels.label, labels.score, labels.drawn,
        rubric_version AS wording, corrected.value AS corrected_value, corrected.shift AS corrected_shift
    FROM (FROM gold_labels WHERE {{in_weeks}}) labels
    LEFT JOIN label_values corrected USING (trace_id, criterion, rubric_version)
    JOIN judge_versions USING (criterion, rubric_version)
    ANTI JOIN (FROM seen_items WHERE {{in_weeks}}) USING (criterion, judge_version, trace_id)
),
labelled AS (
    SELECT labels.week, criterion, wording AS rubric_version, judge_version, trace_id, verdict, v.score,
        false AS is_fair, false AS is_sampled
    FROM unseen_labels labels JOIN verdicts v USING (trace_id, criterion, judge_version)
    WHERE "order" IS NULL
),
judged AS (FROM sampled UNION ALL BY NAME FROM labelled ANTI JOIN sampled USING (trace_id, criterion, judge_version))
SELECT j.* EXCLUDE (score), t.policy, t.arm, t.category, t.request_id, t.unit_key, t.cost_usd, t.latency_ms,
    m.propensity, m.length, m.length_b, g.label, g.drawn,
    coalesce(t.is_cut, false) AS is_cut,
    coalesce(t.batch, {WAITING}) AS batch,
    coalesce(s.paired, false) AS paired,
    t.model AS logged_model, t.model_a AS logged_model_a, t.model_b AS logged_model_b,
    t.is_pair, own.model, own.tier, name_a.model AS model_a, name_b.model AS model_b,
    IF(t.is_cut, '{CUT}', coalesce(a.stratum, 'all')) AS stratum,
    coalesce(a.in_audit AND NOT t.is_cut, false) AS in_audit,
    a.pool,
    -- People tune judges on the shared set, so it counts only for one that is older than its draw.
    coalesce(shared.drawn_at >= judge.first_seen AND NOT t.is_cut, false) AS is_counted_as_shared,
    -- Only labels that were drawn in a recorded way count. Hand-picked ones would bias the rate.
    CASE
        WHEN t.is_cut THEN NULL
        WHEN g.drawn = 'audit' OR g.drawn = 'shared' AND is_counted_as_shared THEN coalesce(a.stratum, 'all')
        WHEN g.drawn IN ('random', 'by_label') THEN g.drawn
    END AS counted_in,
    corrected_shift AS gold_shift,
    dense_rank() OVER (PARTITION BY j.week, j.criterion, j.judge_version, t.request_id ORDER BY m.answer_key)
        AS answer_number,
    {judges_score("j.verdict", "j.score")} AS judge_score,
    g.score AS gold_score,
    IF(has_pass_at, CASE j.verdict WHEN 'pass' THEN 1 WHEN 'fail' THEN 0 END, (judge_score - lowest) / reach) AS judged,
    coalesce(
        corrected_value,
        IF(has_pass_at, CASE g.label WHEN 'pass' THEN 1 WHEN 'fail' THEN 0 END, (gold_score - lowest) / reach)
    ) AS gold
FROM judged j
JOIN scales USING (criterion, rubric_version)
JOIN (FROM traces WHERE {{in_weeks}}) t USING (trace_id)
JOIN (FROM trace_measures WHERE {{in_weeks}}) m USING (trace_id)
LEFT JOIN (SELECT criterion, judge_version, first_seen FROM judge_versions) judge USING (criterion, judge_version)
LEFT JOIN unseen_labels g USING (trace_id, criterion, judge_version)
LEFT JOIN shared_set shared USING (trace_id)
LEFT JOIN trace_sample s USING (trace_id)
LEFT JOIN audit_sample a USING (trace_id)
LEFT JOIN names own ON own.logged = t.model
LEFT JOIN names name_a ON name_a.logged = t.model_a
LEFT JOIN names name_b ON name_b.logged = t.model_b
"""
# A trace counts in the sample under its stratum, and its label under the way that it was drawn.
CELLS = f"""
WITH scaled AS (
    SELECT *, (judge_score - lowest) / reach AS answer
    FROM {{observations}} JOIN ({SCALES}) USING (criterion, rubric_version)
),
answers AS (
    SELECT *, count(*) OVER (PARTITION BY week, criterion, batch, {LOGGED_GROUP}, request_id) AS n_answers
    FROM scaled WHERE is_sampled
),
-- A group's answers all weigh the same, as in its traffic. Together they count as their effective number of requests.
sampled AS (
    SELECT *, 1 / avg(n_answers) FILTER (is_fair) OVER own_group AS worth
    FROM answers WINDOW own_group AS (PARTITION BY week, criterion, batch, {LOGGED_GROUP})
),
labelled AS (
    SELECT * EXCLUDE (is_fair, in_audit, is_counted_as_shared) REPLACE (counted_in AS stratum),
        true AS is_label, coalesce((gold_score - lowest) / reach, gold) AS outcome
    FROM scaled WHERE counted_in IS NOT NULL
)
SELECT week, criterion, judge_version, batch, policy, arm, paired, is_pair, category, stratum, verdict,
    max(pool) AS pool, logged_model AS model, logged_model_a AS model_a, logged_model_b AS model_b,
    round(answer * n_steps) / n_steps AS judged_as,
    round(coalesce(sum(answer) FILTER (is_fair), 0), 6) AS judge_sum,
    count(*) FILTER (is_fair) AS n_sampled,
    round(coalesce(sum(worth) FILTER (is_fair), 0), 6) AS n_requests,
    count(*) FILTER (in_audit OR is_counted_as_shared) AS n_issued,
    count(outcome) AS n_labels,
    coalesce(sum(CASE label WHEN 'pass' THEN 1 WHEN 'fail' THEN 0 ELSE 0.5 END)
        FILTER (outcome IS NOT NULL AND (label IN ('pass', 'fail') OR gold_shift IS NOT NULL)), 0) AS label_sum,
    round(coalesce(sum(gold) FILTER (is_label), 0), 9) AS gold_sum,
    round(coalesce(sum(gold * (1 - gold)) FILTER (is_label), 0), 9) AS gold_spread,
    round(coalesce(sum(gold_shift) FILTER (is_label), 0), 9) AS gold_shift,
    round(coalesce(sum(outcome), 0), 6) AS outcome_sum,
    round(coalesce(sum(outcome * (1 - outcome)), 0), 6) AS outcome_spread,
    count(*) FILTER (is_label AND outcome IS NULL) AS n_unsure
FROM (FROM sampled UNION ALL BY NAME FROM labelled)
WHERE verdict IS NOT NULL
GROUP BY ALL
"""
# A week in which no trace has a value has no such slice.
BY_SLICE = f"""(
SELECT o.* REPLACE (value_key AS category) FROM new_observations o JOIN slice_keys USING (week, trace_id)
WHERE week IN (SELECT week FROM slice_keys WHERE value_key NOT IN ('{NO_VALUE}', '{ERASED}'))
)"""
# Each label takes the weight of the row of `calibration_cells` that counted it.
WEIGHTED = f"""
SELECT o.* EXCLUDE (is_counted_as_shared) REPLACE (o.gold + coalesce(w.nudge, 0) AS gold), w.weight, w.score_weight
FROM new_observations o
SEMI JOIN versions_in_force USING (week, criterion, judge_version)
JOIN ({SCALES}) USING (criterion, rubric_version)
LEFT JOIN label_weights w
    ON {alike("w", "o", ("week", "criterion", "batch", *LOGGED_GROUP_KEY, "category", "verdict"))}
    AND w.stratum = IF(o.gold IS NULL, NULL, o.counted_in)
    AND w.judged_as IS NOT DISTINCT FROM round((judge_score - lowest) / reach * n_steps) / n_steps
ORDER BY o.week, o.criterion, o.trace_id
"""
NOT_IN_FORCE = """
SELECT * EXCLUDE (is_counted_as_shared)
FROM new_observations ANTI JOIN versions_in_force USING (week, criterion, judge_version)
"""


def build_observations(calibrations: Calibrations) -> None:
    """A week's observations rest on no other week, so only the weeks whose own inputs changed are built."""
    store, settings = calibrations.store, calibrations.settings
    exact = exact_versions(store)
    digests = own_digests(store, settings, WRITER, exact)
    weeks = stale_weeks(store, OBSERVATIONS, digests)
    if not weeks:
        return
    scales = _scales(store, settings)
    with store.transaction():
        for table in (each for each in WRITER.writes if not each.view):
            store.execute(f"DELETE FROM {table.name} WHERE {in_weeks(weeks)}")
            mark_as_built(store, table, digests)
        names = _names(store, settings, weeks)
        store.execute(NEW_OBSERVATIONS.format(in_weeks=in_weeks(weeks)), scales=scales, names=names)
        # Judges are measured on people's labels alone, so these are taken before any verdict stands as a label.
        store.execute(f"INSERT INTO test_items BY NAME {TEST_ITEMS_QUERY}")
        if exact:
            take_verdicts_as_labels(store)
            store.execute(f"INSERT INTO exact_covariances BY NAME {COVARIANCES}")
        cells = CELLS.format(observations="new_observations")
        store.execute(f"INSERT INTO calibration_cells BY NAME {cells}", scales=scales)
        for name in dict.fromkeys(["category", *settings.slices]):
            _count_by_slice(store, name, weeks, scales)
        weights = weigh_labels(calibrations, weeks)
        with store.view("label_weights", weights.labels):
            store.execute(f"INSERT INTO observations BY NAME {WEIGHTED}", scales=scales)
        store.append(OBSERVATIONS, weights.stand_ins)
        store.execute(f"INSERT INTO other_observations BY NAME {NOT_IN_FORCE}")
        store.execute("DROP TABLE new_observations")


def _count_by_slice(store: Store, name: str, weeks: Sequence[date], scales: Sequence[Row]) -> None:
    store.execute(f"CREATE OR REPLACE TEMP TABLE slice_keys AS {keys_query(name, in_weeks(weeks))}")
    if store.value(f"SELECT count(*) FROM {BY_SLICE}"):
        cells = CELLS.format(observations=BY_SLICE)
        store.execute(
            f"INSERT INTO slice_cells BY NAME SELECT *, $name AS slice FROM ({cells})", name=name, scales=scales
        )
    store.execute("DROP TABLE slice_keys")


def _scales(store: Store, settings: Settings) -> list[Row]:
    scales = []
    for (criterion, version), rubric in stored_rubrics(store).items():
        lowest, highest = rubric.scale
        scales.append(
            {
                "criterion": criterion,
                "rubric_version": version,
                "lowest": lowest,
                "reach": highest - lowest,
                "n_steps": len(rubric.labels) - 1,
                "has_pass_at": settings.pass_score(criterion, rubric) is not None,
            }
        )
    return scales


def _names(store: Store, settings: Settings, weeks: Sequence[date]) -> list[Row]:
    """Give each model that was logged its name after `aliases`, and its tier."""
    names = []
    for logged in store.column(LOGGED_NAMES.format(in_weeks=in_weeks(weeks))):
        model = settings.model_name(logged)
        names.append({"logged": logged, "model": model, "tier": settings.tier_of(model)})
    return names
