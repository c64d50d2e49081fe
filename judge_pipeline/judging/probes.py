"""Ask an LLM judge again: on this week's traces for its stability, and on frozen anchors for its drift."""

from datetime import date

from judge_pipeline.judging.evaluator import Panel
from judge_pipeline.judging.outcomes import CALL_FAILED, Task
from judge_pipeline.progress import track
from judge_pipeline.project import Project
from judge_pipeline.schema.probes import PROBE_VERDICTS
from judge_pipeline.warehouse.store import Row, Store

LLM_JUDGES = """
SELECT criterion, judge_version, rubric_version FROM versions_in_force
SEMI JOIN (FROM judge_versions WHERE len(models) > 0) USING (criterion, judge_version)
WHERE week = $week AND list_contains($criteria, criterion)
"""
STABILITY = f"""
SELECT criterion, judge_version, trace_id, round
FROM ({LLM_JUDGES}) JOIN (
    FROM judged_sample JOIN trace_sample USING (week, trace_id) WHERE week = $week AND NOT is_cut
    QUALIFY row_number() OVER (PARTITION BY criterion ORDER BY sample_order, md5(trace_id)) <= $size
) USING (criterion), range($repeats) AS rounds(round)
WHERE is_erased IS NOT true
"""
# Half Pass and half Fail by gold, as far as there are Fails. A version's set is frozen once.
FREEZE_ANCHORS = f"""
INSERT INTO judge_anchors BY NAME
SELECT criterion, judge_version, trace_id, label, coalesce(round(v.score)::INT::VARCHAR, verdict) AS verdict
FROM ({LLM_JUDGES}) ANTI JOIN judge_anchors USING (criterion, judge_version)
JOIN gold_labels g USING (criterion, rubric_version)
JOIN verdicts v USING (trace_id, criterion, judge_version)
WHERE g.week < $week AND label NOT IN ('unsure', 'disputed') AND split <> 'train' AND verdict <> 'unscored'
    AND "order" IS NULL AND trace_id NOT IN (SELECT trace_id FROM erased_traces)
QUALIFY row_number() OVER (PARTITION BY criterion, label IN ('pass', 'a') ORDER BY g.week DESC, md5(trace_id))
        <= ceil($size / 2)
    AND count(*) OVER (PARTITION BY criterion) >= $size / 2
"""
ANCHORS = f"""
SELECT criterion, judge_version, trace_id, $round AS round
FROM ({LLM_JUDGES}) JOIN judge_anchors USING (criterion, judge_version) ANTI JOIN erased_traces USING (trace_id)
"""


def probe_stability(store: Store, project: Project, panel: Panel, week: date) -> None:
    """Round 0 is the production verdict itself, so it costs nothing."""
    probes = project.settings.judging.probes
    wanted = store.rows(
        STABILITY, week=week, criteria=[*project.settings.criteria], repeats=probes.repeats, size=probes.items
    )
    _probe(store, panel, week, "stability", wanted)


def probe_anchors(store: Store, project: Project, panel: Panel, week: date) -> None:
    """Only the latest week: its calls are the ones that were made now, by the judge as it is now."""
    if week != store.value("SELECT max(week) FROM trace_sample") or not project.settings.judging.probes.anchors:
        return
    where = {"week": week, "criteria": [*project.settings.criteria]}
    store.execute(FREEZE_ANCHORS, **where, size=project.settings.judging.probes.anchors)
    # A round of the week's own makes each call a fresh one, once.
    _probe(store, panel, week, "anchors", store.rows(ANCHORS, **where, round=week.toordinal()))


def _probe(store: Store, panel: Panel, week: date, probe: str, wanted: list[Row]) -> None:
    key = "criterion", "judge_version", "trace_id", "round"
    done = set(
        store.column(
            f"SELECT ({', '.join(key)}) FROM probe_verdicts WHERE week = $week AND probe = $probe",
            week=week,
            probe=probe,
        )
    )
    wanted = sorted((row for row in wanted if tuple(row.values()) not in done), key=lambda row: tuple(row.values()))
    ids = [row["trace_id"] for row in wanted]
    traces = {
        row["trace_id"]: row
        for row in store.rows("FROM traces WHERE trace_id IN (SELECT unnest($ids::VARCHAR[]))", ids=ids)
    }
    tasks = [
        Task(traces[row["trace_id"]], row["criterion"], row["judge_version"], week, row["round"]) for row in wanted
    ]
    with track(f"Probing the judge's {probe}", len(tasks)) as advance:
        outcomes = panel.judge(tasks, advance)
    rows = [
        dict(zip(key, (task.criterion, task.judge_version, task.trace["trace_id"], task.round), strict=True))
        | {
            "week": week,
            "probe": probe,
            "verdict": outcome.verdict if outcome.score is None else str(int(outcome.score + 0.5)),
        }
        for task, outcome in outcomes
        if not (outcome.reason or "").startswith(CALL_FAILED)
    ]
    store.append(PROBE_VERDICTS, rows)
