"""A week's pairs, by the two models that meet in them."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from judge_pipeline.analysis.calibration import CalibratedWeek
from judge_pipeline.analysis.graded import GradedGroup, graded

MODELS_OF_GROUPS = """
SELECT DISTINCT logged_model, model_a, model_b FROM observations
WHERE week = $week AND criterion = $criterion AND model_a <> '' AND model_b <> '' ORDER BY ALL
"""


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


def models_of_groups(week: CalibratedWeek) -> dict[str, Models]:
    """Return the two models by a group's name. Late pairs that wait for a draw are not stored, and may be missing."""
    rows = week.evidence.store.rows(MODELS_OF_GROUPS, week=week.week, criterion=week.criterion)
    return {row["logged_model"]: Models(row["model_a"], row["model_b"]) for row in rows}


def matchups_of(week: CalibratedWeek) -> dict[Models, Matchup]:
    """Return the matchup of each two models, which are in the order of their names."""
    models_of = models_of_groups(week)
    matchups: dict[Models, Matchup] = defaultdict(Matchup)
    for group in graded(week.groups):
        models = models_of.get(group.key.model)
        if models is None or models.a == models.b:
            continue
        if models.a < models.b:
            matchups[models].straight.append(group)
        else:
            matchups[Models(models.b, models.a)].turned.append(group)
    return dict(matchups)
