"""Coverage under the pipeline's own draw, with several criteria and policies."""

from collections import Counter, defaultdict

import numpy as np

from judge_pipeline.analysis.groups import Counts, GroupKey, TrafficGroup
from judge_pipeline.hashing import seed_of
from judge_pipeline.labeling.draw.candidates import Candidate
from judge_pipeline.labeling.draw.strata import Design, draw_within, stratify
from judge_pipeline.stats.audit_design import LabelBudget
from judge_pipeline.stats.corrected_mean import TrafficPart, corrected_mean
from testbed.projects import WEEK
from testbed.simulations.worlds import Score, World, score

N_TRACES = 600


def candidate(index, failed, policy="default", is_doubted=False) -> Candidate:
    """One trace of one model, whose id is its index."""
    bucket = "borderline" if is_doubted else "likely_failure" if failed else "easy"
    return Candidate(index, "model", failed, bucket, policy=policy)


def audited_counts(candidates, verdicts, truth, n_labels, rng) -> dict[object, list[Counts]]:
    """Draw an audit as the pipeline does, and label it from the truth."""
    design = Design(LabelBudget(n_labels))
    strata = stratify(candidates, design)
    drawn = draw_within(strata, design, rng)
    counts = defaultdict(lambda: defaultdict(Counter))
    for place, members in strata.items():
        for index in (each.trace_id for each in members):
            row = counts[place.policy][place.stratum, verdicts[index]]
            row["n_sampled"] += 1
            if drawn[index].in_audit:
                row.update(n_labels=1, label_sum=float(truth[index]), gold_sum=float(truth[index]))
    return {
        group: [Counts(*key, n_requests=row["n_sampled"], **row) for key, row in rows.items()]
        for group, rows in counts.items()
    }


def group_of(counts: list[Counts]) -> TrafficGroup:
    """One model's traffic, all of which was sampled."""
    n_traces = sum(row.n_sampled for row in counts)
    return TrafficGroup(WEEK, GroupKey("m", "default", "routed", False), "m", n_traces, counts)


def audited_groups(*audit) -> list[TrafficPart]:
    return [group_of(counts).part() for counts in audited_counts(*audit).values()]


def coverage(world: World, n_criteria: int, n_policies: int, trials: int) -> Score:
    rng = np.random.default_rng(seed_of(world, n_criteria, n_policies))

    def trial():
        truth = rng.random(N_TRACES) < world.theta
        passed = np.column_stack([world.judge(truth, rng), rng.random((N_TRACES, n_criteria - 1)) < 0.88]).tolist()
        candidates = [
            candidate(index, [name for name, ok in enumerate(row) if not ok], str(index % n_policies))
            for index, row in enumerate(passed)
        ]
        verdicts = ["pass" if row[0] else "fail" for row in passed]
        return corrected_mean(audited_groups(candidates, verdicts, truth, world.n_labels, rng)).estimate(), world.theta

    return score(trial, trials)
