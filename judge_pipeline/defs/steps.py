"""What each asset does, and what it depends on. `assets.py` turns these into Dagster's own definitions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from judge_pipeline.analysis.judges.accuracy import build_judge_accuracy
from judge_pipeline.analysis.judges.challengers import build_challengers
from judge_pipeline.analysis.judges.probes import build_probes
from judge_pipeline.analysis.observations import build_observations
from judge_pipeline.analysis.people.agreement import build_agreement
from judge_pipeline.analysis.people.drift import build_drift
from judge_pipeline.analysis.quality import data as data_checks
from judge_pipeline.analysis.quality import judges as judge_checks
from judge_pipeline.analysis.quality import people as people_checks
from judge_pipeline.analysis.quality.check import Check
from judge_pipeline.analysis.rates.estimators import build_estimator_comparison
from judge_pipeline.analysis.rates.means import build_mean_scores
from judge_pipeline.analysis.rates.pass_rates import build_pass_rates
from judge_pipeline.analysis.rates.preferences import build_preferences
from judge_pipeline.analysis.rates.trends import build_trends
from judge_pipeline.analysis.routing.alternatives import build_routing_alternatives
from judge_pipeline.analysis.routing.comparisons import build_comparisons
from judge_pipeline.config.settings import Settings
from judge_pipeline.judging.composites import combine_criteria
from judge_pipeline.judging.recorded.verdict_files import import_recorded_verdicts
from judge_pipeline.judging.weekly import judge_again, judge_anchors, judge_labelled, judge_week, judging_stopped
from judge_pipeline.labeling.draw.audit import draw_audit
from judge_pipeline.labeling.draw.shared_set import draw_shared_set
from judge_pipeline.labeling.gold import decide_gold
from judge_pipeline.labeling.human_labels import match_labels
from judge_pipeline.labeling.returns.inbox import read_label_files
from judge_pipeline.labeling.rubrics import record_rubrics
from judge_pipeline.labeling.sheets.items import deal_items
from judge_pipeline.labeling.sheets.sheet_files import write_sheets
from judge_pipeline.pages.charts import Chart
from judge_pipeline.pages.report import write_reports
from judge_pipeline.privacy.retention import expire_text
from judge_pipeline.privacy.scrubbing import scrub
from judge_pipeline.project import Project
from judge_pipeline.schema import (
    challengers,
    erasure,
    judging,
    labeling,
    means,
    people,
    probes,
    problems,
    results,
    routing,
    slices,
    traces,
)
from judge_pipeline.schema.table import Table
from judge_pipeline.traces.index.indexing import index_trace_files
from judge_pipeline.traces.sample.lookup import fetch_labelled_traces
from judge_pipeline.traces.sample.placing import place_traces
from judge_pipeline.traces.sample.sampling import draw_sample
from judge_pipeline.traces.traffic.summary import summarize_traffic
from judge_pipeline.warehouse.publish import publish, read_warehouse
from judge_pipeline.warehouse.store import Store


class Run(NamedTuple):
    store: Store
    project: Project
    settings: Settings


class WeekRun(NamedTuple):
    store: Store
    project: Project
    settings: Settings
    week: date
    rejudge: bool


@dataclass(frozen=True)
class Step:
    """What spends money or people's time is `weekly`. The rest is rebuilt with `week` as a column."""

    name: str
    description: str
    work: Callable[..., Sequence[Chart] | None]
    group: str
    table: Table
    after: Sequence["Step"]
    weekly: bool
    checks: Sequence[Check]


STEPS: list[Step] = []


def step(
    group: str, table: Table, *after: Step, weekly: bool = False, checks: Sequence[Check] = ()
) -> Callable[[Callable[..., Sequence[Chart] | None]], Step]:
    def register(work: Callable[..., Sequence[Chart] | None]) -> Step:
        description = work.__doc__ or table.description
        STEPS.append(Step(work.__name__, description, work, group, table, after, weekly, checks))
        return STEPS[-1]

    return register


@step("inputs", erasure.ERASED_TRACES)
def redacted_text(run: Run) -> None:
    """One row per erased trace. Stored text meets any new pattern first, and an erasure that was cut short ends."""
    scrub(run.store, run.project)


@step("inputs", traces.TRACE_WEEKS, redacted_text)
def trace_files(run: Run) -> None:
    """One row per week in the trace files. Only new and changed files are read."""
    index_trace_files(run.store, run.project)
    place_traces(run.store, run.project)
    summarize_traffic(run.store, run.settings)


@step("inputs", judging.RECORDED_VERDICTS, redacted_text)
def recorded_verdicts(run: Run) -> None:
    import_recorded_verdicts(run.store, run.project)


@step("inputs", labeling.RUBRIC_VERSIONS)
def rubrics(run: Run) -> None:
    record_rubrics(run.store, run.settings)


@step("inputs", labeling.LABEL_EVENTS, rubrics, redacted_text)
def label_files(run: Run) -> None:
    """One row per label given or changed in a returned sheet or an import. Nothing is ever removed."""
    read_label_files(run.store, run.project)


@step("weekly_draw", traces.TRAFFIC, trace_files, weekly=True)
def trace_sample(run: WeekRun) -> None:
    """One row per model and policy: its true traffic and cost, and its sample. Late traces get a further draw."""
    draw_sample(run.store, run.project, run.week)
    summarize_traffic(run.store, run.settings)


@step("weekly_draw", judging.VERDICTS, trace_sample, recorded_verdicts, rubrics, weekly=True)
def verdicts(run: WeekRun) -> None:
    judge_week(run.store, run.project, run.week, run.rejudge)


@step("judges", judging.COMPOSITE_VERSIONS, verdicts)
def composite_versions(run: Run) -> None:
    combine_criteria(run.store, run.settings)


@step("judges", probes.PROBE_VERDICTS, verdicts, weekly=True)
def repeated_verdicts(run: WeekRun) -> None:
    judge_again(run.store, run.project, run.week)


@step("weekly_draw", labeling.AUDIT_SAMPLE, verdicts, label_files, weekly=True)
def audit_sample(run: WeekRun) -> None:
    if not judging_stopped(run.store):
        draw_audit(run.store, run.settings, run.week)


@step("weekly_draw", labeling.SHARED_SET, audit_sample, repeated_verdicts, weekly=True)
def shared_set(run: WeekRun) -> None:
    draw_shared_set(run.store, run.settings, run.week)


@step("weekly_draw", labeling.ITEMS, shared_set, weekly=True)
def sheets(run: WeekRun) -> None:
    """One row per line of a blind sheet: audit, shared and anchor items, shuffled together. Never overwritten."""
    deal_items(run.store, run.settings, run.week)
    write_sheets(run.store, run.project, run.week)


@step(
    "people",
    labeling.HUMAN_LABELS,
    sheets,
    label_files,
    checks=[people_checks.few_skipped, people_checks.sheets_have_owners],
)
def human_labels(run: Run) -> None:
    fetch_labelled_traces(run.store, run.project)
    match_labels(run.store)


@step(
    "people",
    labeling.GOLD_LABELS,
    human_labels,
    composite_versions,
    checks=[people_checks.labels_are_used, people_checks.rubric_changes_are_logged],
)
def gold_labels(run: Run) -> None:
    decide_gold(run.store, run.settings)


@step("people", people.ANNOTATOR_AGREEMENT, human_labels, checks=[people_checks.low_kappa])
def annotator_agreement(run: Run) -> None:
    build_agreement(run.store, run.settings)


@step("people", people.ANNOTATOR_DRIFT, human_labels, checks=[people_checks.annotator_drift])
def annotator_drift(run: Run) -> None:
    build_drift(run.store, run.settings)


@step(
    "judges",
    judging.JUDGE_VERSIONS,
    gold_labels,
    checks=[judge_checks.no_leak, judge_checks.judge_family, judge_checks.something_to_judge],
)
def labelled_verdicts(run: Run) -> None:
    """One row per judge version. Gives labelled traces the verdicts of new versions and of challengers."""
    judge_labelled(run.store, run.project)


@step("judges", probes.PROBE_VERDICTS, labelled_verdicts, weekly=True)
def anchor_verdicts(run: WeekRun) -> None:
    judge_anchors(run.store, run.project, run.week)


@step(
    "results",
    results.CALIBRATION_CELLS,
    gold_labels,
    verdicts,
    labelled_verdicts,
    checks=[judge_checks.unscored_share, people_checks.independent_labels],
)
def calibration_cells(run: Run) -> None:
    build_observations(run.store, run.settings)


@step(
    "judges",
    probes.JUDGE_PROBES,
    calibration_cells,
    anchor_verdicts,
    checks=[
        judge_checks.judge_stability,
        judge_checks.judge_drift,
        judge_checks.judge_bias,
        judge_checks.judge_ranks_like_people,
        judge_checks.judge_position_bias,
    ],
)
def judge_probes(run: Run) -> None:
    build_probes(run.store, run.settings)


@step("judges", challengers.JUDGE_COMPARISONS, calibration_cells, anchor_verdicts)
def judge_comparisons(run: Run) -> None:
    build_challengers(run.store, run.settings)


@step("results", results.JUDGE_ACCURACY, calibration_cells, judge_probes, checks=[judge_checks.weak_judge])
def judge_accuracy(run: Run) -> None:
    build_judge_accuracy(run.store, run.settings)


@step(
    "results",
    results.PASS_RATES,
    judge_accuracy,
    checks=[data_checks.stale_data, data_checks.traffic_is_whole, data_checks.whole_texts],
)
def pass_rates(run: Run) -> None:
    build_pass_rates(run.store, run.settings)


@step("results", results.POLICY_COMPARISONS, pass_rates)
def policy_comparisons(run: Run) -> None:
    build_comparisons(run.store, run.settings)


@step("results", means.MEAN_SCORES, calibration_cells)
def scores_and_win_rates(run: Run) -> None:
    """One row per week, score criterion and slice: the corrected mean. Also win rates, rankings and regret."""
    build_mean_scores(run.store, run.settings)
    build_preferences(run.store, run.settings)


@step("results", routing.WHAT_IF_POLICIES, pass_rates)
def what_if_policies(run: Run) -> None:
    build_routing_alternatives(run.store, run.settings)


@step("results", slices.FOUR_WEEK_RATES, pass_rates)
def slices_and_trends(run: Run) -> None:
    """One row per week and slice: the four-week mean. Also by category, against last week, and by other estimators."""
    build_trends(run.store, run.settings)
    build_estimator_comparison(run.store, run.settings)


@step(
    "published",
    erasure.ERASED_TRACES,
    policy_comparisons,
    what_if_policies,
    slices_and_trends,
    scores_and_win_rates,
    judge_comparisons,
    annotator_agreement,
    annotator_drift,
)
def expired_text(run: Run) -> None:
    """One row per erased trace. With `retention`, the text of old weeks goes before anything is published."""
    expire_text(run.store, run.project)
    scrub(run.store, run.project)


@step("published", results.PASS_RATES_HISTORY, expired_text)
def warehouse(run: Run) -> None:
    """One snapshot of every published table, as warehouse.duckdb. Earlier numbers stay in the history tables."""
    publish(run.store, run.project)


@step("published", problems.PROBLEMS, warehouse)
def report(run: Run) -> list[Chart]:
    """One HTML file a week in reports/: decisions, what needs attention, and charts."""
    with read_warehouse(run.project) as published:
        return write_reports(published, run.project)
