"""One week's evidence on one group of traffic, and how its counts become the statistics' cells."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from operator import attrgetter
from typing import Literal, NamedTuple

from judge_pipeline.schema.labeling import CUT, EXACT, NOT_ELIGIBLE
from judge_pipeline.stats.cells import Cell, class_sizes
from judge_pipeline.stats.corrected_mean import TrafficPart
from judge_pipeline.stats.domains import WeightedCell

LABELS_TO_BE_AUDITED = 20
SERVED_ARMS = ("routed", "random")
# The stratum of imported random labels.
IMPORTED = "random"

Countable = Literal["n_sampled", "n_requests", "n_issued", "n_labels", "n_unsure", "judge_sum"]
# A stratum and a class of verdict.
CellKey = tuple[str, str]


class LoggedPair(NamedTuple):
    """The models of a pair's answers, as far as the traces name them."""

    model_a: str | None
    model_b: str | None


class GroupKey(NamedTuple):
    """`model` is the name after `aliases`. Traces that were logged under two names were sampled apart.

    A group of pairs has `pair` in place of an arm and a logged model, and its `model` is what people know it by.
    """

    model: str
    policy: str
    arm: str | None
    paired: bool
    batch: int = 1
    logged_model: str | None = None
    pair: LoggedPair | None = None

    @property
    def is_pair(self) -> bool:
        return self.pair is not None

    @property
    def seed(self) -> tuple[object, ...]:
        """What the group's random draws are seeded by."""
        return self.model, self.policy, self.arm, self.paired, self.batch, self.logged_model


class Counts(NamedTuple):
    """A row of `calibration_cells` within its group. That table describes the fields."""

    stratum: str
    verdict: str
    category: str = "none"
    judged_as: float | None = None
    n_sampled: float = 0
    n_requests: float = 0
    n_issued: int = 0
    n_labels: int = 0
    n_unsure: int = 0
    label_sum: float = 0
    judge_sum: float = 0
    outcome_sum: float = 0
    outcome_spread: float = 0
    gold_sum: float = 0
    gold_spread: float = 0
    gold_shift: float = 0
    # These two are no columns: what `in_range` has added to each label, and in a pool the row's logged model.
    nudge: float = 0
    member: str | None = None

    @property
    def verdict_class(self) -> str:
        """Cut traces are a class of their own, because no label on other unscored traces speaks for them."""
        return CUT if self.stratum == CUT else self.verdict

    @property
    def n_asked(self) -> int:
        return self.n_labels + self.n_unsure


@dataclass(frozen=True, eq=False)
class TrafficGroup:
    """A group whose cells give a pass rate. `graded.GradedGroup` gives a mean score or a win rate instead."""

    week: date
    key: GroupKey
    tier: str
    n_traces: float
    counts: Sequence[Counts]
    # The groups that a pool is made of.
    members: Sequence["TrafficGroup"] = ()
    # On a member that stands apart from its pool, that pool's name.
    pool: str | None = None
    # Under an exact judge, the covariance of its mean with that of each logged model and policy.
    covariances: Mapping[tuple[str, str], float] = field(default_factory=dict)

    @property
    def keys(self) -> list[GroupKey]:
        """The keys that its traffic was counted under."""
        return [group.key for group in self.members or [self]]

    @cached_property
    def spans_tiers(self) -> bool:
        """Whether it is a pool whose members are not all of one tier."""
        return any(member.tier != self.tier for member in self.members)

    @cached_property
    def apart(self) -> list["TrafficGroup"]:
        """A pool's members. They have too few labels each, and so are given none."""
        if not self.members:
            return [self]
        return [
            type(self)(each.week, each.key, each.tier, each.n_traces, _unlabelled(each.counts), pool=self.key.model)
            for each in self.members
        ]

    @cached_property
    def as_labelled(self) -> "TrafficGroup":
        """The group with its labels taken as true."""
        if not self.has_labels:
            return self
        counts = [
            row._replace(gold_sum=row.label_sum, gold_spread=0, gold_shift=0) if row.n_labels else row
            for row in self.counts
        ]
        return replace(self, counts=counts)

    def total(self, column: Countable, verdict: str | None = None) -> float:
        if (column, verdict) not in self._totals:
            rows = self.counts if verdict is None else [row for row in self.counts if row.verdict == verdict]
            self._totals[column, verdict] = float(sum(map(attrgetter(column), rows)))
        return self._totals[column, verdict]

    @cached_property
    def _totals(self) -> dict[tuple[Countable, str | None], float]:
        return {}

    @cached_property
    def is_exact(self) -> bool:
        """Whether its judge is exact, so that its verdicts are its labels."""
        return any(row.stratum == EXACT for row in self.counts)

    @property
    def is_served(self) -> bool:
        return self.key.arm in SERVED_ARMS

    def cell_of(self, row: Counts) -> Cell:
        """Return what one row of counts adds to its cell."""
        return Cell(
            row.verdict_class,
            row.n_requests,
            row.n_labels,
            row.gold_sum,
            row.n_unsure,
            row.gold_spread,
            shift=row.gold_shift,
        )

    def cell_key(self, row: Counts) -> CellKey:
        return row.stratum, row.verdict_class

    @cached_property
    def keyed_cells(self) -> dict[CellKey, Cell]:
        return self._summed_cells()

    def _summed_cells(self) -> dict[CellKey, Cell]:
        piles = defaultdict(list)
        for row in self.counts:
            piles[self.cell_key(row)].append(row)
        cells = {}
        for (stratum, verdict), rows in sorted(piles.items()):
            cell = _sum_of(stratum, verdict, map(self.cell_of, rows))
            cells[stratum, verdict] = _with_design_effect(cell, sum(row.n_sampled for row in rows))
        if any(stratum == IMPORTED for stratum, _ in cells):
            cells = _with_room_for_imports(cells)
        return {key: cell for key, cell in cells.items() if cell.size}

    @cached_property
    def cells(self) -> list[Cell]:
        return list(self.keyed_cells.values())

    def part(self, is_audited: bool = True) -> TrafficPart:
        """Return the group as `corrected_mean` takes it."""
        return TrafficPart(self.n_traces, self.cells, is_audited)

    @cached_property
    def trace_weight(self) -> float:
        """The traffic that each judged trace stands for."""
        return self.n_traces / (self.total("n_sampled") or 1)

    @cached_property
    def label_weights(self) -> dict[CellKey, float]:
        """The traffic that each label stands for, unsure ones too."""
        if not self.total("n_labels") and not self.total("n_unsure"):
            return {}
        whole = class_sizes(self.cells)
        covered = class_sizes([cell for cell in self.cells if cell.asked])
        scale = self.n_traces / (sum(whole.values()) or 1)
        return {
            key: scale * cell.size / cell.asked * whole[cell.verdict] / covered[cell.verdict]
            for key, cell in self.keyed_cells.items()
            if cell.asked
        }

    def weighted_cells(self, category: str | None = None) -> list[WeightedCell]:
        rows = self.counts if category is None else self.counts_by_category.get(category, ())
        weight, label_weights = self.request_weight, self.label_weights
        return [
            WeightedCell(self.cell_of(row), weight, label_weights.get(self.cell_key(row), 0) if label_weights else 0)
            for row in rows
        ]

    @cached_property
    def counts_by_category(self) -> dict[str, list[Counts]]:
        piles = defaultdict(list)
        for row in self.counts:
            piles[row.category].append(row)
        return dict(piles)

    @cached_property
    def request_weight(self) -> float:
        return self.n_traces / (self.total("n_requests") or 1)

    @cached_property
    def is_judged(self) -> bool:
        return self.total("n_requests") > 0

    @cached_property
    def has_labels(self) -> bool:
        return bool(self.total("n_labels")) and any(cell.n and cell.size for cell in self.cells)


def _unlabelled(counts: Iterable[Counts]) -> list[Counts]:
    return [
        Counts(
            row.stratum,
            row.verdict,
            row.category,
            row.judged_as,
            row.n_sampled,
            row.n_requests,
            judge_sum=row.judge_sum,
        )
        for row in counts
    ]


def _sum_of(stratum: str, verdict: str, cells: Iterable[Cell]) -> Cell:
    size = n = label_sum = unsure = spread = shift = 0.0
    for cell in cells:
        size += cell.size
        n += cell.n
        label_sum += cell.total
        unsure += cell.unsure
        spread += cell.spread
        shift += cell.shift
    return Cell(verdict, size, n, label_sum, unsure, spread, shift=shift, stratum=stratum)


def _with_design_effect(cell: Cell, n_sampled: float) -> Cell:
    """The more of a cell is labelled, the more often two of its labels are on answers to one request."""
    if not 0 < cell.size < n_sampled:
        return cell
    return cell._replace(design_effect=1 + (n_sampled / cell.size - 1) * cell.asked / n_sampled)


def _with_room_for_imports(summed: dict[CellKey, Cell]) -> dict[CellKey, Cell]:
    """Imported random labels are a second sample of each verdict, outside the strata.

    They stand for a part of the verdict's traces in proportion to their number, which averages two unbiased estimates.
    """
    cells = {}
    for verdict in sorted({verdict for _, verdict in summed}):
        own = {key: cell for key, cell in summed.items() if cell.verdict == verdict}
        imported = own.pop((IMPORTED, verdict), Cell(verdict, 0))
        n_asked = imported.asked + sum(cell.asked for cell in own.values())
        part = imported.asked / n_asked if n_asked else 0
        for key, cell in own.items():
            cells[key] = cell._replace(size=cell.size * (1 - part))
        cells[IMPORTED, verdict] = imported._replace(size=part * sum(cell.size for cell in own.values()))
    return cells


def total(groups: Iterable[TrafficGroup], column: Countable, verdict: str | None = None) -> int:
    return round(sum(group.total(column, verdict) for group in groups))


def traffic_of(groups: Iterable[TrafficGroup]) -> float:
    return sum(group.n_traces for group in groups)


def is_audited(groups: Sequence[TrafficGroup]) -> bool:
    """Groups are audited from 20 audit labels on, or when all their audit items are back, or by an exact judge."""
    if not any(group.has_labels for group in groups):
        return False
    if total(groups, "n_labels") >= LABELS_TO_BE_AUDITED or any(group.is_exact for group in groups):
        return True
    nothing_is_out = all(row.n_asked >= row.n_issued for group in groups for row in group.counts)
    return nothing_is_out and total(groups, "n_issued") > 0


def rejudged(group: TrafficGroup, labelled: Sequence[Counts]) -> TrafficGroup:
    """Return the group as another judge version would have seen it, going by its verdicts on the labels alone.

    Each labelled item stands for its stratum. The sample counts as no larger than those items' effective number.
    """
    sizes = _by_stratum(group.counts, lambda row: row.n_requests)
    asked = _by_stratum(labelled, lambda row: row.n_asked)
    audit = {stratum: n for stratum, n in asked.items() if n and sizes.get(stratum)}
    covered = sum(sizes[stratum] for stratum in audit)
    eligible = sum(size for stratum, size in sizes.items() if stratum not in (NOT_ELIGIBLE, CUT))
    # An audit that lacks a stratum stands for only part of the traffic.
    if covered < 0.9 * eligible:
        audit = {}
    squares = sum(sizes[stratum] ** 2 / n for stratum, n in audit.items())
    worth = {stratum: sizes[stratum] / n * covered / squares for stratum, n in audit.items()}
    worth[IMPORTED] = 1.0
    was_audited = is_audited([group])
    counts = [
        row._replace(
            # Here imported labels have traces of their own, like any stratum.
            stratum="imported" if row.stratum == IMPORTED else row.stratum,
            n_issued=row.n_labels if was_audited else 0,
            n_requests=worth[row.stratum] * row.n_asked,
        )
        for row in labelled
        if row.stratum in worth
    ]
    return replace(group, counts=counts)


def _by_stratum(counts: Iterable[Counts], amount: Callable[[Counts], float]) -> dict[str, float]:
    sums: dict[str, float] = defaultdict(float)
    for row in counts:
        sums[row.stratum] += amount(row)
    return sums
