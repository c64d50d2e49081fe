-- The facts keep only what judges said. Composites and the cut at pass_at are worked out by views of the old names.
CREATE TABLE composite_versions AS
SELECT week_versions.*, spec AS parts
FROM week_versions JOIN judge_versions USING (criterion, judge_version) WHERE kind = 'composite' ORDER BY sequence;

CREATE TABLE taken_versions AS FROM week_versions ANTI JOIN composite_versions USING (sequence) ORDER BY sequence;
CREATE TABLE registered_judges AS FROM judge_versions WHERE kind <> 'composite';

CREATE TABLE judge_verdicts AS
SELECT * REPLACE (IF(score IS NULL, verdict, 'scored') AS verdict),
    CASE
        WHEN reason ^@ 'call failed' THEN 'call_failed'
        WHEN reason ^@ 'check failed' THEN 'check_failed'
        WHEN reason ^@ 'cannot be checked' THEN 'cannot_check'
    END AS cause
FROM verdicts ANTI JOIN composite_versions USING (criterion, judge_version) ORDER BY week;

CREATE TABLE stability_verdicts AS SELECT * EXCLUDE (probe) FROM probe_verdicts WHERE probe = 'stability';
CREATE TABLE anchor_verdicts AS SELECT * EXCLUDE (probe) FROM probe_verdicts WHERE probe = 'anchors';

DROP TABLE week_versions;
DROP TABLE judge_versions;
DROP TABLE verdicts;
DROP TABLE probe_verdicts;
