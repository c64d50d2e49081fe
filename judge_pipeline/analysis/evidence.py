"""Load the counts behind the estimates, a few weeks at a time and only when asked."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from functools import cache, cached_property, partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from judge_pipeline.analysis.groups import Counts, GroupKey, LoggedPair, TrafficGroup, rejudged
from judge_pipeline.analysis.in_range import within_range
from judge_pipeline.analysis.pools import with_pools
from judge_pipeline.analysis.refresh import in_weeks
from judge_pipeline.config.rubrics import Rubric
from judge_pipeline.config.settings import Settings
from judge_pipeline.schema.shared import GROUP_KEY
from judge_pipeline.schema.table import literal
from judge_pipeline.warehouse.rubrics import stored_rubrics
from judge_pipeline.warehouse.store import Row, Store
from judge_pipeline.warehouse.stratum_variance import stratum_variances
from judge_pipeline.warehouse.traffic_groups import GROUP_COLUMNS, pair_name

# What a writer declares that it reads: for any groups, and for their cost and latency too.
GROUPS = ("calibration_cells", "exact_covariances", "counted_traffic", "versions_in_force", "rubric_versions")
COST_AND_LATENCY = ("latencies", "waiting_traces")

JUDGE_CHANGES = """
SELECT DISTINCT week, criterion, judge_version FROM judge_probes
WHERE fired AND probe IN ('anchor_change', 'model_change')
"""
# The pool of each logged model in each draw of an audit. A draw without pools has an empty list.
POOLS = """
SELECT week, batch, coalesce(list(DISTINCT (model, pool)) FILTER (pool IS NOT NULL), []) AS pools
FROM calibration_cells GROUP BY week, batch HAVING sum(n_issued) > 0 ORDER BY week, batch
"""
COUNTED_COLUMNS = [name for name in Counts._fields if name not in ("nudge", "member")]
KEY_COLUMNS = ("batch", *GROUP_KEY)
# A query costs more than the counts of a small week, so neighbouring weeks are read together up to about so many rows.
ROWS_AT_ONCE = 5000
READ_TOGETHER = f"""
SELECT list(week) FROM (
    SELECT week, sum(count(*)) OVER (ORDER BY week DESC) // {ROWS_AT_ONCE} AS part FROM {{cells}} GROUP BY week
) GROUP BY part
"""
OWNER = ("week", "criterion", "judge_version", *KEY_COLUMNS)
INCOMPLETE_WEEKS = "SELECT week FROM drawn_weeks WHERE NOT is_complete"
LATENCIES = f"""
FROM latencies WHERE {{in_weeks}}
UNION ALL BY NAME
SELECT week, batch, {GROUP_COLUMNS}, list(round(latency_ms)::BIGINT) AS latency_ms, list(1) AS n_traces
FROM waiting_traces WHERE {{in_weeks}} AND latency_ms IS NOT NULL GROUP BY ALL
"""

# By week, criterion, judge version and group.
CountsByOwner = dict[tuple[date, str, str, GroupKey], list[Counts]]


class Versions(NamedTuple):
    rubric_version: str
    judge_version: str


class TestSetCounts(NamedTuple):
    """Labels that were drawn by label, with one verdict. They serve the weeks before and after their own."""

    week: date
    criterion: str
    judge_version: str
    model: str
    verdict: str
    n_labels: int
    n_passed: int


class Traffic(NamedTuple):
    """All of a group's traces, sampled or not."""

    n_traces: int
    n_sampled: int
    n_costed: int
    cost_usd: float


class Evidence:
    """With `sliced_by`, the counts have that column's values in place of the categories."""

    def __init__(self, store: Store, settings: Settings, sliced_by: str | None = None) -> None:
        self.store, self.settings = store, settings
        self._cells = f"(FROM slice_cells WHERE slice = {literal(sliced_by)})" if sliced_by else "calibration_cells"
        self.versions: dict[date, dict[str, Versions]] = defaultdict(dict)
        for row in store.rows("FROM versions_in_force ORDER BY week, criterion"):
            self.versions[row["week"]][row["criterion"]] = Versions(row["rubric_version"], row["judge_version"])
        self._rubrics = stored_rubrics(store)
        self.model_name = cache(settings.model_name)
        self._tier_of = cache(settings.tier_of)
        self._groups = cache(self._find_groups)
        self.stratum_variances = cache(partial(stratum_variances, store, settings))
        self._pool_names = cache(self._find_pool_names)
        self._spend = cache(self._add_up_spend)
        self._counts = cache(self._load_counts)
        self._latencies: dict[date, dict[GroupKey, np.ndarray]] = {}

    @cached_property
    def test_sets(self) -> list[TestSetCounts]:
        return [
            TestSetCounts(
                week=row["week"],
                criterion=row["criterion"],
                judge_version=row["judge_version"],
                model=self.key_of(row).model,
                verdict=row["verdict"],
                n_labels=row["n_labels"],
                n_passed=round(row["label_sum"]),
            )
            for row in self.store.rows("FROM calibration_cells WHERE stratum = 'by_label' ORDER BY ALL")
        ]

    def key_of(self, row: Row) -> GroupKey:
        """Return the group of a row that has a batch and a group's columns. A single answer needs none of a pair's."""
        policy, paired, batch = row["policy"], row["paired"], row["batch"]
        if row.get("is_pair"):
            pair = LoggedPair(row["model_a"], row["model_b"])
            return GroupKey(pair_name(*pair), policy, None, paired, batch, pair=pair)
        return GroupKey(self.model_name(row["model"]), policy, row["arm"], paired, batch, row["model"])

    @cached_property
    def incomplete_weeks(self) -> set[date]:
        return set(self.store.column(INCOMPLETE_WEEKS))

    @cached_property
    def weeks_with_units(self) -> set[date]:
        """For writers that read `observations`."""
        return set(self.store.column("SELECT DISTINCT week FROM observations WHERE unit_key IS NOT NULL"))

    @cached_property
    def traffic(self) -> dict[date, dict[GroupKey, Traffic]]:
        weeks: dict[date, dict[GroupKey, Traffic]] = defaultdict(dict)
        for row in self.store.rows(f"FROM counted_traffic ORDER BY week, batch, {GROUP_COLUMNS}"):
            traffic = Traffic(row["n_traces"], row["n_sampled"], row["n_costed"], row["cost_usd"] or 0)
            weeks[row["week"]][self.key_of(row)] = traffic
        return weeks

    @cached_property
    def _judge_changes(self) -> list[Row]:
        return self.store.rows(JUDGE_CHANGES)

    def judge_changed_in(self, week: date, criterion: str) -> date | None:
        """Find the last week up to this one in which its judge version, or a part of a composite, changed."""
        composite = self.settings.composites.get(criterion)
        names = composite.all_of if composite else [criterion]
        versions = self.versions[week]
        judges = {(name, versions[name].judge_version) for name in names if name in versions}
        changes = [row["week"] for row in self._judge_changes if (row["criterion"], row["judge_version"]) in judges]
        return max((each for each in changes if each <= week), default=None)

    def rubric(self, week: date, criterion: str) -> Rubric:
        """A composite has none of its own, and is pass/fail."""
        version = self.versions[week][criterion].rubric_version
        return self._rubrics.get((criterion, version)) or Rubric(question=criterion)

    def weeks_to(self, week: date, criterion: str) -> list[date]:
        """This week and those before it that have its rubric, oldest first."""
        rubric = self.versions[week][criterion].rubric_version
        return [
            each
            for each, versions in sorted(self.versions.items())
            if each <= week and criterion in versions and versions[criterion].rubric_version == rubric
        ]

    @cached_property
    def _read_together(self) -> dict[date, tuple[date, ...]]:
        parts = self.store.column(READ_TOGETHER.format(cells=self._cells))
        return {week: tuple(weeks) for weeks in parts for week in weeks}

    def _load_counts(self, weeks: Sequence[date]) -> CountsByOwner:
        """A wide project has a million rows a week, so they come as columns, and a group's key is made once."""
        cells = self.store.frame(f"FROM {self._cells} WHERE {in_weeks(weeks)} AND stratum <> 'by_label'")
        # DuckDB takes longer to plan a sort by so many columns than to read a small week.
        cells = cells.sort(*OWNER, *COUNTED_COLUMNS)
        rows = map(Counts, *(cells[name].to_list() for name in COUNTED_COLUMNS))
        key_of = cache(lambda *values: self.key_of(dict(zip(KEY_COLUMNS, values, strict=True))))
        owners = cells.group_by(OWNER, maintain_order=True).len()
        counts: CountsByOwner = defaultdict(list)
        for week, criterion, judge_version, *key, n_rows in owners.iter_rows():
            counts[week, criterion, judge_version, key_of(*key)] += islice(rows, n_rows)
        return counts

    def groups(self, week: date, criterion: str, judge_version: str | None = None) -> list[TrafficGroup]:
        """Return the week's groups under its own judge version, or as another version sees their labels."""
        return self._groups(week, criterion, judge_version or self.versions[week][criterion].judge_version)

    def _find_groups(self, week: date, criterion: str, judge_version: str) -> list[TrafficGroup]:
        own = self.versions[week][criterion].judge_version
        counts = self._counts(self._read_together.get(week, (week,)))
        wants_pairs = self.rubric(week, criterion).grading.judges_pairs
        groups = [
            TrafficGroup(week, key, self._tier_of(key.model), traffic.n_traces, counts[week, criterion, own, key])
            for key, traffic in self.traffic[week].items()
            if key.is_pair == wants_pairs
        ]
        groups = [self._with_covariances(group, criterion) for group in groups]
        groups = with_pools(groups, self._pool_names(week))
        if judge_version != own:
            groups = [
                rejudged(group, [row for key in group.keys for row in counts[week, criterion, judge_version, key]])
                for group in groups
            ]
        return within_range(groups)

    def _with_covariances(self, group: TrafficGroup, criterion: str) -> TrafficGroup:
        own = self._covariances.get((group.week, criterion, group.key.logged_model, group.key.policy))
        return replace(group, covariances=own) if own and group.is_served else group

    @cached_property
    def _covariances(self) -> dict[tuple[object, ...], dict[tuple[str, str], float]]:
        found: dict[tuple[object, ...], dict[tuple[str, str], float]] = defaultdict(dict)
        for row in self.store.rows("FROM exact_covariances ORDER BY ALL"):
            own = row["week"], row["criterion"], row["model"], row["policy"]
            found[own][row["other_model"], row["other_policy"]] = row["covariance"]
        return found

    @cached_property
    def _pools(self) -> dict[tuple[date, int], dict[str, str]]:
        return {(row["week"], row["batch"]): dict(row["pools"]) for row in self.store.rows(POOLS)}

    def _find_pool_names(self, week: date) -> dict[GroupKey, str]:
        """A batch without an audit takes the pools of the last one, so that their TPR and TNR can be carried."""
        earlier = [pools for (drawn_in, batch), pools in self._pools.items() if drawn_in <= week and batch == 1]
        names = {}
        for key in self.traffic[week]:
            pools = self._pools.get((week, key.batch), earlier[-1] if earlier else {})
            if key.logged_model in pools and key.arm == "routed" and not key.paired:
                names[key] = pools[key.logged_model]
        return names

    def _load_latencies(self, weeks: set[date]) -> None:
        self._latencies.update({week: {} for week in weeks})
        for row in self.store.rows(LATENCIES.format(in_weeks=in_weeks(weeks))):
            histogram = np.array([row["latency_ms"] or [], row["n_traces"] or []])
            self._latencies[row["week"]][self.key_of(row)] = histogram

    def cost_and_latency(self, groups: Sequence[TrafficGroup]) -> Row:
        """Return these two columns, over all of the groups' traffic and not only its sample."""
        return dict(self._spend(tuple((group.week, key) for group in groups for key in group.keys)))

    def _add_up_spend(self, keys: Sequence[tuple[date, GroupKey]]) -> Row:
        """It is the same under every criterion."""
        traffic = [self.traffic[week][key] for week, key in keys]
        n_costed = sum(each.n_costed for each in traffic)
        if missing := {week for week, _ in keys} - set(self._latencies):
            self._load_latencies(missing)
        histograms = [self._latencies[week].get(key, np.zeros((2, 0))) for week, key in keys]
        return {
            "cost_per_1k_usd": 1000 * sum(each.cost_usd for each in traffic) / n_costed if n_costed else None,
            "latency_p95_ms": percentile_95(*np.hstack(histograms)),
        }


def percentile_95(values: np.ndarray, counts: np.ndarray) -> float | None:
    """Interpolated between ranks, as numpy and SQL's percentile_cont do."""
    if not counts.sum():
        return None
    order = np.argsort(values)
    rank = 0.95 * (counts.sum() - 1)
    neighbours = np.searchsorted(counts[order].cumsum(), [np.floor(rank), np.ceil(rank)], "right")
    below, above = values[order][neighbours]
    return float(below + (above - below) * (rank % 1))
