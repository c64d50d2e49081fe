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
ARM = text("arm", "`routed` or `random`, which were served; `shadow`; or `pair` for two answers to compare.")
PAIRED = flag("paired", "Whether the request has a shadow answer. Such requests are sampled whole.")
CATEGORY = text("category", "The kind of request; `none` where traces name none.")
FILE = text("file", "The file, relative to the project folder.")
REASON = text("reason", "Why a number is NULL, or what to keep in mind about it.")
CI_LOW = number("ci_low", "Lower bound of the interval.")
CI_HIGH = number("ci_high", "Upper bound of the interval.")

BATCH = count("batch", "1 for the traces of the week's first draw. Those that came later are in further batches.")

GROUP = (LOGGED_MODEL, POLICY, ARM, PAIRED)
GROUP_KEY = tuple(column.name for column in GROUP)
