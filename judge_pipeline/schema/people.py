"""Tables of how well people agree, with each other and with themselves."""

from judge_pipeline.schema.shared import ANNOTATOR, CI_HIGH, CI_LOW, CRITERION, REASON, RUBRIC_VERSION, TRACE_ID, WEEK
from judge_pipeline.schema.table import Table, count, number, text, words

DRIFT_COLUMNS = (
    count("n_anchors", "Anchors labelled both then and now."),
    number("self_kappa", "Cohen's kappa between their first labels and these."),
    count("fail_to_pass", "Anchors that they failed at first and pass now, or score higher."),
    count("pass_to_fail", "Anchors that they passed at first and fail now, or score lower."),
    number("p_value", "Exact two-sided sign test on the flips."),
    text("direction", "`lenient` or `strict` from three net flips on, else `none`."),
    REASON,
)

ANNOTATOR_AGREEMENT = Table(
    "annotator_agreement",
    "One row per week, criterion, category, raters and statistic, on first blind labels.",
    ("week", "criterion", "rubric_version", "category", "raters", "statistic"),
    (
        WEEK,
        CRITERION,
        RUBRIC_VERSION,
        text("category", "The kind of request, or `all`."),
        text("raters", "`all`, or two names joined by ` & `."),
        text(
            "statistic",
            "`percent`, `cohen_kappa`, `fleiss_kappa`, `krippendorff_alpha`, `gwet_ac1` or `weighted_kappa`.",
        ),
        number("value", "Its value; `percent` is from 0 to 1."),
        CI_LOW,
        CI_HIGH,
        count("n_items", "Items with a decided label from at least two of the raters."),
        REASON,
    ),
    published=True,
)

ANNOTATOR_DRIFT = Table(
    "annotator_drift",
    "One row per week with anchors, criterion and annotator: each person against their own first labels.",
    ("week", "criterion", "annotator"),
    (WEEK, CRITERION, ANNOTATOR, *DRIFT_COLUMNS),
    published=True,
)

TIER = text("tier", "The tier of the model that answered.")

ANNOTATOR_DRIFT_BY_TIER = Table(
    "annotator_drift_by_tier",
    "One row per week with anchors, criterion, annotator and tier: is someone growing lenient towards one tier?",
    ("week", "criterion", "annotator", "tier"),
    (WEEK, CRITERION, ANNOTATOR, TIER, *DRIFT_COLUMNS),
    published=True,
)

ANCHOR_FLIPS = Table(
    "anchor_flips",
    "One row per anchor that a person labelled otherwise than at first.",
    ("week", "criterion", "annotator", "trace_id"),
    (
        WEEK,
        CRITERION,
        ANNOTATOR,
        TRACE_ID,
        TIER,
        text("label_before", "Their first label."),
        text("label_now", "Their label in this week."),
        words("note", "Their note in this week."),
    ),
    published=True,
)

TABLES = (ANNOTATOR_AGREEMENT, ANNOTATOR_DRIFT, ANNOTATOR_DRIFT_BY_TIER, ANCHOR_FLIPS)
