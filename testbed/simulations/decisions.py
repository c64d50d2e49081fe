"""Weekly looks at an experiment, and how well `plan` foresees a width."""

from itertools import product

import numpy as np

from judge_pipeline.analysis.groups import TrafficGroup
from judge_pipeline.analysis.rates.plan import Planner
from judge_pipeline.config.settings import Settings
from judge_pipeline.hashing import seed_of
from judge_pipeline.stats.audit_design import LabelBudget
from judge_pipeline.stats.audited import audited
from judge_pipeline.stats.corrected_mean import TrafficPart, corrected_mean
from judge_pipeline.stats.looks import accumulate, decide
from judge_pipeline.stats.planning import least_enough
from testbed.projects import criterion
from testbed.simulations.audit_design import audited_counts, candidate, group_of
from testbed.simulations.worlds import JUDGES, World

MARGIN, WEEKS = 0.03, 12
EXPERIMENTS = [World(theta, *JUDGES[judge], 50) for theta, judge in product((0.8, 0.9, 0.97), (1, 3))]


def false_non_inferior(world: World, trials: int) -> tuple[float, float]:
    """With Δ at −margin and a judge that flatters the candidate: any look saying so, and the last covering."""
    rng, worse = np.random.default_rng(seed_of(world)), world._replace(theta=world.theta - MARGIN, tnr=world.tnr - 0.2)
    wrong, covered = 0, 0
    for _ in range(trials):
        weeks = [(worse.cells(rng), world.cells(rng)) for _ in range(WEEKS)]
        looks = [
            accumulate([(audited(new, 1 / n) - audited(old, 1 / n)) * (1 / n) for new, old in weeks[:n]])
            for n in range(1, WEEKS + 1)
        ]
        wrong += any(decide(look, MARGIN) == "non_inferior" for look in looks)
        covered += looks[-1].holds(-MARGIN)
    return wrong / trials, covered / trials


def audited_week(world: World, n_labels: int, rng: np.random.Generator) -> TrafficGroup:
    truth = rng.random(2000) < world.theta
    passed = world.judge(truth, rng).tolist()
    candidates = [candidate(index, [] if ok else ["c"]) for index, ok in enumerate(passed)]
    (rows,) = audited_counts(candidates, ["pass" if ok else "fail" for ok in passed], truth, n_labels, rng).values()
    return group_of(rows)


def reached_over_planned(world: World, target: float, trials: int) -> np.ndarray:
    """Plan from four weeks of 50 labels, then label a new week as planned."""
    rng, ratios = np.random.default_rng(seed_of(world, target)), []
    for _ in range(trials):
        history = [audited_week(world, 50, rng) for _ in range(4)]
        planner = Planner(history[:1], history, {}, Settings(criteria={"c": criterion()}))
        n = least_enough(lambda n, planner=planner: planner.width(planner.groups, LabelBudget(n)) <= target, 20, 2000)
        week = audited_week(world, n, rng)
        ratios.append(corrected_mean([TrafficPart(1, week.cells)]).estimate().width / target)
    return np.array(ratios)
