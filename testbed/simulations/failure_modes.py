"""How often the failure modes' intervals hold their true shares, through the pipeline's own draw and analysis."""

import tempfile
from collections.abc import Iterator
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl

from judge_pipeline.analysis.calibration import Calibrations
from judge_pipeline.analysis.observations import build_observations
from judge_pipeline.analysis.people.label_errors import build_label_errors
from judge_pipeline.analysis.rates.failure_modes import build_failure_mode_rates
from judge_pipeline.analysis.rates.pass_rates import build_pass_rates
from judge_pipeline.hashing import seed_of
from judge_pipeline.warehouse.store import Store, open_store
from testbed.projects import WEEKS, criterion, make_project, write_csv
from testbed.simulations.reading import Figure, export
from testbed.simulations.reading_worlds import Simulated, slipping
from testbed.simulations.stages import draw_and_deal, take_in_labels

# Each mode's part of the Fails that the judge catches, and of those that it passes. The empty name is no mode.
MODES = ("common", "rare", "hidden", "")
CAUGHT, MISSED = (0.7, 0.05, 0.05, 0.2), (0.15, 0.05, 0.6, 0.2)
# The chances that a person passes a Fail, and fails a Pass.
PEOPLE = {"right": (0, 0), "slipping": (0.1, 0.02)}
GAPS = """
SELECT abs(sum(m.theta) + any_value(p.theta) - 1) FROM failure_mode_rates m JOIN pass_rates p USING (week, criterion)
WHERE level = 'all' GROUP BY week
"""


def play(people: str, seed: int, n_weeks: int = 6) -> tuple[list[Figure], float]:
    """Return the weekly figures, whose kind is the mode, and how far the modes ever are from adding up to 1 − θ̂."""
    rng = np.random.default_rng(seed_of("failure modes", people, seed))
    reader = slipping(*PEOPLE[people])
    criteria = {"correct": criterion() | {"failure_modes": list(filter(None, MODES))}}
    weeks = WEEKS[:n_weeks]
    truths: dict[str, dict] = {}
    with tempfile.TemporaryDirectory() as folder:
        project = make_project(Path(folder), criteria=criteria, annotators=["ana", "ben", "cho"], seed=seed)
        with open_store(project) as store:
            for week, traces in zip(weeks, Simulated()(weeks, rng), strict=True):
                export(project, week, traces)
                truths |= {row["trace_id"]: row | {"week": week} for row in _with_modes(traces, rng).to_dicts()}
                draw_and_deal(store, project, week)
                labels = []
                for item in store.rows("FROM items WHERE week = $week ORDER BY item_id", week=week):
                    trace = truths[item["trace_id"]]
                    label = "Pass" if reader(trace, item["annotator"], rng) else "Fail"
                    labels.append({"item_id": item["item_id"], "correct": label, "correct_mode": trace["mode"]})
                write_csv(project.labels / f"{week}.csv", labels)
                take_in_labels(store, project)
            build_label_errors(store, project.settings)
            calibrations = Calibrations(store, project.settings)
            for stage in (build_observations, build_pass_rates, build_failure_mode_rates):
                stage(calibrations)
            return list(_figures(store, list(truths.values()))), max(store.column(GAPS))


def _with_modes(traces: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    """A Pass gets a mode too, which is what a person picks who fails it by mistake."""
    caught, missed = (rng.choice(MODES, len(traces), p=parts) for parts in (CAUGHT, MISSED))
    return traces.select("trace_id", "truth", mode=pl.Series(np.where(traces["verdict"] == "fail", caught, missed)))


def _figures(store: Store, traces: list[dict]) -> Iterator[Figure]:
    def true_share(mode: str, first: date, last: date) -> float:
        own = [each for each in traces if first <= each["week"] <= last]
        return sum(not each["truth"] and each["mode"] == mode for each in own) / len(own)

    for row in store.rows("FROM failure_mode_rates WHERE theta IS NOT NULL ORDER BY week, mode"):
        mode, week = row["mode"] or "", row["week"]
        yield Figure(mode or "no mode", row["theta"], row["ci_low"], row["ci_high"], true_share(mode, week, week))
        if row["n_weeks"] == 4:
            bounds = row["four_week_low"], row["four_week_high"]
            yield Figure("four weeks", row["four_week"], *bounds, true_share(mode, row["first_week"], week))
        if row["trend"]:
            # No mode's chance ever changes.
            yield Figure("change", row["change"], row["change_low"], row["change_high"], 0)
