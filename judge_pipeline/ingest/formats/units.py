"""Gather an export's spans into the units that are judged."""

from judge_pipeline.ingest.formats.converting import Conversion
from judge_pipeline.ingest.formats.span_rows import SCHEMA, TEXTS
from judge_pipeline.ingest.table import SourceColumn
from judge_pipeline.ingest.table_file import as_pattern
from judge_pipeline.ingest.timestamps import with_timestamp
from judge_pipeline.schema.table import literal
from judge_pipeline.warehouse.store import Store

# Tracers wrap one call in several spans. The innermost one that has the text stands for it.
STEPS = """
steps AS MATERIALIZED (
    FROM timed QUALIFY row_number() OVER (PARTITION BY trace, own_id ORDER BY has_content DESC, row) = 1
),
calls AS MATERIALIZED (
    FROM (FROM steps WHERE is_call AND trace IS NOT NULL) AS outer_call
    WHERE NOT EXISTS (FROM steps WHERE steps.trace = outer_call.trace AND steps.parent = outer_call.id
        AND steps.is_call AND (steps.has_content OR steps.failed))
    QUALIFY has_content OR failed OR NOT bool_or(has_content OR failed) OVER (PARTITION BY trace)
),
totals AS (
    SELECT trace, arg_min(start_text, started) AS first_start, min(started) AS first_started, max(ended) AS last_ended,
        min(row) FILTER (NOT is_call AND has_content) AS shown_row,
        arg_min(row, (is_call, started, row)) FILTER (has_question) AS question_row,
        arg_min(output_key, row) FILTER (NOT is_call AND has_content) AS shown_key,
        sum(cost::DECIMAL(38, 12)) FILTER (NOT is_call AND parent IS NOT NULL AND is_leaf) AS other_cost,
        list(fields::JSON ORDER BY row) FILTER (NOT is_call AND fields <> '{}' AND is_top) AS outer_fields
    FROM (
        SELECT *, id NOT IN (SELECT parent FROM steps WHERE parent IS NOT NULL) AS is_leaf,
            parent IS NULL OR parent NOT IN (SELECT id FROM steps WHERE id IS NOT NULL) AS is_top
        FROM steps WHERE trace IS NOT NULL
    ) GROUP BY trace
)"""
# How much of each call's text the user saw, by their words. An app may wrap, unwrap or touch up the model's answer.
# Splitting words is slow, so it is left out where a trace has one call, or shows a call's text as it is.
WORDS = r"list_distinct(regexp_extract_all(lower({}), '\p{{Han}}|[\p{{L}}\p{{N}}]+'))"
LEAST_OVERLAP = 0.6
LIKENESS = f"""
unsettled AS (
    SELECT trace FROM calls JOIN totals USING (trace) GROUP BY trace
    HAVING count(*) > 1 AND bool_or(output_key = shown_key) IS NOT true
),
likeness AS (
    SELECT row, max(n_shared / (len(own) + len(seen) - n_shared)) AS likeness FROM (
        SELECT row, {WORDS.format("output")} AS own, seen, len(list_intersect(own, seen)) AS n_shared
        FROM spans JOIN (
            SELECT trace, {WORDS.format("seen_answer")} AS seen FROM spans
            WHERE seen_answer <> '' AND trace IN (FROM unsettled)
        ) USING (trace)
        WHERE is_call
    ) WHERE n_shared > 0 AND n_shared >= {LEAST_OVERLAP} * least(len(own), len(seen)) GROUP BY row
)"""
# A call that goes on from a stored conversation lacks the question, which an earlier step has.
ASKED = r"""CASE
    WHEN shown.input IS NOT NULL THEN shown.input
    WHEN call.has_question OR opener.input IS NULL OR call.input IS NULL THEN call.input
    WHEN contains(opener.input, call.input) THEN opener.input
    ELSE concat(IF(regexp_matches(opener.input, '^(System|User): '), '', 'User: '), opener.input, E'\n\n', call.input)
END"""
MERGED_FIELDS = """list_reduce(list_append(coalesce(outer_fields, []), fields::JSON),
    lambda merged, each: json_merge_patch(merged, each))"""
UNITS = {
    "call": f"""SELECT row, id AS trace_id, start_text AS moment, started, ended, cost, {MERGED_FIELDS} AS fields,
        failed, NULL::BIGINT AS shown_row, question_row FROM calls JOIN totals USING (trace)""",
    # A part of a trace's cost is not its cost, so one unpriced call makes it unknown.
    "trace": f"""SELECT row, trace AS trace_id, coalesce(first_start, start_text) AS moment, first_started AS started,
        last_ended AS ended, CASE WHEN bool_and(cost IS NOT NULL OR failed) OVER whole
            THEN (sum(cost::DECIMAL(38, 12)) OVER whole + coalesce(other_cost, 0))::DOUBLE END AS cost,
        {MERGED_FIELDS} AS fields, failed AND shown_row IS NULL AS failed,
        CASE WHEN output_key IS DISTINCT FROM shown_key THEN shown_row END AS shown_row, question_row
        FROM calls JOIN totals USING (trace) LEFT JOIN likeness USING (row) WINDOW whole AS (PARTITION BY trace)
        QUALIFY row_number() OVER (PARTITION BY trace
            ORDER BY coalesce(output_key = shown_key, false) DESC,
                (trace, parent) IN (SELECT (trace, id) FROM steps WHERE is_guard) IS true, likeness DESC NULLS LAST,
                coalesce(calls.ended, calls.started) DESC, row DESC) = 1""",
}
ALONE = """SELECT row, id AS trace_id, start_text AS moment, started, ended, cost, fields::JSON AS fields, failed,
    NULL::BIGINT AS shown_row, NULL::BIGINT AS question_row
    FROM timed WHERE (trace IS NULL AND is_call) OR fault IS NOT NULL"""


def gather_units(store: Store, conversion: Conversion, unit: str, date_format: str | None) -> str:
    """Group the spans once, and return a query for the units. It joins the text in, so the grouping holds none."""
    spans = conversion.spans
    units = conversion.scratch / "units.parquet"
    store.execute(f"COPY ({_units(spans, unit, date_format)}) TO {literal(str(units))} (FORMAT parquet)")
    return f"""
        SELECT call.row, call.fault, NOT (call.has_content OR unit.failed OR shown.input IS NOT NULL) AS lacks_content,
            unit.trace_id AS unit_id, moment, call.model AS unit_model, call.trace AS span_trace,
            call.gateway_id, call.fault IS NOT NULL AS is_broken, {ASKED} AS asked,
            coalesce(shown.output, call.output) AS answered,
            unit.cost AS unit_cost, unit.failed AS unit_failed, unit.fields,
            CASE WHEN ended >= started THEN (epoch_us(ended) - epoch_us(started)) / 1000 END AS unit_latency
        FROM read_parquet({literal(as_pattern(units))}, hive_partitioning = false) AS unit
        JOIN ({spans}) AS call ON call.row = unit.row
        LEFT JOIN ({spans} WHERE NOT is_call AND has_content) AS shown ON shown.row = unit.shown_row
        LEFT JOIN (SELECT row, input {spans} WHERE has_question AND trace IS NOT NULL) AS opener
            ON opener.row = IF(call.has_question, NULL, unit.question_row)"""


def _units(spans: str, unit: str, date_format: str | None) -> str:
    light = ", ".join(name for name in SCHEMA if name not in TEXTS) + ", row, output_key"
    keyed = f"SELECT * EXCLUDE ({', '.join(TEXTS)}), hash(output) AS output_key FROM spans"
    with_start = with_timestamp(keyed, SourceColumn("start_text"), date_format)
    started = f"SELECT {light}, timestamp AS started FROM ({with_start})"
    return f"""
        WITH spans AS NOT MATERIALIZED ({spans}),
        timed AS MATERIALIZED (
            SELECT {light}, started, timestamp AS ended, coalesce(id, row::VARCHAR) AS own_id
            FROM ({with_timestamp(started, SourceColumn("end_text"), date_format)})
        ), {STEPS}, {LIKENESS}
        FROM (({UNITS[unit]}) UNION ALL ({ALONE}))"""
