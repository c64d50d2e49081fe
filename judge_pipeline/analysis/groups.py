"""One week's evidence on one group of traffic, and how its counts become the statistics' cells."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import NamedTuple

from judge_pipeline.schema.labeling import CUT, NOT_ELIGIBLE
from judge_pipeline.stats.cells import Cell, class_sizes
from judge_pipeline.stats.domains import WeightedCell
from judge_pipeline.warehouse.store import Row

LABELS_TO_BE_AUDITED = 20
SERVED_ARMS = ("routed", "random")
IMPORTED = "random"


class GroupKey(NamedTuple):
    """`model` is the name after `aliases`. Traces that were logged under two names were sampled apart."""

    model: str
    policy: str
    arm: str
    paired: bool
    batch: int = 1
    logged_model: str = ""


def verdict_class(row: Row) -> str:
    """Cut traces are a class of their own, because no label on other unscored traces speaks for them."""
    return CUT if row["stratum"] == CUT else str(row["verdict"])


@dataclass(frozen=True, eq=False)
class TrafficGroup:
    week: date
    key: GroupKey
    tier: str
    n_traces: float
    counts: Sequence[Row]

    def total(self, column: str, verdict: str | None = None) -> float:
        return float(sum(row[column] for row in self.counts if verdict in (None, row["verdict"])))

    @property
    def is_served(self) -> bool:
        return self.key.arm in SERVED_ARMS

    @cached_property
    def cells(self) -> list[Cell]:
        return cells_of(self.counts)

    @cached_property
    def trace_weight(self) -> float:
        """The traffic that each judged trace stands for."""
        return self.n_traces / (self.total("n_sampled") or 1)

    @cached_property
    def label_weights(self) -> dict[tuple[str, str], float]:
        """The traffic that each label stands for, by stratum and verdict."""
        cells = keyed_cells(self.counts)
        whole, covered = class_sizes(self.cells), class_sizes([cell for cell in self.cells if cell.asked])
        scale = self.n_traces / (sum(whole.values()) or 1)
        return {
            key: scale * cell.size / cell.asked * whole[cell.verdict] / covered[cell.verdict]
            for key, cell in cells.items()
            if cell.asked
        }

    def weighted_cells(self, category: str | None = None) -> list[WeightedCell]:
        rows = self.counts if category is None else self.counts_by_category.get(category, ())
        return [
            WeightedCell(
                Cell(verdict_class(row), row["n_requests"], row["n_labels"], row["label_sum"], row["n_unsure"]),
                self._request_weight,
                self.label_weights.get((row["stratum"], row["verdict"]), 0),
            )
            for row in rows
        ]

    @cached_property
    def counts_by_category(self) -> dict[str, list[Row]]:
        piles = defaultdict(list)
        for row in self.counts:
            piles[row["category"]].append(row)
        return dict(piles)

    @cached_property
    def _request_weight(self) -> float:
        return self.n_traces / (self.total("n_requests") or 1)

    @cached_property
    def has_labels(self) -> bool:
        return any(cell.n and cell.size for cell in self.cells)


def total(groups: Iterable[TrafficGroup], column: str, verdict: str | None = None) -> int:
    return round(sum(group.total(column, verdict) for group in groups))


def is_audited(groups: Sequence[TrafficGroup]) -> bool:
    """From 20 audit labels on, or when all the audit items are back."""
    counts = [row for group in groups for row in group.counts]
    all_back = total(groups, "n_issued") and all(row["n_labels"] + row["n_unsure"] >= row["n_issued"] for row in counts)
    return any(group.has_labels for group in groups) and bool(
        all_back or total(groups, "n_labels") >= LABELS_TO_BE_AUDITED
    )


def traffic_of(groups: Iterable[TrafficGroup]) -> float:
    return sum(group.n_traces for group in groups)


def _summed(counts: Iterable[Row]) -> dict[tuple[str, str], Cell]:
    sums: dict[tuple[str, str], list[float]] = defaultdict(lambda: [0.0] * 6)
    for row in counts:
        for index, column in enumerate(("n_sampled", "n_requests", "n_labels", "label_sum", "n_unsure", "spread")):
            sums[row["stratum"], verdict_class(row)][index] += row.get(column, 0)
    return {key: _with_design_effect(Cell(key[1], *rest), n) for key, (n, *rest) in sorted(sums.items())}


def _with_design_effect(cell: Cell, n_sampled: float) -> Cell:
    """The more of a cell is labelled, the more often two of its labels are on answers to one request."""
    if not 0 < cell.size < n_sampled:
        return cell
    return cell._replace(design_effect=1 + (n_sampled / cell.size - 1) * cell.asked / n_sampled)


def cells_of(counts: Iterable[Row]) -> list[Cell]:
    return list(keyed_cells(counts).values())


def keyed_cells(counts: Iterable[Row]) -> dict[tuple[str, str], Cell]:
    """Cells by stratum and verdict.

    Imported random labels are a second sample of each verdict, outside the strata. They stand for a part of the
    verdict's traces in proportion to their number, which averages two unbiased estimates.
    """
    summed = _summed(counts)
    cells: dict[tuple[str, str], Cell] = {}
    for verdict in sorted({verdict for _, verdict in summed}):
        imported = summed.pop((IMPORTED, verdict), Cell(verdict, 0))
        own = {key: cell for key, cell in summed.items() if cell.verdict == verdict}
        part = imported.asked / (imported.asked + sum(cell.asked for cell in own.values())) if imported.asked else 0
        cells |= {key: cell._replace(size=cell.size * (1 - part)) for key, cell in own.items()}
        cells[IMPORTED, verdict] = imported._replace(size=part * sum(cell.size for cell in own.values()))
    return {key: cell for key, cell in cells.items() if cell.size}


def rejudged(group: TrafficGroup, labelled: Sequence[Row]) -> TrafficGroup:
    """The group as another judge version would have seen it, going by that version's verdicts on its labels alone.

    Each labelled item stands for its stratum. The sample counts as no larger than those items' effective number.
    """
    sizes: Mapping[str, float] = _by_stratum(group.counts, lambda row: row["n_requests"])
    asked = _by_stratum(labelled, lambda row: row["n_labels"] + row["n_unsure"])
    audit = {stratum: n for stratum, n in asked.items() if n and sizes.get(stratum)}
    # An audit that lacks a stratum stands for only part of the traffic.
    if sum(sizes[stratum] for stratum in audit) < 0.9 * sum(
        n for name, n in sizes.items() if name not in (NOT_ELIGIBLE, CUT)
    ):
        audit = {}
    mass, squares = sum(sizes[name] for name in audit), sum(sizes[name] ** 2 / n for name, n in audit.items())
    worth = {name: sizes[name] / n * mass / squares for name, n in audit.items()} | {IMPORTED: 1.0}
    counts = [
        row
        | {
            "stratum": "imported" if row["stratum"] == IMPORTED else row["stratum"],
            "n_issued": row["n_labels"] if is_audited([group]) else 0,
            "n_requests": worth[row["stratum"]] * (row["n_labels"] + row["n_unsure"]),
        }
        for row in labelled
        if row["stratum"] in worth
    ]
    return TrafficGroup(group.week, group.key, group.tier, group.n_traces, counts)


def _by_stratum(counts: Iterable[Row], amount: Callable[[Row], int]) -> Counter[str]:
    sums: Counter[str] = Counter()
    for row in counts:
        sums[row["stratum"]] += amount(row)
    return sums


class Slice(NamedTuple):
    level: str
    name: str
    groups: Sequence[TrafficGroup]


def slices(groups: Sequence[TrafficGroup]) -> Iterator[Slice]:
    """Served traffic by model, tier and policy, and as a whole."""
    served = [group for group in groups if group.is_served]
    namers: dict[str, Callable[[TrafficGroup], str]] = {
        "all": lambda group: "all",
        "tier": lambda group: group.tier,
        "model": lambda group: group.key.model,
        "policy": lambda group: group.key.policy,
    }
    for level, name_of in namers.items():
        names = sorted({name_of(group) for group in served})
        if (level, names) != ("policy", ["default"]):
            yield from (Slice(level, name, [each for each in served if name_of(each) == name]) for name in names)
