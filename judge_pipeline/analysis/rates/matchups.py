"""A week's pairs, by the two models that meet in them."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from judge_pipeline.analysis.calibration import CalibratedWeek
from judge_pipeline.analysis.graded import GradedGroup, graded
from judge_pipeline.analysis.groups import TrafficGroup


class Models(NamedTuple):
    a: str
    b: str


@dataclass
class Matchup:
    """Two models' groups of pairs. In the `turned` ones, the model that is first by name gave answer B."""

    straight: list[GradedGroup] = field(default_factory=list)
    turned: list[GradedGroup] = field(default_factory=list)

    @property
    def groups(self) -> list[GradedGroup]:
        """All of them, with the first model as A."""
        return [*self.straight, *(group.turned() for group in self.turned)]


def models_of(week: CalibratedWeek, group: TrafficGroup) -> Models | None:
    """Return a group's two models after `aliases`, if the traces name both."""
    pair = group.key.pair
    if pair is None or pair.model_a is None or pair.model_b is None:
        return None
    return Models(week.evidence.model_name(pair.model_a), week.evidence.model_name(pair.model_b))


def matchups_of(week: CalibratedWeek) -> dict[Models, Matchup]:
    """Return the matchup of each two models, which are in the order of their names."""
    matchups: dict[Models, Matchup] = defaultdict(Matchup)
    for group in graded(week.groups):
        models = models_of(week, group)
        if models is None or models.a == models.b:
            continue
        if models.a < models.b:
            matchups[models].straight.append(group)
        else:
            matchups[Models(models.b, models.a)].turned.append(group)
    return dict(matchups)
