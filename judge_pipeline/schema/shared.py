"""Columns that mean the same in every table."""

from judge_pipeline.schema.table import count, day, flag, number, text

WEEK = day("week", "The Monday that starts the week, in the project's time zone.")
TRACE_ID = text("trace_id", "The trace's id in the source files.")
CRITERION = text("criterion", "The criterion's name in pipeline.yaml.")
RUBRIC_VERSION = text("rubric_version", "A digest of the rubric's wording.")
JUDGE_VERSION = text("judge_version", "A digest of the judge's prompt, model and settings.")
ANNOTATOR = text("annotator", "The person who labels.")
MODEL = text("model", "The production model that answered.")
LOGGED_MODEL = text("model", "The production model as the traces name it, before `aliases`.")
POLICY = text("policy", "The routing policy; `default` where traces name none.")
ARM = text("arm", "`routed` or `random`, which were served; or `shadow`. NULL for a pair.")
PAIRED = flag("paired", "Whether the request has a shadow answer. Such requests are sampled whole.")
CATEGORY = text("category", "The kind of request; `none` where traces name none.")
FILE = text("file", "The file, relative to the project folder.")
REASON = text("reason", "Why a number is NULL, or what to keep in mind about it.")
CI_LOW = number("ci_low", "Lower bound of the interval.")
CI_HIGH = number("ci_high", "Upper bound of the interval.")

BATCH = count("batch", "1 for the traces of the week's first draw. Those that came later are in further batches.")

# Only `traces`, `traffic` and `calibration_cells` show a pair so, and only once they are published.
SHOWN_MODEL = LOGGED_MODEL._replace(description=f"{LOGGED_MODEL.description} A pair is published as `A vs B`.")
SHOWN_ARM = ARM._replace(
    description="`routed` or `random`, which were served; or `shadow`. A pair is published as `pair`."
)

IS_PAIR = flag("is_pair", "Whether it is two answers to compare, and not one.")
PAIR = (
    IS_PAIR,
    text("model_a", "For a pair, the model of answer A as the traces name it, if they do."),
    text("model_b", "The same for answer B."),
)

# A group of traffic has these columns and those of `PAIR`.
GROUP = (SHOWN_MODEL, POLICY, SHOWN_ARM, PAIRED)
MODELS = ("model", "model_a", "model_b")
# What a trace itself says of its group. `paired` depends on the other answers to its request.
OWN_GROUP_KEY = (*MODELS, "policy", "arm", "is_pair")
GROUP_KEY = (*OWN_GROUP_KEY, "paired")
POOL = text("pool", "The name under which its model was sampled together with other small ones; else NULL.")
