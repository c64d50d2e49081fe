"""Tables of routing that was not deployed, and of where the deployed router errs."""

from judge_pipeline.schema.results import COST, DECISION, DELTA, LATENCY, MARGIN, N_LABELS, THETA, side_columns
from judge_pipeline.schema.shared import CI_HIGH, CI_LOW, CRITERION, REASON, WEEK
from judge_pipeline.schema.table import Column, Table, count, day, flag, number, text

FIRST_WEEK = day("first_week", "The first of the up to four audited weeks that are pooled.")
N_REQUESTS = count("n_requests", "Sampled requests behind the row.")

WHAT_IF_POLICIES = Table(
    "what_if_policies",
    "One row per week, criterion, what-if policy and threshold: the quality, cost and latency that it would have had.",
    ("week", "criterion", "policy", "threshold"),
    (
        WEEK,
        CRITERION,
        text("policy", "Its name under `what_if`."),
        number("threshold", "The value of `$threshold`, in a sweep."),
        FIRST_WEEK,
        text("design", "`shadow`, or `randomized` for a random slice."),
        N_REQUESTS,
        N_LABELS,
        Column("model_shares", "JSON", "The share of requests that it sends to each model."),
        THETA,
        CI_LOW,
        CI_HIGH,
        COST._replace(description="Mean cost of 1,000 requests, from the sample."),
        LATENCY._replace(description="95th percentile of latency, from the sample."),
        flag("on_frontier", "Whether no other threshold is both as cheap and better, going by `delta`, or else by θ̂."),
        DELTA,
        number("delta_low", "Its lower bound."),
        number("delta_high", "Its upper bound."),
        MARGIN,
        DECISION._replace(description="As in `policy_comparisons`, but for one look at one threshold."),
        *side_columns("baseline"),
        REASON,
        text("refused_for", "`data` where that cannot say how it would do, or `expression` where that fails."),
    ),
    published=True,
)

ROUTING_ERRORS = Table(
    "routing_errors",
    "One row per week, criterion, category and outcome: where the router erred on the shadowed requests.",
    ("week", "criterion", "category", "outcome"),
    (
        WEEK,
        CRITERION,
        text("category", "The kind of request, or `all`."),
        text("outcome", "`rightly_small`, `rightly_large`, `over_routed`, `under_routed` or `both_fail`."),
        FIRST_WEEK,
        N_REQUESTS,
        number("share", "The corrected share of requests with this outcome."),
        CI_LOW,
        CI_HIGH,
        number("wasted_per_1k_usd", "For `over_routed`: what the small model would have saved on 1,000 requests."),
        Column(
            "examples",
            "VARCHAR[]",
            "Up to three request ids: those shown by labels, then by verdicts if the share is above 0.",
        ),
        REASON,
    ),
    published=True,
)

COMPARISON_WAITS = Table(
    "comparison_waits",
    "One row per unsettled comparison of the latest week and length of wait: the labels that would settle it by then.",
    ("week", "criterion", "baseline", "candidate", "n_weeks"),
    (
        WEEK,
        CRITERION,
        text("baseline", "As in `policy_comparisons`."),
        text("candidate", "As in `policy_comparisons`."),
        count("n_weeks", "The further audited weeks: 1, 4 or 12."),
        count("labels_now", "The audit's labels a week today."),
        count(
            "labels_needed",
            "Those that it takes were Δ to stay, rounded up to two figures. NULL if the whole sample is too few.",
        ),
    ),
    published=True,
)

TABLES = (COMPARISON_WAITS, WHAT_IF_POLICIES, ROUTING_ERRORS)
