-- Turns the facts of format 1 into those of format 2.

-- A week's traffic comes in batches. All that format 1 counted is the first.
CREATE TABLE traffic_batches AS SELECT *, 1::BIGINT AS batch, 0::BIGINT AS n_late FROM traffic;
CREATE OR REPLACE TABLE latencies AS SELECT *, 1::BIGINT AS batch FROM latencies;
CREATE OR REPLACE TABLE seen_traces AS SELECT *, 1::BIGINT AS batch, NULL::BOOLEAN AS paired FROM seen_traces;
CREATE OR REPLACE TABLE late_traces AS
SELECT *, NULL::VARCHAR AS model, NULL::VARCHAR AS policy, NULL::VARCHAR AS arm, NULL::DOUBLE AS cost_usd,
    NULL::DOUBLE AS latency_ms
FROM late_traces;

CREATE OR REPLACE TABLE traces AS
SELECT *,
    CASE WHEN trace_id IN (SELECT trace_id FROM trace_sample) THEN 1::BIGINT END AS batch,
    (md5_number(nullif(trim(extra ->> 'unit_id'), '')) >> 64)::UBIGINT AS unit_key,
    regexp_matches(
        concat(input, output, extra ->> 'output_b'),
        '\(litellm_truncated |\.\.\.truncated by litellm|<truncated due to size exceeding limit>'
    ) AS is_cut,
    false AS is_erased
FROM traces;

CREATE TABLE released_traces (trace_key UBIGINT, came_from VARCHAR);
CREATE TABLE id_reusers (model VARCHAR);
CREATE TABLE drawn_days (day DATE, model VARCHAR, n_served BIGINT);
CREATE TABLE confirmed_gaps (week DATE, gap VARCHAR, confirmed_at TIMESTAMP);
CREATE TABLE week_starts (week DATE, starts_at TIMESTAMP);

-- Two policies keep the roles in which they were first published.
CREATE TABLE chosen_comparisons AS
SELECT row_number() OVER (ORDER BY published_at, week, candidate) AS sequence, baseline, candidate
FROM (
    FROM policy_comparisons_history
    QUALIFY row_number() OVER (
        PARTITION BY least(baseline, candidate), greatest(baseline, candidate) ORDER BY published_at, week, baseline
    ) = 1
);

-- Format 1 merged Langfuse's raters, and did not note a sheet's order. So files with labels are read once more.
CREATE OR REPLACE TABLE label_files AS
SELECT *, IF(file IN (SELECT file FROM label_events), 1, 2)::BIGINT AS rules FROM label_files;

CREATE TABLE sheet_orders (item_id VARCHAR, row BIGINT);
CREATE TABLE reassigned_items (item_id VARCHAR, reassigned_at TIMESTAMP);
CREATE TABLE erased_traces (
    trace_id VARCHAR, erased_at TIMESTAMP, length BIGINT, length_b BIGINT, answer_key VARCHAR, propensity DOUBLE,
    model_a VARCHAR, model_b VARCHAR
);
CREATE TABLE frozen_picks (expression VARCHAR, trace_id VARCHAR, model VARCHAR);
