"""Each estimator of the peer benchmark, called as its own docs describe, for a 95% interval."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.metadata import version
from typing import NamedTuple

import numpy as np

from judge_pipeline.stats import Estimate, corrected_rate
from judge_pipeline.stats.textbook import wilson
from testbed.simulations.worlds import by_verdict

ALPHA = 0.05
# Its default of 20,000 is too slow for thousands of weeks. It is timed at the default.
JUDGY_RESAMPLES = 1000


class Week(NamedTuple):
    """Traces in random order, so the first `n_labels` are a random draw."""

    truth: np.ndarray
    verdicts: np.ndarray
    n_labels: int

    @property
    def labels(self) -> np.ndarray:
        return self.truth[: self.n_labels]

    @property
    def labelled_verdicts(self) -> np.ndarray:
        return self.verdicts[: self.n_labels]


def between(low: float, high: float) -> Estimate:
    """Only the bounds are scored. They are clipped, so that no peer pays for width outside [0, 1]."""
    if not np.isfinite([low, high]).all():
        return Estimate.undefined("the bounds are not finite")
    return Estimate.holding((low + high) / 2, low, high)


def with_judgy(judgy, week: Week, **options: int) -> Estimate:
    _, low, high = judgy.estimate_success_rate(week.labels, week.labelled_verdicts, week.verdicts, **options)
    return between(low, high)


def with_ppi(ppi_py, week: Week) -> Estimate:
    labelled, unlabelled = np.split(week.verdicts.astype(float), [week.n_labels])
    low, high = ppi_py.ppi_mean_ci(week.labels.astype(float), labelled, unlabelled, alpha=ALPHA)
    return between(low.item(), high.item())


def with_truescore(truescore, week: Week) -> Estimate:
    estimate = truescore.ppi_estimate(week.verdicts, week.labels, np.arange(week.n_labels))
    return between(estimate.low, estimate.high)


def with_cje(cje, week: Week) -> Estimate:
    labels = np.where(np.arange(len(week.truth)) < week.n_labels, week.truth, np.nan)
    return between(*cje.calibrated_mean_ci(week.verdicts.astype(float), labels).ci)


def labels_alone(week: Week) -> Estimate:
    return wilson(week.labels.mean(), week.n_labels)


def ours(week: Week) -> Estimate:
    return corrected_rate(week.labels, week.labelled_verdicts, week.verdicts, drawn="random")


def ours_stratified(week: Week) -> Estimate:
    chosen = by_verdict(week.verdicts, week.n_labels)
    return corrected_rate(week.truth[chosen], week.verdicts[chosen], week.verdicts, drawn="by_verdict")


class Method(NamedTuple):
    name: str
    at_defaults: Callable[..., Estimate]
    is_slow: bool = False
    # Options that make the coverage runs affordable.
    shortcuts: dict[str, int] | None = None

    def interval(self, week: Week) -> Estimate:
        try:
            return self.at_defaults(week, **self.shortcuts or {})
        # Peers refuse by raising these. Any other error is a wrong call, and must not pass for a refusal.
        except (ValueError, RuntimeError) as error:
            return Estimate.undefined(str(error))


PEERS = {
    "judgy": Method("judgy", with_judgy, True, {"bootstrap_iterations": JUDGY_RESAMPLES}),
    "ppi_py": Method("ppi-python", with_ppi),
    "truescore": Method("truescore", with_truescore),
    "cje": Method("cje-eval", with_cje, True),
}
OURS = Method("judge-pipeline", ours)


def available_methods() -> list[Method]:
    methods = []
    for module_name, peer in PEERS.items():
        try:
            module = import_module(module_name)
        except ImportError as error:
            print(f"Skipped {peer.name}: {error}. Install the `bench` extra.")
            continue
        print(f"{peer.name} {version(peer.name)}")
        methods.append(peer._replace(at_defaults=partial(peer.at_defaults, module)))
    return [
        *methods,
        Method("Human labels alone (Wilson)", labels_alone),
        OURS,
        Method("judge-pipeline, own stratified draw (other labels)", ours_stratified),
    ]
