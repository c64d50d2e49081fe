"""Give wanted verdicts to their judges, a chunk at a time, and store what comes back."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from judge_pipeline.criteria.sql import judges_pairs
from judge_pipeline.judging.evaluator import Evaluator
from judge_pipeline.judging.outcomes import RETRIED_CAUSES, Outcome, Task
from judge_pipeline.judging.recorded.applying import IS_JUDGED_IN_SQL, judge_recorded
from judge_pipeline.progress import track
from judge_pipeline.schema.judging import JUDGE_VERDICTS
from judge_pipeline.warehouse.store import Row, Store

CHUNK_SIZE = 2000


def run_judges(
    store: Store, evaluator: Evaluator, description: str, wanted: str, redo: bool = False, **parameters: Any
) -> None:
    """Fill in the verdicts that the query `wanted` lists, and with `redo` derive again those that exist.

    Its columns are trace_id, week (the trace's), criterion, judge_version, paying_week and priority.
    A query with the parameter `week` lists that week's whole sample. There, what an LLM left unscored is derived
    again, since its reply may have become readable. Doing so for labelled traces alone would set them apart.
    """
    store.execute(
        f"""
        CREATE OR REPLACE TEMP TABLE judging_work AS
        SELECT w.*, {IS_JUDGED_IN_SQL} AND t.is_cut IS NOT true AS in_sql,
            -- A check is free and never stops early, so it goes in the stored order, which reads each text once.
            row_number() OVER (
                ORDER BY v.verdict IS NOT NULL, IF(j.kind = 'check', t.place, NULL) NULLS LAST,
                    priority, trace_id, criterion, judge_version
            ) AS position
        FROM ({wanted}) w
        JOIN registered_judges j USING (criterion, judge_version)
        JOIN (SELECT trace_id, is_pair, is_cut, is_erased, rowid AS place FROM traces) t USING (trace_id)
        LEFT JOIN (FROM judge_verdicts WHERE "order" IS NULL) v USING (trace_id, week, criterion, judge_version)
        WHERE t.is_pair = {judges_pairs("j.criterion_kind")} AND (
            $redo OR v.verdict IS NULL OR v.cause IN {RETRIED_CAUSES}
            OR (v.verdict = 'unscored' AND (j.kind = 'ensemble' OR (j.kind = 'model' AND $is_whole_week)))
        ) AND (t.is_erased IS NOT true OR v.verdict IS NULL OR j.kind = 'recorded')
        ORDER BY position
        """,
        redo=redo,
        is_whole_week="week" in parameters,
        **parameters,
    )
    if store.value("SELECT count(*) FROM judging_work WHERE in_sql"):
        judge_recorded(store, "FROM judging_work")
    store.execute("DELETE FROM judging_work WHERE in_sql")
    total = store.value("SELECT count(*) FROM judging_work")
    with track(description, total) as advance:
        for tasks in _chunks(store):
            _store_verdicts(store, evaluator.judge(tasks, advance))
    store.execute("DROP TABLE judging_work")


def _chunks(store: Store) -> Iterator[list[Task]]:
    after = 0
    chunk = "FROM judging_work WHERE position > $after ORDER BY position LIMIT $size"
    while work := store.rows(chunk, after=after, size=CHUNK_SIZE):
        # By their places, DuckDB skips the text of the other traces.
        query = (
            f"FROM traces WHERE rowid IN (SELECT traces.rowid FROM traces SEMI JOIN ({chunk}) USING (week, trace_id))"
        )
        traces = {trace["trace_id"]: trace for trace in store.rows(query, after=after, size=CHUNK_SIZE)}
        yield [
            Task(traces[row["trace_id"]], row["criterion"], row["judge_version"], row["paying_week"]) for row in work
        ]
        after = work[-1]["position"]


def _store_verdicts(store: Store, outcomes: Sequence[tuple[Task, Outcome]]) -> None:
    rows = []
    for task, combined in outcomes:
        rows.append(_verdict_row(task, None, combined))
        rows += [_verdict_row(task, order, outcome) for order, outcome in combined.by_order]
    with store.transaction():
        store.execute("CREATE OR REPLACE TEMP TABLE new_verdicts AS FROM judge_verdicts LIMIT 0")
        store.append(replace(JUDGE_VERDICTS, name="new_verdicts"), rows)
        same = " AND ".join(f"v.{name} = n.{name}" for name in ("week", "trace_id", "criterion", "judge_version"))
        store.execute(f"DELETE FROM judge_verdicts v USING new_verdicts n WHERE {same}")
        store.execute("INSERT INTO judge_verdicts FROM new_verdicts")
        store.execute("DROP TABLE new_verdicts")


def _verdict_row(task: Task, order: str | None, outcome: Outcome) -> Row:
    row = outcome._asdict()
    del row["by_order"]
    row.update(
        trace_id=task.trace["trace_id"],
        week=task.trace["week"],
        criterion=task.criterion,
        judge_version=task.judge_version,
        order=order,
    )
    return row
