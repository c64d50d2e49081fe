"""Pool the cells that have too few labels to show their own variance. It moves the bounds, and never the estimate."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from judge_pipeline.stats.cells import Cell, pooled_labels

FEWEST_LABELS = 6


class Piece(NamedTuple):
    """A cell with its share in a mean, and its part of the prior."""

    cell: Cell
    share: float
    prior: float


def with_thin_pooled(pieces: Sequence[Piece]) -> list[Piece]:
    """Thin cells join those of the same stratum and verdict in other groups. If still thin, those of the verdict."""
    by_stratum = _pooled_by(pieces, lambda cell: (cell.verdict, cell.stratum))
    return _pooled_by(by_stratum, lambda cell: cell.verdict)


def _pooled_by(pieces: Sequence[Piece], key_of: Callable[[Cell], Hashable]) -> list[Piece]:
    kept = []
    thin = defaultdict(list)
    for piece in pieces:
        if piece.share and 0 < piece.cell.asked < FEWEST_LABELS:
            thin[key_of(piece.cell)].append(piece)
        else:
            kept.append(piece)
    return [*kept, *map(_joined, thin.values())]


def _joined(pieces: Sequence[Piece]) -> Piece:
    if len(pieces) == 1:
        return pieces[0]
    cell = pooled_labels(pieces[0].cell.verdict, 1, [(each.cell, each.share / each.cell.asked) for each in pieces])
    return Piece(cell, sum(piece.share for piece in pieces), sum(piece.prior for piece in pieces))
