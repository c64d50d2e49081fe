"""The pipeline's own stages for one pass/fail criterion, called without Dagster and without a snapshot.

A simulation lives through hundreds of weeks, and those two take most of a small run. A test holds the figures to
those of a real run.
"""

from datetime import date

from judge_pipeline.analysis.calibration import Calibrations
from judge_pipeline.analysis.judges.accuracy import build_judge_accuracy
from judge_pipeline.analysis.observations import build_observations
from judge_pipeline.analysis.people.label_errors import build_label_errors
from judge_pipeline.analysis.rates.pass_rates import build_pass_rates
from judge_pipeline.analysis.rates.trends import build_trends
from judge_pipeline.analysis.routing.comparisons import build_comparisons
from judge_pipeline.judging.recorded.verdict_files import import_recorded_verdicts
from judge_pipeline.judging.weekly import judge_week
from judge_pipeline.labeling.draw.audit import draw_audit
from judge_pipeline.labeling.draw.second_looks import draw_second_looks
from judge_pipeline.labeling.draw.shared_set import draw_shared_set
from judge_pipeline.labeling.gold import decide_gold
from judge_pipeline.labeling.human_labels import match_labels
from judge_pipeline.labeling.returns.inbox import read_label_files
from judge_pipeline.labeling.rubrics import record_rubrics
from judge_pipeline.labeling.sheets.items import deal_items
from judge_pipeline.project import Project
from judge_pipeline.warehouse.store import Store
from testbed.projects import draw_week


def draw_and_deal(store: Store, project: Project, week: date) -> None:
    settings = project.settings
    import_recorded_verdicts(store, project)
    record_rubrics(store, settings)
    draw_week(store, project, week)
    judge_week(store, project, week)
    for stage in (draw_second_looks, draw_audit, draw_shared_set, deal_items):
        stage(store, settings, week)


def take_in_labels(store: Store, project: Project) -> None:
    read_label_files(store, project)
    match_labels(store)
    decide_gold(store, project.settings)


def analyse(store: Store, project: Project) -> None:
    build_label_errors(store, project.settings)
    calibrations = Calibrations(store, project.settings)
    for stage in (build_observations, build_judge_accuracy, build_pass_rates, build_comparisons, build_trends):
        stage(calibrations)
