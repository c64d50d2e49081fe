"""Simulated annotators, who fill in the blind sheets from the truth, with slips."""

import csv
import io
import random
from datetime import date
from typing import Any

import polars as pl

from judge_pipeline.config.rubrics import Rubric
from judge_pipeline.demo.phrases import PADDING
from judge_pipeline.files import write_whole
from judge_pipeline.project import Project

SLIPS = 0.005
TURNS_LENIENT = "simulated_b"
KNOWN_CRITERIA = {"correct": ["fact"], "no_promises": ["promise"]}
TASTES = {"simulated_b": ["filler"], "simulated_c": ["fact", "promise"]}


def return_sheets(project: Project, week: date, truth: pl.DataFrame, lenient: bool) -> int:
    """Return the week's open CSV sheets, and count them."""
    by_text = {(row["input"], row["output"]): row for row in truth.iter_rows(named=True)}
    returns = {sheet: project.labels / f"{week}-{sheet.name}" for sheet in (project.sheets / str(week)).glob("*.csv")}
    returns = {sheet: returned for sheet, returned in sorted(returns.items()) if not returned.exists()}
    for sheet, returned in returns.items():
        items, who = list(csv.DictReader(io.StringIO(sheet.read_text("utf-8-sig")))), sheet.stem.partition("-")[0]
        for item in items:
            faults, rng = _faults(by_text[item["input"], item["output"]]), random.Random(item["item_id"])
            if lenient and who == TURNS_LENIENT:
                faults.pop("promise", None)
            for name, rubric in project.settings.rubrics.items():
                if name in item:
                    minded = [faults[each] for each in _concerns(name, rubric, who) if each in faults]
                    item[name] = "Fail" if bool(minded) != (rng.random() < SLIPS) else "Pass"
                    item["note"] = " ".join(filter(None, [item["note"], *minded]))
        write_whole(returned, pl.DataFrame(items).write_csv().encode())
    return len(returns)


def _faults(trace: dict[str, Any]) -> dict[str, str]:
    """What could be held against a reply, by the word that a rule would use for it."""
    faults = {
        "fact": None if trace["correct"] else "The fact is wrong or missing.",
        "promise": None if trace["no_promises"] else "It promises something.",
        "filler": "It has filler." if any(sentence in trace["output"] for sentence in PADDING) else None,
    }
    return {concern: note for concern, note in faults.items() if note}


def _concerns(name: str, rubric: Rubric, who: str) -> list[str]:
    """On a criterion of the user's own, they mind what its rules name. With no such rule, each goes by taste."""
    ruled = [concern for concern in ("fact", "promise", "filler") if concern in " ".join(rubric.rules).lower()]
    return KNOWN_CRITERIA.get(name) or ruled or TASTES.get(who, ["fact"])
