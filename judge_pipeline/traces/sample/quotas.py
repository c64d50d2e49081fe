"""Share a model's sample among its groups of traffic."""

from collections.abc import Sequence
from heapq import heapify, heappop, heappush
from math import sqrt


def share_sample(total: int, sizes: Sequence[int]) -> list[int]:
    """Shares go by the square root of traffic, so that a small policy is measured about as well as a big one.

    Each group gets at least one trace and at most all of them. The rest are handed out one at a time to the group
    furthest below its share (Sainte-Laguë), which also hands on what a small group cannot use.
    """
    if sum(sizes) <= total:
        return list(sizes)
    quotas = [1] * len(sizes)
    queue = [(1.5 / sqrt(size), group) for group, size in enumerate(sizes) if size > 1]
    heapify(queue)
    for _ in range(total - len(sizes)):
        _, group = heappop(queue)
        quotas[group] += 1
        if quotas[group] < sizes[group]:
            heappush(queue, ((quotas[group] + 0.5) / sqrt(sizes[group]), group))
    return quotas
