"""Models that are too small for a figure of their own are sampled together, and count as one group."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from judge_pipeline.analysis.groups import IMPORTED, Counts, GroupKey, TrafficGroup, total, traffic_of


def with_pools(groups: Sequence[TrafficGroup], pool_names: Mapping[GroupKey, str]) -> list[TrafficGroup]:
    """Put each pool in the place of its members."""
    result = []
    pools = defaultdict(list)
    for group in groups:
        name = pool_names.get(group.key)
        # Imported labels were drawn from one model, and cannot speak for the others.
        has_imports = any(row.stratum == IMPORTED for row in group.counts)
        if name and group.total("n_sampled") and not has_imports and not group.is_exact:
            pools[group.key._replace(model=name, logged_model=None)].append(group)
        else:
            result.append(group)
    for key, members in pools.items():
        is_one_model = len({member.key.model for member in members}) == 1
        result += members if is_one_model else [_pooled(key, members)]
    return result


def _pooled(key: GroupKey, members: Sequence[TrafficGroup]) -> TrafficGroup:
    """The draw gave each trace a chance in proportion to its traffic, so the labels need no weights."""
    usual_weight = traffic_of(members) / total(members, "n_sampled")
    counts: list[Counts] = []
    # Only a label has to be traced back to its model, so the other rows are added up.
    sums: dict[tuple[str, str, str, float | None], list[float]] = defaultdict(lambda: [0, 0, 0])
    for member in members:
        factor = member.trace_weight / usual_weight
        for row in member.counts:
            if row.n_issued or row.n_labels or row.n_unsure:
                counts.append(_scaled(row, factor)._replace(member=member.key.logged_model))
            else:
                own = sums[row.stratum, row.verdict, row.category, row.judged_as]
                own[0] += row.n_sampled * factor
                own[1] += row.n_requests * factor
                own[2] += row.judge_sum * factor
    for kind, (n_sampled, n_requests, judge_sum) in sums.items():
        counts.append(Counts(*kind, n_sampled, n_requests, judge_sum=judge_sum))
    tiers = {member.tier for member in members}
    tier = tiers.pop() if len(tiers) == 1 else key.model
    return TrafficGroup(members[0].week, key, tier, traffic_of(members), counts, tuple(members))


def _scaled(row: Counts, factor: float) -> Counts:
    return row._replace(
        n_sampled=row.n_sampled * factor, n_requests=row.n_requests * factor, judge_sum=row.judge_sum * factor
    )


def pool_note(groups: Iterable[TrafficGroup]) -> str | None:
    """Say so, where a figure's traffic lacks labels because they were drawn for a pool."""
    names = sorted({group.pool for group in groups if group.pool})
    if not names:
        return None
    return f"too little traffic for a figure of its own: it is sampled together with the other {' and '.join(names)}"
