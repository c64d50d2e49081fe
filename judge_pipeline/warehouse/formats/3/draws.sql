-- Earlier draws recorded none of these. Their shared sets had no known chances, and so stay out of θ̂.
ALTER TABLE audit_sample ADD COLUMN chance DOUBLE;
ALTER TABLE audit_sample ADD COLUMN traffic DOUBLE;
ALTER TABLE audit_sample ADD COLUMN bucket VARCHAR;
ALTER TABLE audit_sample ADD COLUMN pool VARCHAR;
ALTER TABLE audit_sample ADD COLUMN risk DOUBLE;
ALTER TABLE shared_set ADD COLUMN chance DOUBLE;
ALTER TABLE shared_set ADD COLUMN drawn_at TIMESTAMP;

CREATE TABLE second_looks (week DATE, trace_id VARCHAR, look BIGINT, why VARCHAR, chance DOUBLE, annotator VARCHAR);
CREATE TABLE risk_models (
    week DATE, batch BIGINT, criterion VARCHAR, n_labels BIGINT, features VARCHAR, error DOUBLE,
    error_by_verdict DOUBLE, gain DOUBLE, is_used BOOLEAN, reason VARCHAR, digest VARCHAR
);
