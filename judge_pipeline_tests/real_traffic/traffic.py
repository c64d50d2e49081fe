"""Traffic with a known pass rate, whose answers say whether they are right."""

import random
from datetime import datetime, time, timedelta

import polars as pl

from testbed.projects import WEEK, fill_sheets, honest, issue_sheets, query, write_csv

OLD = ("--max-age", 9999)
FEW_READS = {"per_model": 50, "shared_set": 0, "anchors": 0}


def answers(name, n, rate, week=WEEK, days=range(7), tpr=0.95, tnr=0.8, **columns):
    """Just that share of them is right. A column is a value, or a function of the answer's number."""
    rng = random.Random(f"{name} {week}")
    right = set(rng.sample(range(n), round(rate * n)))
    return [
        {
            "trace_id": f"{name}-{week}-{i}",
            "timestamp": datetime.combine(week, time(12)) + timedelta(days=days[i % len(days)]),
            "model": "large",
            "input": f"Question {name}-{week}-{i}",
            "output": "a right answer" if i in right else "a wrong answer",
            "verdict": "pass" if rng.random() < (tpr if i in right else 1 - tnr) else "fail",
        }
        | {column: value(i) if callable(value) else value for column, value in columns.items()}
        for i in range(n)
    ]


def export(project, name, rows):
    """Write the traces, and the recorded judge's verdicts on them."""
    frame = pl.DataFrame(rows, infer_schema_length=None)
    frame.drop("verdict").write_parquet(project.traces / f"{name}.parquet")
    verdicts = frame.select("trace_id", "verdict", criterion=pl.lit("correct"), judge=pl.lit("tool"))
    verdicts.write_parquet(project.verdicts / f"{name}.parquet")
    return rows


def audit(project, week, rows, answer=honest):
    """Export a week, issue its sheets and return them."""
    export(project, str(week), rows)
    issue_sheets(project, week)
    fill_sheets(project, week, answer)
    return rows


def write_test_set(project, name, rows):
    about = {"criterion": "correct", "annotator": "ana", "drawn": "by_label"}
    write_csv(
        project.labels / f"{name}.csv", [about | {"trace_id": row["trace_id"], "label": honest(row)} for row in rows]
    )


def truth(rows):
    return sum("right" in row["output"] for row in rows) / len(rows)


def holds(row, value):
    return row["ci_low"] <= value <= row["ci_high"]


def width(row):
    return row["ci_high"] - row["ci_low"]


def comparison(project):
    return query(project, "FROM policy_comparisons ORDER BY week DESC")[0]
