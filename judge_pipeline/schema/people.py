"""Tables of how well people agree, with each other and with themselves."""

from judge_pipeline.schema.shared import ANNOTATOR, CI_HIGH, CI_LOW, CRITERION, REASON, RUBRIC_VERSION, TRACE_ID, WEEK
from judge_pipeline.schema.table import Table, count, day, number, text, words

# People's error rates are measured over this many labelled weeks.
WEEKS_OF_ERRORS = 8
FIRST_WEEK = day("first_week", "The first of the labelled weeks that the row rests on. They are eight at most.")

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
        number("traffic_value", "`value` weighted to the traffic. The shared set itself is rich in hard cases."),
        number("traffic_value_low", "Its lower bound."),
        number("traffic_value_high", "Its upper bound."),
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

LABEL_ERRORS = Table(
    "label_errors",
    "One row per labelled week and pass/fail criterion: how often that week's first labels are wrong. θ̂ allows for it.",
    ("week", "criterion"),
    (
        WEEK,
        CRITERION,
        RUBRIC_VERSION,
        FIRST_WEEK,
        count("n_read_again", "Items with a second label or a ruling."),
        count("n_differing", "Those whose labels are not all alike."),
        number("false_pass", "The chance that a true Fail is labelled Pass."),
        number("false_pass_low", "Its lower bound."),
        number("false_pass_high", "Its upper bound."),
        number("false_fail", "The chance that a true Pass is labelled Fail."),
        number("false_fail_low", "Its lower bound."),
        number("false_fail_high", "Its upper bound."),
        REASON,
    ),
    published=True,
)

LABEL_VALUES = Table(
    "label_values",
    "One row per audit or shared item whose label is corrected for people's errors.",
    ("trace_id", "criterion", "rubric_version"),
    (
        WEEK,
        TRACE_ID,
        CRITERION,
        RUBRIC_VERSION,
        number("value", "On average it is 1 for a true Pass and 0 for a true Fail."),
        number("shift", "How far the uncertainty in the error rates may move it, as a standard deviation."),
    ),
)

ANNOTATOR_ERRORS = Table(
    "annotator_errors",
    "One row per labelled week, pass/fail criterion, annotator and label: how often that label is overturned.",
    ("week", "criterion", "annotator", "label"),
    (
        WEEK,
        CRITERION,
        ANNOTATOR,
        text("label", "`pass` or `fail`."),
        FIRST_WEEK,
        count("n_labels", "The audit and shared items that the person gave this label."),
        count("n_checked", "Those that were read again or ruled on."),
        count("n_overturned", "Those whose gold label is now the other one."),
        count("n_open", "Those that are disputed. They count as ½ in the rate, and as either in its bounds."),
        number("overturn_rate", "The share of all of these labels that would be overturned, were all read again."),
        CI_LOW,
        CI_HIGH,
        REASON,
    ),
    published=True,
)

ANNOTATOR_READS = Table(
    "annotator_reads",
    "One row per week and person: the rows that they read and answered.",
    ("week", "annotator"),
    (
        WEEK._replace(description="The sheet's week, or for a ruling the trace's."),
        ANNOTATOR,
        count("n_read", "All of their rows, on however many criteria."),
        count("n_audit", "Audit items."),
        count("n_shared", "Items of the shared set."),
        count("n_anchors", "Anchors."),
        count("n_second_looks", "Second and third looks."),
        count("n_rulings", "Traces that they ruled on as the adjudicator."),
    ),
    published=True,
)

TABLES = (
    ANNOTATOR_AGREEMENT,
    ANNOTATOR_DRIFT,
    ANNOTATOR_DRIFT_BY_TIER,
    ANCHOR_FLIPS,
    LABEL_ERRORS,
    LABEL_VALUES,
    ANNOTATOR_ERRORS,
    ANNOTATOR_READS,
)
