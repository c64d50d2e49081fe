"""Pool the cells that have too few labels to show their own variance. It moves the bounds, and never the estimate."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from judge_pipeline.stats.cells import Cell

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
    """The labels keep their weights, and count as their effective number (Kish, 1965)."""
    if len(pieces) == 1:
        return pieces[0]
    share = sum(piece.share for piece in pieces)
    squares = sum(piece.share**2 * piece.cell.design_effect / piece.cell.asked for piece in pieces)
    n = total = unsure = spread = shift = 0.0
    for cell, own_share, _ in pieces:
        worth = own_share / cell.asked * share / squares
        n += worth * cell.n
        total += worth * cell.total
        unsure += worth * cell.unsure
        spread += worth * cell.spread
        shift += worth * cell.shift
    cell = Cell(pieces[0].cell.verdict, 1, n, total, unsure, spread, shift=shift)
    return Piece(cell, share, sum(piece.prior for piece in pieces))
