"""The judge's TPR and TNR on each model, tier and policy, and on all served traffic."""

from collections.abc import Iterator, Sequence

from judge_pipeline.analysis.calibration import RATES, Basis, CalibratedWeek, Calibrations, audit_of
from judge_pipeline.analysis.groups import TrafficGroup, is_audited
from judge_pipeline.analysis.result_rows import bounds, joined
from judge_pipeline.analysis.slicing import slices
from judge_pipeline.schema.results import JUDGE_ACCURACY
from judge_pipeline.stats.accuracy import Audit, Calibration, LabelledSet, accuracy
from judge_pipeline.warehouse.store import Row
from judge_pipeline.warehouse.writers import Writer

WRITER = Writer(writes=(JUDGE_ACCURACY,), reads=RATES)


def build_judge_accuracy(calibrations: Calibrations) -> None:
    calibrations.build(WRITER, JUDGE_ACCURACY, _rows)


def _rows(calibrated: CalibratedWeek) -> Iterator[Row]:
    evidence = calibrated.evidence
    for level, name, groups in slices(calibrated.groups):
        calibration, basis, note = _calibration(calibrated, groups)
        row = {"level": level, "name": name, "basis": basis, "reason": note}
        row["judge_version"] = calibrated.versions.judge_version
        if calibration is None:
            yield row | {"n_pass": 0, "n_fail": 0}
            continue
        rng = calibrated.generator([group.key.seed for group in groups])
        tpr, tnr, beats_chance = accuracy(calibration, rng, evidence.settings.confidence)
        weak = "these labels do not show the judge to be better than chance" if beats_chance is False else None
        n_pass, n_fail = calibration.counts
        yield {
            **row,
            **bounds(tpr, "tpr"),
            **bounds(tnr, "tnr"),
            "n_pass": n_pass,
            "n_fail": n_fail,
            "beats_chance": beats_chance,
            "reason": joined(note, tpr.reason, tnr.reason, weak),
        }


def _calibration(week: CalibratedWeek, groups: Sequence[TrafficGroup]) -> tuple[Calibration | None, Basis, str | None]:
    if week.is_exact:
        # Its verdicts would be measured against themselves.
        return None, "uncalibrated", None
    if is_audited(groups):
        left_out = sorted({group.key.model for group in groups if not group.has_labels})
        note = f"some traffic has no labels: {', '.join(left_out)}" if left_out else None
        return audit_of(groups), "audited", note
    carries = [week.carry(model) for model in sorted({group.key.model for group in groups})]
    note = joined(*(carry.note for carry in carries))
    audits = [carry.calibration for carry in carries if isinstance(carry.calibration, Audit)]
    test_sets = [carry.calibration for carry in carries if isinstance(carry.calibration, LabelledSet)]
    if audits:
        return Audit([group for audit in audits for group in audit.groups]), "carried", note
    if test_sets:
        return LabelledSet.merged(test_sets), "carried", note
    return None, "uncalibrated", note
