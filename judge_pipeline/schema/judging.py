"""Tables of judges, their calls and their verdicts."""

from judge_pipeline.schema.shared import CRITERION, FILE, JUDGE_VERSION, RUBRIC_VERSION, TRACE_ID, WEEK
from judge_pipeline.schema.table import Column, Table, count, flag, moment, number, text, words

ORDER = text("order", "For a pair, `ab` or `ba`: which was shown first. NULL for the two combined, and for no pair.")
REASONING = words("reasoning", "The judge's own explanation.")

WEEK_VERSIONS = Table(
    "week_versions",
    "One row each time a week takes a rubric and judge version for a criterion. The last is in force.",
    ("sequence",),
    (
        count("sequence", "The order of the rows."),
        WEEK,
        CRITERION,
        RUBRIC_VERSION,
        JUDGE_VERSION,
        moment("taken_at", "When the week took them."),
    ),
    fact=True,
    published=True,
)

RECORDED_VERDICTS = Table(
    "recorded_verdicts",
    "One row per verdict read from verdicts/. The last for a trace, criterion and judge counts.",
    ("sequence",),
    (
        count("sequence", "The order of arrival."),
        TRACE_ID,
        CRITERION,
        text("judge", "The name that `recorded:` refers to."),
        ORDER,
        text("verdict", "As in `verdicts`, or a score; NULL where the file had none."),
        REASONING,
        FILE,
    ),
    fact=True,
)

VERDICTS = Table(
    "verdicts",
    "One row per trace, criterion and judge version. A trace that still waits for its judge has no row.",
    ("trace_id", "criterion", "judge_version", "order"),
    (
        TRACE_ID,
        CRITERION,
        JUDGE_VERSION,
        ORDER,
        WEEK,
        text("verdict", "`pass`, `fail`, `a`, `b`, `tie`, `unscored`, or `scored` for a score with no `pass_at`."),
        number("score", "For a score criterion, the judge's score."),
        text("score_method", "`stated`, or `probability_weighted` where token probabilities were used."),
        flag("is_split", "Whether the judge's repeats, members or two orders disagreed."),
        words("reason", "Why the trace is unscored."),
        REASONING,
    ),
    # Old weeks are never judged again, so their verdicts are migrated like any fact.
    fact=True,
    published=True,
)

JUDGE_VERSIONS = Table(
    "judge_versions",
    "One row per judge version of a criterion, with all that is needed to run it again.",
    ("criterion", "judge_version"),
    (
        CRITERION,
        JUDGE_VERSION,
        RUBRIC_VERSION,
        text("kind", "`model`, `recorded`, `check`, `ensemble` or `composite`."),
        text("name", "The model, the recorded judge's name, or the check."),
        words("spec", "The rubric, the judge's settings and its prompt template. It holds no secret.", "JSON"),
        text("criterion_kind", "`pass_fail`, `score` or `pairwise`."),
        text("steps", "With `g_eval`, the evaluation steps that were generated once for it."),
        text("recipe", "A digest of the same without its few-shot examples."),
        Column("models", "VARCHAR[]", "The LLMs that it calls."),
        Column("requests", "VARCHAR[]", "What it asks each, as in the stored calls."),
        Column("example_ids", "VARCHAR[]", "The traces that are its few-shot examples."),
        moment("first_seen", "When a run first saw it."),
    ),
    fact=True,
    published=True,
)

JUDGE_CALLS = Table(
    "judge_calls",
    "One row per answered call to an LLM. Judge versions that ask the same thing share the row.",
    ("request", "trace_id", "order", "take"),
    (
        text("request", "A digest of the model, its address and parameters, the prompt template and the rubric."),
        TRACE_ID,
        ORDER,
        count("take", "0 for the first time the question was put, and so on for repeats."),
        WEEK._replace(description="The week whose budget paid for the call."),
        CRITERION._replace(description="The criterion that first needed the call."),
        text("model", "The model that was asked for."),
        text("reported_model", "The model that the provider says answered."),
        Column("parameters", "JSON", "The parameters that were really sent."),
        text("finish_reason", "The provider's, or `refusal`, `no_choices` or `context_overflow`."),
        words("raw_reply", "The reply's text, the refusal, or the provider's message. Verdicts are derived from it."),
        words("logprobs", "The reply's last tokens with their alternatives, where those were asked for.", "JSON"),
        count("input_tokens", "Tokens in the prompt."),
        count("output_tokens", "Tokens in the reply, reasoning included."),
        number("cost_usd", "What the call cost; NULL where the price is unknown."),
        moment("called_at", "When the reply came."),
    ),
    fact=True,
)

SIDE_JUDGES = Table(
    "side_judges",
    "One row per judge that pipeline.yaml runs beside the one in force.",
    ("criterion", "role", "name", "judge_version"),
    (
        CRITERION,
        text("role", "`challenger`, or `stratum` for a check that stratifies the audit."),
        text("name", "Its name."),
        JUDGE_VERSION,
        flag("is_free", "Whether it calls no LLM, and so judges the whole sample."),
    ),
)

RECORDED_APPLIED = Table(
    "recorded_applied",
    "One row: how far `verdicts` has caught up with `recorded_verdicts`.",
    ("sequence",),
    (count("sequence", "The last recorded verdict that was applied."),),
)

TABLES = (WEEK_VERSIONS, JUDGE_VERSIONS, SIDE_JUDGES, JUDGE_CALLS, RECORDED_VERDICTS, RECORDED_APPLIED, VERDICTS)
