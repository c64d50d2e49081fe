-- A pair was a trace with the arm 'pair' and the model 'A vs B', and had its second answer and its models in `extra`.

-- The two models behind each name. Stored pairs know them, even where a model has ' vs ' in its own name.
CREATE TEMP TABLE pair_names AS
WITH stored AS (
    SELECT model, coalesce(extra ->> 'model_a', model_a) AS model_a, coalesce(extra ->> 'model_b', model_b) AS model_b
    FROM traces LEFT JOIN erased_traces USING (trace_id) WHERE arm = 'pair'
),
named AS (
    SELECT model, nullif(split_part(model, ' vs ', 1), 'A') AS model_a,
        nullif(substr(model, strpos(model, ' vs ') + 4), 'B') AS model_b
    FROM (
        SELECT model, arm FROM traces
        UNION SELECT model, arm FROM traffic_batches
        UNION SELECT model, arm FROM latencies
        UNION SELECT model, arm FROM late_traces
    )
    WHERE arm = 'pair'
)
SELECT model, 'pair' AS arm, model_a, model_b
FROM (SELECT *, 1 AS choice FROM stored UNION ALL SELECT *, 2 FROM named)
WHERE model = coalesce(model_a, 'A') || ' vs ' || coalesce(model_b, 'B')
QUALIFY row_number() OVER (PARTITION BY model ORDER BY choice, model_a, model_b) = 1;

CREATE TEMP TABLE made_pairs AS
SELECT a.trace_id || ' | ' || b.trace_id AS trace_id, 'pair' AS arm, a.trace_id AS trace_id_a, b.trace_id AS trace_id_b
FROM traces a JOIN traces b USING (request_id) WHERE a.arm IN ('routed', 'random') AND b.arm = 'shadow';

CREATE OR REPLACE TABLE traces AS
SELECT old.* REPLACE (
        IF(arm = 'pair', NULL, model) AS model,
        nullif(arm, 'pair') AS arm,
        IF(arm = 'pair', json_merge_patch(extra, '{"output_b": null, "model_a": null, "model_b": null}'), extra) AS extra
    ),
    arm = 'pair' AS is_pair, model_a, model_b, IF(arm = 'pair', extra ->> 'output_b', NULL) AS output_b,
    trace_id_a, trace_id_b
FROM traces old LEFT JOIN pair_names USING (model, arm) LEFT JOIN made_pairs USING (trace_id, arm) ORDER BY week;

CREATE OR REPLACE TABLE traffic_batches AS
SELECT old.* REPLACE (IF(arm = 'pair', NULL, model) AS model, nullif(arm, 'pair') AS arm),
    arm = 'pair' AS is_pair, model_a, model_b
FROM traffic_batches old LEFT JOIN pair_names USING (model, arm) ORDER BY old.rowid;

CREATE OR REPLACE TABLE latencies AS
SELECT old.* REPLACE (IF(arm = 'pair', NULL, model) AS model, nullif(arm, 'pair') AS arm),
    arm = 'pair' AS is_pair, model_a, model_b
FROM latencies old LEFT JOIN pair_names USING (model, arm) ORDER BY old.rowid;

CREATE OR REPLACE TABLE late_traces AS
SELECT old.* REPLACE (IF(arm = 'pair', NULL, model) AS model, nullif(arm, 'pair') AS arm),
    arm = 'pair' AS is_pair, model_a, model_b
FROM late_traces old LEFT JOIN pair_names USING (model, arm) ORDER BY old.rowid;

-- Erasure leaves a pair's models where they are.
CREATE OR REPLACE TABLE erased_traces AS SELECT * EXCLUDE (model_a, model_b) FROM erased_traces;

DROP TABLE pair_names;
DROP TABLE made_pairs;
