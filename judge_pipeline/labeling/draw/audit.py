"""Draw a week's audit: a random sample within recorded strata. It is the sealed test set."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import date
from itertools import product
from math import ceil
from typing import NamedTuple

import numpy as np

from judge_pipeline.config.labels import Labels
from judge_pipeline.config.settings import Settings
from judge_pipeline.hashing import seed_of
from judge_pipeline.schema.labeling import AUDIT_SAMPLE, CUT, NOT_ELIGIBLE
from judge_pipeline.schema.shared import GROUP_KEY
from judge_pipeline.stats.planning import DOUBTED, SAME_ROUTE, Place, audit_counts, describe_strata
from judge_pipeline.warehouse.problems import Problem, report_problems
from judge_pipeline.warehouse.store import Row, Store
from judge_pipeline.warehouse.stratum_variance import stratum_variances
from judge_pipeline.warehouse.traffic_groups import GROUP_COLUMNS, MODEL_OR_PAIR, alike
from judge_pipeline.warehouse.writers import Writer

WRITER = Writer(
    writes=(AUDIT_SAMPLE,),
    reads=("judged_sample", "verdicts", "side_judges", "trace_measures", "label_events"),
    # The labels of earlier audits show which strata need the most.
    reads_earlier=("items", "composite_versions"),
)

# Many strata with a label or two each give a wider interval than a few with several.
LABELS_PER_STRATUM = 4
FEWEST_FOR_LATE_TRACES = 4

CANDIDATES = f"""
WITH example_requests AS (
    SELECT request_id FROM traces WHERE trace_id IN (SELECT unnest(example_ids) FROM judge_versions)
),
signals AS (
    SELECT trace_id, criterion, list(DISTINCT verdict) AS signals
    FROM verdicts SEMI JOIN (FROM side_judges WHERE role = 'stratum') USING (criterion, judge_version)
    WHERE week = $week AND verdict <> 'unscored' GROUP BY ALL
),
judged AS (
    SELECT *,
        paired AND NOT is_pair AND min(verdict) OVER request <> max(verdict) OVER request AS differs_from_partner,
        NOT is_pair AND arm = 'shadow' AND min(model) OVER request = max(model) OVER request
            AND ($routing_only OR min(text) OVER request = max(text) OVER request) AS is_same_route
    FROM judged_sample JOIN (SELECT trace_id, answer_key AS text FROM trace_measures WHERE week = $week)
        USING (trace_id)
    WHERE week = $week AND list_contains($criteria, criterion)
    WINDOW request AS (PARTITION BY criterion, request_id)
),
counted AS (
    SELECT judged.*, n_traces
    FROM judged JOIN traffic_batches ON {alike("judged", "traffic_batches", ("week", "batch", *GROUP_KEY))}
)
SELECT trace_id, {MODEL_OR_PAIR} AS model, ({GROUP_COLUMNS})::VARCHAR AS "group", paired, batch,
    any_value(n_traces) / sum(1) OVER (PARTITION BY batch, {GROUP_COLUMNS}) AS traffic,
    -- The judge has been shown the answers to its examples' requests, so those cannot test it.
    bool_and(is_fair AND NOT is_cut AND NOT is_erased AND request_id NOT IN (FROM example_requests))
        AS is_eligible,
    coalesce(list(criterion ORDER BY criterion) FILTER (verdict = 'fail'), []) AS failed,
    coalesce(bool_or(verdict = 'unscored'), false) AS is_unscored,
    coalesce(bool_or(signals <> [verdict] OR differs_from_partner), false) AS is_doubted,
    bool_and(is_fair) AS is_judged,
    bool_or(is_same_route) AS is_same_route,
    any_value(request_id) AS request_id,
    bool_or(is_cut) AS is_cut,
    any_value(stratum) AS earlier_stratum,
    coalesce(bool_or(in_audit), false) AS is_drawn
FROM counted LEFT JOIN signals USING (trace_id, criterion) LEFT JOIN audit_sample USING (week, trace_id)
GROUP BY trace_id, batch, {GROUP_COLUMNS}
ORDER BY trace_id
"""
NOT_YET_STRATIFIED = "SELECT count(*) FROM trace_sample ANTI JOIN audit_sample USING (trace_id) WHERE week = $week"


class Candidate(NamedTuple):
    trace_id: str
    model: str
    group: str
    paired: bool
    traffic: float
    is_eligible: bool
    failed: list[str]
    is_unscored: bool
    # A check among the criterion's `strata`, or the verdict on the request's other answer, goes the other way.
    is_doubted: bool = False
    is_judged: bool = True
    # A shadow answer that can add nothing to a difference, as it is the served one over again.
    is_same_route: bool = False
    request_id: str = ""
    batch: int = 1
    is_cut: bool = False
    # A trace that came from another batch keeps its stratum and its place in the audit.
    earlier_stratum: str | None = None
    is_drawn: bool = False


Strata = dict[Place, list[Candidate]]
ByModel = dict[str, list[Candidate]]


class JudgingUnfinished(Exception):
    """Too little is judged to stratify by. The message says what."""


def draw_audit(store: Store, settings: Settings, week: date) -> None:
    """Draw once for each batch of the week."""
    report_problems(store, "audit", [])
    if not store.value(NOT_YET_STRATIFIED, week=week):
        return
    if week < settings.first_week_with_text:
        message = f"The week of {week} gets no new sheets, as its text is not kept. See retention.text_weeks."
        report_problems(store, "audit", [Problem(message)])
        return
    batches: dict[int, ByModel] = defaultdict(lambda: defaultdict(list))
    traffic: dict[str, float] = defaultdict(float)
    routing_only = bool(settings.comparisons) and all(each.routing_only for each in settings.comparisons or ())
    for row in store.rows(CANDIDATES, week=week, criteria=list(settings.criteria), routing_only=routing_only):
        candidate = Candidate(**row)._replace(model=settings.model_name(row["model"]))
        batches[candidate.batch][candidate.model].append(candidate)
        traffic[candidate.model] += candidate.traffic
    variances = stratum_variances(store, settings, week)
    rng = np.random.default_rng(seed_of(settings.seed, "audit", week))
    rows = []
    try:
        for _, by_model in sorted(batches.items()):
            undrawn = {model: own for model, own in by_model.items() if not all(each.earlier_stratum for each in own)}
            rows += _draw_batch(undrawn, traffic, settings.labels, variances, rng) if undrawn else []
    except JudgingUnfinished as error:
        report_problems(store, "audit", [Problem(f"The sheets of {week} wait: {error}. Let judging finish.")])
        return
    is_redrawn = "trace_id IN (SELECT unnest($ids::VARCHAR[]))"
    store.replace(
        AUDIT_SAMPLE, [{"week": week} | row for row in rows], is_redrawn, ids=[row["trace_id"] for row in rows]
    )


def has_audit(store: Store, week: date) -> bool:
    return bool(store.value("SELECT count(*) FROM audit_sample WHERE week = $week", week=week))


def _draw_batch(
    by_model: ByModel,
    week_traffic: Mapping[str, float],
    labels: Labels,
    variances: Mapping[tuple[str, str], float],
    rng: np.random.Generator,
) -> list[Row]:
    """Rows of `audit_sample`. A batch gets as much of the week's labels as it has of the week's traffic."""
    traffic = {model: sum(each.traffic for each in own) for model, own in by_model.items()}
    budgets = {model: _part_of(labels.per_model, traffic[model] / week_traffic[model]) for model in by_model}
    total = None
    if labels.total is not None:
        total = _part_of(labels.total, sum(traffic.values()) / sum(week_traffic.values()))
        budgets = dict.fromkeys(by_model, total // len(by_model))
    strata: Strata = {}
    for model, candidates in by_model.items():
        if (judged := sum(each.is_judged for each in candidates)) < min(len(candidates), 2 * budgets[model]):
            raise JudgingUnfinished(f"only {judged} traces of {model} are judged")
        strata |= stratify([each for each in candidates if each.is_eligible or each.is_drawn], budgets[model])
    drawn = draw_within(strata, budgets, rng, total, variances)
    names = {each.trace_id: place.stratum for place, members in strata.items() for each in members}
    return [
        {
            "trace_id": each.trace_id,
            "stratum": names.get(each.trace_id, CUT if each.is_cut else NOT_ELIGIBLE),
            "in_audit": each.trace_id in drawn,
        }
        for candidates in by_model.values()
        for each in candidates
    ]


def _part_of(budget: int, share: float) -> int:
    # The rounding keeps a share of 1 that was added up in floats from asking for one more.
    return min(budget, max(ceil(round(budget * share, 6)), FEWEST_FOR_LATE_TRACES))


def stratify(candidates: Sequence[Candidate], budget: int) -> Strata:
    """Split one model's traces by group and verdicts, as finely as its labels allow."""
    failures = Counter(criterion for each in candidates for criterion in each.failed)

    def by_rarest_failure(each: Candidate) -> str:
        if each.failed:
            return f"fails {min(each.failed, key=failures.__getitem__)}"
        return "unscored" if each.is_unscored else "passes"

    def by_any_failure(each: Candidate) -> str:
        return "flagged" if each.failed or each.is_unscored else "passes"

    for with_doubts, rule in product((True, False), (by_rarest_failure, by_any_failure)):
        strata: Strata = defaultdict(list)
        for each in candidates:
            detail = ""
            if each.is_same_route:
                detail = SAME_ROUTE
            elif with_doubts and each.is_doubted:
                detail = DOUBTED
            name = each.earlier_stratum or rule(each) + detail
            strata[Place(each.model, each.group, each.paired, name)].append(each)
        if len(strata) * LABELS_PER_STRATUM <= budget:
            break
    return strata


def draw_within(
    strata: Strata,
    per_model: int | Mapping[str, int],
    rng: np.random.Generator,
    total: int | None = None,
    variances: Mapping[tuple[str, str], float] | None = None,
) -> set[str]:
    """Each stratum takes its lowest random tickets.

    The answers to a shadowed request share a ticket, so they are often labelled together, which shows where the router
    errs. Each stratum's draw is a simple random sample all the same.
    """
    sizes = {place: (sum(each.traffic for each in members), len(members)) for place, members in strata.items()}
    tickets: dict[str, float] = defaultdict(rng.random)
    counts = audit_counts(describe_strata(sizes, variances or {}), per_model, total)
    drawn = set()
    for (place, members), n in zip(strata.items(), counts, strict=True):
        own = np.array([tickets[each.request_id] for each in members]) if place.paired else rng.random(len(members))
        # Those that an earlier draw took are a random sample of the stratum too, and count towards it.
        is_drawn = np.array([each.is_drawn for each in members])
        own[is_drawn] = -1
        drawn |= {members[index].trace_id for index in np.argsort(own)[: max(n, is_drawn.sum())]}
    return drawn
