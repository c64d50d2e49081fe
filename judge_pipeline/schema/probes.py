"""Tables of how far a judge can be trusted, and of what it costs."""

from judge_pipeline.schema.shared import CI_HIGH, CI_LOW, CRITERION, JUDGE_VERSION, REASON, TRACE_ID, WEEK
from judge_pipeline.schema.table import Table, count, flag, number, text

JUDGE_ANCHORS = Table(
    "judge_anchors",
    "One row per human-labelled trace that a judge version is given afresh every week.",
    ("criterion", "judge_version", "trace_id"),
    (
        CRITERION,
        JUDGE_VERSION,
        TRACE_ID,
        text("label", "Its gold label."),
        text("verdict", "The judge's first verdict."),
    ),
    fact=True,
)

ROUND = count("round", "Which asking it is; 0 is the production verdict.")
VERDICT = text("verdict", "The verdict.")

STABILITY_VERDICTS = Table(
    "stability_verdicts",
    "One row each time a judge was asked about one of the week's traces, to see whether it keeps its verdict.",
    ("week", "criterion", "judge_version", "trace_id", "round"),
    (WEEK, CRITERION, JUDGE_VERSION, TRACE_ID, ROUND, VERDICT),
    fact=True,
)

ANCHOR_VERDICTS = Table(
    "anchor_verdicts",
    "One row per week and anchor that a judge was given afresh.",
    STABILITY_VERDICTS.key,
    STABILITY_VERDICTS.columns,
    fact=True,
)

PROBE_VERDICTS = Table(
    "probe_verdicts",
    "One row per verdict that was asked for again, to test the judge. No rate uses them.",
    ("week", "criterion", "judge_version", "probe", "trace_id", "round"),
    (WEEK, CRITERION, JUDGE_VERSION, text("probe", "`stability` or `anchors`."), TRACE_ID, ROUND, VERDICT),
    published=True,
    view="""
    SELECT *, 'stability' AS probe FROM stability_verdicts
    UNION ALL BY NAME
    SELECT *, 'anchors' AS probe FROM anchor_verdicts
    """,
)

JUDGE_PROBES = Table(
    "judge_probes",
    "One row per week, criterion, judge version and probe: is the judge stable, unchanged and unbiased?",
    ("week", "criterion", "judge_version", "probe"),
    (
        WEEK,
        CRITERION,
        JUDGE_VERSION,
        text("probe", "Such as `flip_rate`, `anchor_change`, `model_change`, `length_bias` or `model_bias:MODEL`."),
        number("value", "Its value."),
        CI_LOW,
        CI_HIGH,
        count("n_items", "The traces behind it."),
        flag("fired", "Whether it calls for attention."),
        REASON,
    ),
    published=True,
)

JUDGE_SPEND = Table(
    "judge_spend",
    "One row per week, criterion and judge model: calls, tokens and cost, probes and trials included.",
    ("week", "criterion", "model"),
    (
        WEEK._replace(description="The week whose budget paid."),
        CRITERION,
        text("model", "The judge model that was asked for."),
        text("reported_models", "The models that the provider says answered."),
        count("n_calls", "Answered calls."),
        count("input_tokens", "Tokens in the prompts."),
        count("output_tokens", "Tokens in the replies."),
        number("cost_usd", "The cost of the calls with a known price; NULL if none has one."),
        count("n_unpriced", "Calls with an unknown price."),
    ),
    published=True,
)

TABLES = (JUDGE_PROBES, JUDGE_SPEND, PROBE_VERDICTS, STABILITY_VERDICTS, ANCHOR_VERDICTS, JUDGE_ANCHORS)
