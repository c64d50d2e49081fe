"""Choose which policies are compared where pipeline.yaml lists none. Once chosen, two policies keep their roles."""

from collections import Counter
from itertools import groupby
from operator import itemgetter

from judge_pipeline.schema.traces import CHOSEN_COMPARISONS
from judge_pipeline.warehouse.store import Store

# Shadow answers with no policy of their own are material for what-if policies.
POLICIES = """
SELECT week, policy, coalesce(sum(n_traces) FILTER (arm <> 'shadow'), 0) AS n_served
FROM traffic_batches WHERE NOT is_pair GROUP BY ALL HAVING n_served > 0 OR policy <> 'default' ORDER BY ALL
"""


def choose_comparisons(store: Store) -> None:
    """A week's policies are set against the baseline that was chosen last, else against the busiest so far."""
    chosen = store.column("SELECT (baseline, candidate) FROM chosen_comparisons ORDER BY sequence")
    n_before = len(chosen)
    served: Counter[str] = Counter()
    for _, rows in groupby(store.rows(POLICIES), itemgetter("week")):
        this_week = {row["policy"]: row["n_served"] for row in rows}
        earlier = served.copy()
        served.update(this_week)
        baselines = [baseline for baseline, _ in chosen if baseline in this_week]
        busiest = max(this_week, key=lambda policy: (earlier[policy], served[policy]))
        baseline = baselines[-1] if baselines else busiest
        for candidate in this_week:
            if candidate != baseline and (baseline, candidate) not in chosen and (candidate, baseline) not in chosen:
                chosen.append((baseline, candidate))
    rows_to_add = [
        {"sequence": sequence, "baseline": baseline, "candidate": candidate}
        for sequence, (baseline, candidate) in enumerate(chosen[n_before:], n_before + 1)
    ]
    store.append(CHOSEN_COMPARISONS, rows_to_add)
