"""The corrected pass rate of each model, tier and policy, and of all served traffic."""

from collections.abc import Iterator, Sequence

from judge_pipeline.analysis.calibration import RATES, CalibratedWeek, Calibrations
from judge_pipeline.analysis.evidence import COST_AND_LATENCY
from judge_pipeline.analysis.groups import TrafficGroup, total
from judge_pipeline.analysis.result_rows import interval, joined, unsure_note
from judge_pipeline.analysis.slicing import slices
from judge_pipeline.schema.results import PASS_RATES
from judge_pipeline.warehouse.store import Row
from judge_pipeline.warehouse.writers import Writer

WRITER = Writer(writes=(PASS_RATES,), reads=(*RATES, *COST_AND_LATENCY, "drawn_weeks"))


def build_pass_rates(calibrations: Calibrations) -> None:
    calibrations.build(WRITER, PASS_RATES, _rows)


def _rows(calibrated: CalibratedWeek) -> Iterator[Row]:
    evidence = calibrated.evidence
    for level, name, groups in slices(calibrated.groups):
        rate = calibrated.rate(groups)
        judged = total(groups, "n_sampled")
        unscored = total(groups, "n_sampled", "unscored")
        unsure = total(groups, "n_unsure")
        is_corrected = rate.basis == "audited" and any(row.gold_shift for group in groups for row in group.counts)
        yield {
            "level": level,
            "name": name,
            "n_traces": sum(group.n_traces for group in groups),
            "n_judged": judged,
            "n_unscored": unscored,
            "n_labels": rate.n_labels,
            "n_unsure": unsure,
            "basis": rate.basis,
            "reason": joined(
                calibrated.gap_note,
                rate.reason,
                f"{unscored} of {judged} traces are unscored" if unscored else None,
                unsure_note(unsure) if rate.basis == "audited" else None,
                "it allows for people's errors, which are in `label_errors`" if is_corrected else None,
            ),
            "is_complete": calibrated.is_complete,
            "width_floor": None if rate.basis == "uncalibrated" else round(rate.distribution.floor, 9),
            **raw_rates(groups),
            **interval(rate.estimate(evidence.settings.confidence), "theta"),
            **evidence.cost_and_latency(groups),
            **calibrated.versions._asdict(),
        }


def raw_rates(groups: Sequence[TrafficGroup]) -> Row:
    def traffic_with(verdict: str) -> float:
        return sum(
            group.n_traces * group.total("n_sampled", verdict) / (group.total("n_sampled") or 1) for group in groups
        )

    passed = traffic_with("pass")
    failed = traffic_with("fail")
    unscored = traffic_with("unscored")
    judged = passed + failed + unscored
    return {
        "raw_rate": passed / (passed + failed) if passed + failed else None,
        "raw_low": passed / judged if judged else None,
        "raw_high": (passed + unscored) / judged if judged else None,
    }
