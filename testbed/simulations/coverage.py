"""How often 95% intervals hold the true rate."""

from itertools import product

import numpy as np

from judge_pipeline.hashing import seed_of
from judge_pipeline.stats import corrected_rate
from judge_pipeline.stats.accuracy import Audit, accuracy
from judge_pipeline.stats.carried import Allowance, refusal
from judge_pipeline.stats.cells import class_sizes
from judge_pipeline.stats.corrected_mean import TrafficPart, corrected_mean
from judge_pipeline.stats.looks import confidence_at_look
from testbed.simulations.worlds import JUDGES, RATES, Score, World, score

MODEL_GRID = [(World(theta, *judge, 50), n) for theta, judge, n in product(RATES, JUDGES, (2, 5, 12))]


def generator(*key: object) -> np.random.Generator:
    return np.random.default_rng(seed_of(*key))


def single(world: World, drawn: str, trials: int) -> Score:
    rng = generator(world, drawn)
    return score(
        lambda: (corrected_rate(*world.arrays(drawn, rng), drawn=drawn, seed=rng.integers(2**32)), world.theta), trials
    )


def fleet(world: World, n_models: int, rng: np.random.Generator) -> tuple[list[TrafficPart], float]:
    """Models whose traffic is uneven and whose failure rates lie within half of the world's."""
    traffic = rng.lognormal(0, 0.7, n_models)
    thetas = 1 - (1 - world.theta) * rng.uniform(0.5, 1.5, n_models)
    groups = [
        TrafficPart(size, world._replace(theta=theta).cells(rng)) for size, theta in zip(traffic, thetas, strict=True)
    ]
    return groups, float(np.average(thetas, weights=traffic))


def rolled_up(world: World, n_models: int, trials: int) -> Score:
    rng = generator(world, n_models, "rollup")

    def trial():
        groups, truth = fleet(world, n_models, rng)
        return corrected_mean(groups).estimate(), truth

    return score(trial, trials)


def difference(world: World, n_models: int, trials: int) -> Score:
    """One week's policy difference, as published at a first look. The judge flatters the worse candidate."""
    rng = generator(world, n_models, "difference")
    flattered = world._replace(theta=world.theta - 0.03, tnr=world.tnr - 0.2)
    level = confidence_at_look([1.0])

    def trial():
        (baseline, before), (candidate, after) = fleet(world, n_models, rng), fleet(flattered, n_models, rng)
        return (corrected_mean(candidate) - corrected_mean(baseline)).estimate(level, (-1, 1)), after - before

    return score(trial, trials)


def carried(world: World, n_models: int, trials: int, tpr_fall: float = 0, tnr_fall: float = 0) -> Score:
    """A week without labels, after four audited ones and a shift of the judge."""
    rng = generator(world, n_models, tpr_fall, tnr_fall)
    shifted = world._replace(tpr=world.tpr - tpr_fall, tnr=world.tnr - tnr_fall)

    def group():
        cells, history = shifted.cells(rng), Audit([(1, world.cells(rng)) for _ in range(4)])
        sizes = class_sizes(cells)
        return TrafficPart(
            1, cells, False, None if refusal(sizes["pass"], sizes["fail"], history, Allowance(), rng) else history
        )

    def trial():
        groups = [group() for _ in range(n_models)]
        estimate = corrected_mean(groups, rng=rng).estimate()
        return estimate if any(group.calibration for group in groups) else estimate.undefined("refused"), world.theta

    return score(trial, trials)


def error_rate(world: World, which: int, trials: int) -> Score:
    rng = generator(world, which)
    return score(lambda: (accuracy(Audit([(1, world.cells(rng))]), rng)[which], (world.tpr, world.tnr)[which]), trials)
