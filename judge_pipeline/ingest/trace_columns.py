"""From a file's columns to a trace's: defaults, types and the causes for rejecting a row."""

from dataclasses import replace

from judge_pipeline.ingest import values
from judge_pipeline.ingest.layout import Layout
from judge_pipeline.ingest.limits import MAX_TRACE_BYTES, TEXT_BYTES, TOO_LARGE
from judge_pipeline.ingest.spelling import spelling_of
from judge_pipeline.ingest.table import InputTable, SourceColumn
from judge_pipeline.ingest.timestamps import timestamp_cause, with_timestamp
from judge_pipeline.schema.table import literal
from judge_pipeline.warehouse.store import Store

AMOUNTS = ("cost_usd", "latency_ms")
LAYOUT = Layout(
    required=("trace_id", "timestamp", "model", "input", "output"),
    optional=("request_id", "category", "policy", "arm", "reference", "context", *AMOUNTS, "call_failed"),
)
# The other columns are left out: the same value is text in one file type and a number in another.
CONTENT = ", ".join(name for name in LAYOUT.known if name != "call_failed")
# What a file of pairs has besides. In any other file, columns of these names are extra ones.
PAIR_COLUMNS = ("model_a", "model_b", "output_b")
PAIR_CONTENT = ", ".join(("is_pair", *PAIR_COLUMNS))
# What LiteLLM and Langfuse leave in place of the text that they do not keep.
CUT_MARKS = r"\(litellm_truncated |\.\.\.truncated by litellm|<truncated due to size exceeding limit>"
IS_CUT = f"""(regexp_matches(input, '{CUT_MARKS}') OR regexp_matches(output, '{CUT_MARKS}')
    OR is_pair AND regexp_matches(output_b, '{CUT_MARKS}'))"""


def key_of(id_column: str) -> str:
    """MD5, because DuckDB's own hash collides on numbered ids and may change between releases."""
    # md5_number_lower gives as good a key, but takes several times as long.
    return f"(md5_number({id_column}) >> 64)::UBIGINT"


def read_as_pairs(table: InputTable) -> InputTable:
    """Take a table for one of pairs if it has two outputs in place of one. Answer A is then its `output`."""
    if "output" in table.columns or not {"output_a", "output_b"} <= table.columns.keys():
        return table
    columns = dict(table.columns)
    columns["output"] = columns.pop("output_a").as_text()
    columns["model"] = SourceColumn("NULL::VARCHAR")
    return replace(table, columns=columns, has_pairs=True)


def trace_rows(store: Store, table: InputTable, only_rows: str | None = None) -> str:
    """A query with `row`, `cause` and a trace's columns. DuckDB reads only what the outer query uses."""
    column = table.column
    date_format, decimal_commas = spelling_of(store, table, decimal_comma_test(table))
    # Measuring the text of every row would give up what makes Parquet fast, so there only stored traces are measured.
    too_large = "" if table.is_columnar else f"WHEN {TEXT_BYTES} > {MAX_TRACE_BYTES} THEN {literal(TOO_LARGE)}"
    failed = values.name(column("call_failed"), values.MORE_NULL_WORDS)
    named = f"""
        SELECT *,
            {values.name(column("trace_id"))} AS trace_id,
            {values.name(column("request_id"), values.MORE_NULL_WORDS)} AS named_request,
            coalesce(try_cast({failed} AS BOOLEAN), false) AS call_failed,
            {_columns_of_a_pair(table) if table.has_pairs else _columns_of_a_single_answer(table)},
            coalesce({values.group_name(column("policy"))}, 'default') AS policy,
            coalesce({values.group_name(column("category"))}, 'none') AS category,
            coalesce({column("input").text}, '') AS input,
            coalesce({column("output").text}, '') AS output,
            nullif({column("reference").text}, '') AS reference,
            nullif({column("context").text}, '') AS context,
            {", ".join(f"{values.number(column(name), decimal_commas)} AS {name}" for name in AMOUNTS)}
        FROM ({table.scan(only_rows)})"""
    return f"""
        SELECT *, coalesce(named_request, trace_id) AS request_id, CASE
            WHEN fault IS NOT NULL THEN fault
            WHEN trace_id IS NULL THEN 'trace_id is empty. Give each trace an id'
            {timestamp_cause(column("timestamp"), date_format)}
            WHEN model IS NULL AND NOT is_pair THEN 'model is empty. Name the model that answered'
            WHEN {failed} IS NOT NULL AND try_cast({failed} AS BOOLEAN) IS NULL
                THEN 'call_failed ' || {values.quoted(column("call_failed"))} || ' is unknown. Write true or false'
            {too_large}
            WHEN arm NOT IN ('routed', 'random', 'shadow')
                THEN 'arm ' || {values.quoted(column("arm"))} || ' is unknown. Write routed, random or shadow'
            {" ".join(values.amount_cause(name, column(name)) for name in AMOUNTS if name in table.columns)}
        END AS cause
        FROM ({with_timestamp(named, column("timestamp"), date_format)})"""


def _columns_of_a_single_answer(table: InputTable) -> str:
    model = values.group_name(table.column("model"))
    arm = values.name(table.column("arm"), values.MORE_NULL_WORDS)
    return f"""coalesce({model}, CASE WHEN call_failed THEN 'unknown' END) AS model,
        coalesce(lower({arm}), 'routed') AS arm,
        false AS is_pair, NULL::VARCHAR AS model_a, NULL::VARCHAR AS model_b, NULL::VARCHAR AS output_b"""


def _columns_of_a_pair(table: InputTable) -> str:
    def text(name: str) -> SourceColumn:
        return SourceColumn(table.column(name).as_text().text)

    return f"""NULL::VARCHAR AS model, NULL::VARCHAR AS arm, true AS is_pair,
        {values.group_name(text("model_a"))} AS model_a, {values.group_name(text("model_b"))} AS model_b,
        coalesce({text("output_b").sql}, '') AS output_b"""


def extra_object(table: InputTable) -> tuple[str, dict[str, str]]:
    """SQL for the other columns as one JSON object, and the parameters that hold their names."""
    others = table.columns.keys() - set(LAYOUT.known)
    if table.has_pairs:
        others -= set(PAIR_COLUMNS)
    names = {f"extra_{place}": name for place, name in enumerate(sorted(others))}
    entries = ", ".join(f"${parameter}::VARCHAR, {table.columns[name].sql}" for parameter, name in names.items())
    return f"json_object({entries})", names


def unit_key(table: InputTable) -> str:
    """SQL for the digest of `unit_id`. The id stays among the extra columns, where redaction can reach it."""
    return key_of(values.name(table.column("unit_id").as_text(), values.MORE_NULL_WORDS))


def decimal_comma_test(table: InputTable) -> str | None:
    """Return SQL for whether a row shows that its file has decimal commas, or None if no row can."""
    tests = [values.has_decimal_comma(table.columns[name]) for name in AMOUNTS if name in table.columns]
    return " OR ".join(tests) if table.localised and tests else None


def has_row(store: Store, table: InputTable, test: str | None) -> bool:
    """Return whether any of the table's rows passes the test, if there is one."""
    return bool(test and store.value(f"SELECT true FROM ({table.scan()}) WHERE {test} LIMIT 1", **table.parameters))
