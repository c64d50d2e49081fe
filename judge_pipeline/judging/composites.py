"""Composite criteria: combine their parts' verdicts and gold labels, trace by trace.

The result is calibrated like any other criterion. Multiplying the parts' corrected rates would assume that their
failures are independent, and they rarely are.
"""

import json
from collections.abc import Mapping, Sequence

from judge_pipeline.config.settings import Settings
from judge_pipeline.hashing import digest
from judge_pipeline.schema.judging import JUDGE_VERSIONS, WEEK_VERSIONS
from judge_pipeline.warehouse.store import Row, Store, now

PARTS = """
SELECT criterion AS composite, judge_version AS composite_judge, rubric_version AS composite_rubric,
    json_array_length(spec) AS n_parts,
    unnest(from_json(spec, '[{"criterion": "VARCHAR", "rubric_version": "VARCHAR", "judge_version": "VARCHAR"}]'),
        recursive := true)
FROM (SELECT criterion, judge_version, rubric_version, spec FROM judge_versions WHERE kind = 'composite') AS stored
"""
PART_COLUMNS = "parts(composite, composite_judge, composite_rubric, n_parts, criterion, rubric_version, judge_version)"

# A trace counts only once every part is in. A lone Fail would settle it, but only for Fails, which would bias the rate.
VERDICTS = f"""
WITH {PART_COLUMNS} AS ({PARTS})
SELECT trace_id, week, composite AS criterion, composite_judge AS judge_version,
    CASE WHEN bool_or(v.verdict = 'fail') THEN 'fail' WHEN bool_and(v.verdict = 'pass') THEN 'pass' ELSE 'unscored' END
        AS verdict,
    CASE WHEN NOT bool_or(v.verdict = 'fail') THEN min(v.reason) END AS reason
FROM parts JOIN verdicts v USING (criterion, judge_version)
GROUP BY trace_id, week, composite, composite_judge, n_parts HAVING count(*) = n_parts
"""
GOLD = f"""
WITH {PART_COLUMNS} AS ({PARTS})
SELECT trace_id, week, composite AS criterion, composite_rubric AS rubric_version, 'parts' AS decided_by,
    CASE WHEN bool_or(g.label = 'fail') THEN 'fail' WHEN bool_and(g.label = 'pass') THEN 'pass' ELSE 'unsure' END
        AS label,
    CASE WHEN min(g.drawn) = max(g.drawn) AND min(g.drawn) <> 'by_label' THEN min(g.drawn) ELSE 'hand_picked' END
        AS drawn,
    IF(bool_or(g.label = 'fail'), 0, IF(bool_and(g.label = 'pass'), 1, NULL)) AS score, min(split) AS split,
    to_json(map_from_entries(list((g.criterion, g.labels) ORDER BY g.criterion))) AS labels,
    string_agg(DISTINCT note, ' | ' ORDER BY note) AS note
FROM (SELECT DISTINCT * EXCLUDE (composite_judge, judge_version) FROM parts)
JOIN gold_labels g USING (criterion, rubric_version)
GROUP BY trace_id, week, composite, composite_rubric, n_parts HAVING count(*) = n_parts
"""


def combine_criteria(store: Store, settings: Settings) -> None:
    in_force = {(row.pop("week"), row["criterion"]): row for row in store.rows("FROM versions_in_force ORDER BY ALL")}
    with store.transaction():
        for name, composite in settings.composites.items():
            for week in dict.fromkeys(week for week, _ in in_force):
                parts = [in_force.get((week, part)) for part in sorted(set(composite.all_of))]
                if all(parts) and (row := _register(store, name, list(filter(None, parts)))) != in_force.get(
                    (week, name)
                ):
                    stamp = {"sequence": store.next_sequence(WEEK_VERSIONS), "week": week, "taken_at": now()}
                    store.append(WEEK_VERSIONS, [row | stamp])
        if store.value("SELECT count(*) FROM judge_versions WHERE kind = 'composite'"):
            store.execute(f"""
                DELETE FROM verdicts
                WHERE judge_version IN (SELECT judge_version FROM judge_versions WHERE kind = 'composite');
                INSERT INTO verdicts BY NAME {VERDICTS};
                DELETE FROM gold_labels WHERE decided_by = 'parts';
                INSERT INTO gold_labels BY NAME {GOLD}
            """)


def _register(store: Store, name: str, parts: Sequence[Mapping[str, str]]) -> Row:
    """A composite's versions follow from those of its parts."""
    rubric_version = digest([(part["criterion"], part["rubric_version"]) for part in parts])
    key = {"criterion": name, "judge_version": digest(parts)}
    if not store.value(
        "SELECT 1 FROM judge_versions WHERE criterion = $criterion AND judge_version = $judge_version", **key
    ):
        about = {
            "kind": "composite",
            "criterion_kind": "pass_fail",
            "name": " and ".join(part["criterion"] for part in parts),
            "spec": json.dumps(parts),
        }
        store.append(JUDGE_VERSIONS, [key | about | {"rubric_version": rubric_version, "first_seen": now()}])
    return key | {"rubric_version": rubric_version}
