"""What a free check adds as a stratum, on evouna."""

import numpy as np
import polars as pl

from judge_pipeline.config.checks import BuiltinCheck
from judge_pipeline.hashing import seed_of
from judge_pipeline.judging.checks.builtin import faults
from judge_pipeline.stats.corrected_mean import corrected_mean
from testbed.simulations.audit_design import audited_groups, candidate
from testbed.simulations.public_data import evouna
from testbed.simulations.worlds import Score, score

CHECK = BuiltinCheck(reference="contained", reference_separator="/")


def one_model(traces: pl.DataFrame, with_check: bool, trials: int) -> Score:
    """Each trial resamples the model's answers with replacement as a week, and labels 100 of them."""
    rng = np.random.default_rng(seed_of(traces["model"][0], with_check))
    truth, passed = traces["truth"].to_numpy(), traces["passed"].to_numpy()
    matched = np.array([not any(faults(CHECK, row)) for row in traces.iter_rows(named=True)])

    def trial():
        week = rng.integers(len(traces), size=len(traces))
        signals = zip(passed[week].tolist(), (with_check & (passed != matched))[week].tolist(), strict=True)
        candidates = [
            candidate(index, [] if ok else ["correct"], is_doubted=doubted)
            for index, (ok, doubted) in enumerate(signals)
        ]
        verdicts = np.where(passed[week], "pass", "fail").tolist()
        return corrected_mean(audited_groups(candidates, verdicts, truth[week], 100, rng)).estimate(), truth.mean()

    return score(trial, trials)


def scores(with_check: bool, trials: int) -> list[Score]:
    return [one_model(traces, with_check, trials) for traces in evouna().partition_by("model")]
