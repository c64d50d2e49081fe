"""Tables of production traffic."""

from judge_pipeline.schema.shared import (
    ARM,
    BATCH,
    CATEGORY,
    FILE,
    GROUP,
    GROUP_KEY,
    MODEL,
    PAIR,
    PAIRED,
    POLICY,
    SHOWN_ARM,
    SHOWN_MODEL,
    TRACE_ID,
    WEEK,
)
from judge_pipeline.schema.table import Column, Table, count, day, flag, moment, number, text, words

PAIR_OF_A_TRACE = (
    *PAIR,
    words("output_b", "For a pair, answer B."),
    text("trace_id_a", "For a pair that was made of a served and a shadow answer, the served one's trace."),
    text("trace_id_b", "For such a pair, the shadow answer's trace."),
)
PAIR_NAMES = tuple(column.name for column in PAIR_OF_A_TRACE)

TRACES = Table(
    "traces",
    "One row per trace that was sampled or has an imported label. No other trace's text is kept.",
    ("trace_id",),
    (
        TRACE_ID,
        WEEK,
        text("request_id", "The request that was answered; the trace's own id where traces name none."),
        moment("timestamp", "When the request came."),
        SHOWN_MODEL,
        POLICY,
        SHOWN_ARM,
        CATEGORY,
        words("input", "What the model was asked."),
        words("output", "What it answered; for a pair, answer A. Empty is a real answer."),
        words("reference", "A known good answer."),
        words("context", "What else the model was given."),
        number("cost_usd", "What the answer cost."),
        number("latency_ms", "How long it took."),
        words("extra", "The trace's other columns, as an object.", "JSON"),
        BATCH._replace(description="The batch of its week that counted it; NULL while none has."),
        Column("unit_key", "UBIGINT", "A digest of its `unit_id`, such as a customer or a session."),
        flag("is_cut", "Whether the tool that logged it left out part of its text. Nobody can judge it then."),
        flag("is_erased", "Whether its text and extra columns were removed, by `erase` or for their age."),
        *PAIR_OF_A_TRACE,
    ),
    fact=True,
    published=True,
)

TRACE_SIZES = Table(
    "trace_sizes",
    "One row per trace that was stored up to the latest draw. It shows how much memory the database needs.",
    ("trace_id",),
    (TRACE_ID, WEEK, count("n_bytes", "The size of its text and extra columns when it was stored.")),
)

TRACE_SAMPLE = Table(
    "trace_sample",
    "One row per trace in a week's random sample. Each batch of a week is drawn once.",
    ("trace_id",),
    (
        WEEK,
        TRACE_ID,
        PAIRED,
        number("sample_order", "Uniform on [0, 1) in each group and equal within a request. Work goes in this order."),
    ),
    fact=True,
)

TRAFFIC_COUNTS = (
    count("n_traces", "Distinct traces in the group."),
    count("n_sampled", "Those in the sample."),
    count("n_costed", "Those with a known cost."),
    number("cost_usd", "Their total cost."),
)

TRAFFIC = Table(
    "traffic",
    "One row per drawn week and group of traffic, counted over all traces, late ones too.",
    ("week", *GROUP_KEY),
    (WEEK, *GROUP, *TRAFFIC_COUNTS, *PAIR),
    published=True,
)

TRAFFIC_BATCHES = Table(
    "traffic_batches",
    "One row per week, batch and group of traffic: the traces that one draw counted and sampled.",
    ("week", "batch", *GROUP_KEY),
    (WEEK, BATCH, *GROUP, *PAIR, *TRAFFIC_COUNTS, count("n_late", "Those that arrived after the week's first draw.")),
    fact=True,
)

LATENCIES = Table(
    "latencies",
    "One row per week, batch and group: a histogram of all its latencies, so that any roll-up has a true p95.",
    ("week", "batch", *GROUP_KEY),
    (
        WEEK,
        BATCH,
        *GROUP,
        *PAIR,
        Column("latency_ms", "BIGINT[]", "The latencies seen, in whole milliseconds, ascending."),
        Column("n_traces", "BIGINT[]", "How many traces had each."),
    ),
    fact=True,
)

TRACE_WEEKS = Table(
    "trace_weeks",
    "One row per week that has traces in the source files, or was drawn.",
    ("week",),
    (
        WEEK,
        count("n_rows", "Valid rows in the source files, before duplicates are removed."),
        count("n_late", "Traces that arrived after the week's first draw. They count in its traffic."),
    ),
    published=True,
)

DRAWN_WEEKS = Table(
    "drawn_weeks",
    "One row per week that was drawn: is all of its traffic there, and sampled?",
    ("week",),
    (
        WEEK,
        count("n_batches", "1, and more where traces came late."),
        count("n_waiting", "Late traces that no draw has sampled. They widen the intervals by their share."),
        flag("needs_draw", "Whether the waiting traces are more than a sliver, so that the week is drawn again."),
        flag("is_complete", "False while usual traffic is missing and nobody has confirmed the gap."),
    ),
    published=True,
)

HELD_WEEKS = Table(
    "held_weeks",
    "One row per week that a run could not draw, for the first time or for its late traces.",
    ("week",),
    (WEEK, text("cause", "`no_traces`, `spill_over`, `unusable_file` or `clashing_traces`. `problems` says more.")),
    fact=True,
)

GAP = text("gap", "What is missing: a day, a model, or a model on a day.")

TRAFFIC_GAPS = Table(
    "traffic_gaps",
    "One row per drawn week and part of its usual traffic that is missing.",
    ("week", "gap"),
    (WEEK, GAP, flag("is_confirmed", "Whether `judge-pipeline confirm` has said that the gap is real.")),
    published=True,
)

CONFIRMED_GAPS = Table(
    "confirmed_gaps",
    "One row per gap that a user has confirmed as real.",
    ("week", "gap"),
    (WEEK, GAP, moment("confirmed_at", "When it was confirmed.")),
    fact=True,
)

WEEK_STARTS = Table(
    "week_starts",
    "One row per Monday that starts or ends a drawn week. It stays when `timezone` changes.",
    ("week",),
    (WEEK, moment("starts_at", "When the week starts.")),
    fact=True,
)

CHOSEN_COMPARISONS = Table(
    "chosen_comparisons",
    "One row per pair of policies that is compared when pipeline.yaml lists none. Their roles never change.",
    ("sequence",),
    (
        count("sequence", "The order in which they were chosen."),
        text("baseline", "The policy to compare with."),
        text("candidate", "The policy in question."),
    ),
    fact=True,
)

FILE_ID = count("file_id", "A digest of the file's name, size and time, and of the settings that it was read with.")
DAY = day("day", "The day, in the project's time zone.")
TRACE_KEY = Column("trace_key", "UBIGINT", "64 bits of the MD5 of the trace's id.")
FILE_PROBLEM = (
    words("problem", "What is wrong with the file; NULL if nothing is."),
    text("severity", "`warning`, or `bad_input` where the file is not used."),
)

TRACE_FILES = Table(
    "trace_files",
    "One row per file in traces/ or in another source, as it was last read.",
    ("file",),
    (
        FILE,
        FILE_ID,
        *FILE_PROBLEM,
        text("faulty_setting", "The key in pipeline.yaml that causes the problem, if the file itself does not."),
        text("options", "A digest of its `columns`, `where` and `unit`; NULL for several files that are read as one."),
    ),
)

PLACED_FILES = Table(
    "placed_files",
    "One row per trace file that has been checked against the weeks that are drawn.",
    ("file_id",),
    (FILE_ID, count("n_id_reusers", "The models that were known to reuse ids at that time.")),
)

TRACE_FILE_DAYS = Table(
    "trace_file_days",
    "One row per trace file, day and model that it has traces for.",
    ("file_id", "day", "model"),
    (FILE_ID, DAY, MODEL, count("n_rows", "Valid rows."), count("n_served", "Those that are no shadow answers.")),
)

DRAWN_DAYS = Table(
    "drawn_days",
    "One row per day of a drawn week and model. It outlives the files, and shows what traffic is usual.",
    ("day", "model"),
    (DAY, MODEL, count("n_served", "The most served rows that the files have held.")),
    fact=True,
)

SPAN_TRACE = text("trace", "The id that a tracing tool gave to all the spans of a trace.")

TRACE_PARTS = Table(
    "trace_parts",
    "One row per file of spans and trace that has spans in it.",
    ("file_id", "trace"),
    (
        FILE_ID,
        SPAN_TRACE,
        Column("records", "BIGINT[]", "The file's records that hold those spans."),
        Column("spans", "UBIGINT", "A digest of which spans they are."),
    ),
)

SPLIT_TRACES = Table(
    "split_traces",
    "One row per trace whose spans lie in several files, and each of those files.",
    ("file_id", "trace"),
    (FILE_ID, SPAN_TRACE, text("joined", "The name under which those files are read together.")),
)

TRACE_INDEX = Table(
    "trace_index",
    "One row per row of a trace file: all that counting and sampling need, and none of its text.",
    ("file_id", "row"),
    (
        FILE_ID,
        count("row", "Its row in that file."),
        DAY,
        TRACE_KEY,
        Column("request_key", "UBIGINT", "The same digest of the request's id; NULL where the trace names none."),
        MODEL,
        POLICY,
        ARM,
        *PAIR,
        number("cost_usd", "What the answer cost."),
        number("latency_ms", "How long it took."),
        flag("call_failed", "Whether the call gave no answer. Such rows are here only while their file is being read."),
        flag(
            "is_own_call", "Whether it is a call of our judge. Such rows are here only while their file is being read."
        ),
        text("cause", "Why the row is rejected. Such rows are here only while their file is being read."),
        SPAN_TRACE._replace(description="For a row from one file of spans, its trace as in `trace_parts`."),
        Column("call_key", "UBIGINT", "The digest of a gateway's own id for the call, where it logs one."),
        Column("provider_key", "UBIGINT", "For such a call, the digest of the id that its provider gave it."),
        moment("called_at", "For such a call, when it was made."),
    ),
)

FAILED_TRACES = Table(
    "failed_traces",
    "One row per failed call in a trace file. Those of a drawn week outlive their file.",
    ("file_id", "trace_key"),
    (FILE_ID, WEEK, TRACE_KEY, MODEL),
    fact=True,
)

FAILED_CALLS = Table(
    "failed_calls",
    "One row per week and model that had production calls with no answer. They are in no sample or pass rate.",
    ("week", "model"),
    (WEEK, MODEL, count("n_failed", "Distinct calls that failed.")),
    published=True,
)

ID_REUSERS = Table(
    "id_reusers",
    "One row per model whose provider has given one id to several calls. Its calls go by the gateway's ids.",
    ("model",),
    (MODEL,),
    fact=True,
)

SEEN_TRACES = Table(
    "seen_traces",
    "One row per trace that a draw has counted or passed over. It tells a re-export from a late trace.",
    ("week", "trace_key"),
    (WEEK, TRACE_KEY, BATCH._replace(description="The batch that counted it; NULL if it was passed over."), PAIRED),
    fact=True,
)

LATE_TRACES = Table(
    "late_traces",
    "One row per trace that arrived after its week was drawn, until a further draw takes it.",
    ("week", "trace_key"),
    (
        WEEK,
        TRACE_KEY,
        FILE._replace(description="The file that brought it."),
        MODEL._replace(
            description="The model; NULL for a pair, and where format 1 noted the trace and its file is gone."
        ),
        POLICY,
        ARM,
        *PAIR,
        number("cost_usd", "What the answer cost."),
        number("latency_ms", "How long it took."),
    ),
    fact=True,
)

RELEASED_TRACES = Table(
    "released_traces",
    "One row per trace that has left the batch that counted it, until another batch does.",
    ("trace_key",),
    (TRACE_KEY, text("came_from", "That week and batch. Traces from one batch are drawn together again.")),
    fact=True,
)

MISSING_TRACES = Table(
    "missing_traces",
    "One row per labelled trace that no file holds.",
    ("trace_id",),
    (TRACE_ID, text("searched", "A digest of the trace files that were searched for it.")),
)

VERDICT_FILES = Table(
    "verdict_files",
    "One row per file in verdicts/, as it was last read.",
    ("file",),
    (FILE, FILE_ID, text("content", "A digest of its bytes and of the same settings."), *FILE_PROBLEM),
)

TABLES = (
    TRACES,
    TRACE_SIZES,
    TRACE_SAMPLE,
    TRAFFIC,
    TRAFFIC_BATCHES,
    LATENCIES,
    TRACE_WEEKS,
    DRAWN_WEEKS,
    HELD_WEEKS,
    TRAFFIC_GAPS,
    CONFIRMED_GAPS,
    WEEK_STARTS,
    CHOSEN_COMPARISONS,
    TRACE_FILES,
    PLACED_FILES,
    TRACE_FILE_DAYS,
    DRAWN_DAYS,
    TRACE_PARTS,
    SPLIT_TRACES,
    TRACE_INDEX,
    FAILED_TRACES,
    FAILED_CALLS,
    ID_REUSERS,
    SEEN_TRACES,
    LATE_TRACES,
    RELEASED_TRACES,
    MISSING_TRACES,
    VERDICT_FILES,
)
