"""What a win rate would be, were the two answers equally long."""

import math
from typing import NamedTuple

import numpy as np

from judge_pipeline.analysis.calibration import CalibratedWeek
from judge_pipeline.analysis.groups import TrafficGroup
from judge_pipeline.analysis.rates.matchups import Matchup
from judge_pipeline.stats.ranking import length_slope
from judge_pipeline.stats.rate_distribution import RateDistribution

LEAST_ON_EACH_SIDE = 3
# A pair that was erased before it was sampled has no length.
PAIRS = """
SELECT (logged_model_a, logged_model_b) AS models, is_sampled, length - coalesce(length_b, 0) AS lead,
    IF(counted_in <> 'by_label', gold, NULL) AS gold
FROM observations WHERE week = $week AND criterion = $criterion AND length IS NOT NULL ORDER BY trace_id
"""


class Pair(NamedTuple):
    """`lead` is how much longer answer A is. `gold` is None unless a label was drawn at random."""

    models: tuple[str | None, str | None]
    is_sampled: bool
    lead: float
    gold: float | None


class LengthControl:
    """How people's preference moves with length, in one week under one criterion."""

    def __init__(self, week: CalibratedWeek) -> None:
        pairs = [Pair(**row) for row in week.evidence.store.rows(PAIRS, week=week.week, criterion=week.criterion)]
        # A few huge differences in length must not decide the slope, so they are squashed.
        usual_lead = math.sqrt(sum(pair.lead**2 for pair in pairs) / (len(pairs) or 1)) or 1
        self._pairs = [pair._replace(lead=math.tanh(pair.lead / usual_lead)) for pair in pairs]
        self._labelled = [pair for pair in self._pairs if pair.gold is not None]
        self._slope = None
        if self._labelled:
            leads = np.array([pair.lead for pair in self._labelled])
            golds = np.array([pair.gold for pair in self._labelled])
            self._slope = length_slope(leads, golds, [str(pair.models) for pair in self._labelled])

    def at_equal_length(self, matchup: Matchup, win_rate: RateDistribution) -> RateDistribution | None:
        if self._slope is None or not self._spans_equal_length(matchup):
            return None
        leads = [self._mean_lead(group) for group in matchup.straight]
        leads += [-self._mean_lead(group) for group in matchup.turned]
        mean_lead = float(np.average(leads, weights=[group.n_traces for group in matchup.groups]))
        return win_rate - self._slope * mean_lead

    def _spans_equal_length(self, matchup: Matchup) -> bool:
        """Where one model's answer is always the longer, nothing shows what people prefer at equal length."""
        straight = {group.key.pair for group in matchup.straight}
        turned = {group.key.pair for group in matchup.turned}
        leads = [pair.lead for pair in self._labelled if pair.models in straight]
        leads += [-pair.lead for pair in self._labelled if pair.models in turned]
        n_longer = sum(lead >= 0 for lead in leads)
        n_shorter = sum(lead <= 0 for lead in leads)
        return min(n_longer, n_shorter) >= LEAST_ON_EACH_SIDE

    def _mean_lead(self, group: TrafficGroup) -> float:
        leads = [pair.lead for pair in self._pairs if pair.models == group.key.pair and pair.is_sampled]
        return float(np.mean(leads)) if leads else 0.0
