"""The interval that an audit can be expected to give."""

from bisect import bisect_left
from collections.abc import Callable, Sequence

from judge_pipeline.stats.allocation import allocate
from judge_pipeline.stats.cells import Cell
from judge_pipeline.stats.corrected_mean import TrafficPart, corrected_mean


def judged_cells(theta: float, tpr: float, tnr: float, n_traces: float, unscored: float = 0) -> list[Cell]:
    """The cells by verdict that such a judge makes of such traffic, each as if it had one label at its true rate."""
    passes = {"pass": theta * tpr, "fail": theta * (1 - tpr)}
    shares = {"pass": passes["pass"] + (1 - theta) * (1 - tnr), "fail": passes["fail"] + (1 - theta) * tnr}
    n_scored = n_traces * (1 - unscored)
    cells = [Cell(verdict, share * n_scored, 1, passes[verdict] / share) for verdict, share in shares.items() if share]
    return [*cells, Cell("unscored", n_traces * unscored, 1, theta)] if unscored else cells


def expected_width(cells: list[Cell], n_labels: int, confidence: float = 0.95) -> float:
    """With labels shared by the square root of the cells' sizes, and each cell showing just its expected rate."""
    counts = allocate(n_labels, {cell: cell.size**0.5 for cell in cells}, dict.fromkeys(cells, n_labels), least=2)
    labelled = [cell._replace(n=n, total=n * cell.total / cell.n) for cell, n in counts.items()]
    return corrected_mean([TrafficPart(1, labelled)]).estimate(confidence).width or 0.0


def least_enough(is_enough: Callable[[int], bool], lowest: int, highest: int) -> int | None:
    """The smallest count that is enough, where more never hurts; None if even `highest` is not."""
    return first_enough(is_enough, range(lowest, highest + 1))


def first_enough(is_enough: Callable[[int], bool], counts: Sequence[int]) -> int | None:
    """The first of the rising counts that is enough, or None."""
    if not counts or not is_enough(counts[-1]):
        return None
    return counts[bisect_left(counts, True, hi=len(counts) - 1, key=is_enough)]


def round_counts(lowest: int, highest: int) -> list[int]:
    """Return the two ends, and the counts between them that have no more than two figures before their zeros."""
    rounded = {figures * 10**zeros for zeros in range(len(str(highest))) for figures in range(1, 100)}
    return sorted(count for count in {lowest, *rounded, highest} if lowest <= count <= highest)
