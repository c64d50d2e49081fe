"""SQL that reads names and numbers from cells. What could mean two things is NULL, with a cause."""

from judge_pipeline.ingest.table import SourceColumn

FLOAT_TYPES = ("FLOAT", "DOUBLE")
NUMBER_TYPES = (*FLOAT_TYPES, "DECIMAL", "INTEGER", "BIGINT", "SMALLINT", "TINYINT", "UINTEGER", "UBIGINT")
# How databases and data frames export a missing value.
NULL_WORDS = r"'', 'NULL', 'null', '\N', 'NaN', 'nan', 'N/A', 'n/a', '#N/A', '<NA>'"
# These can be a real category or policy, but not a real number, arm or request.
MORE_NULL_WORDS = f"{NULL_WORDS}, 'NA', 'None', '-'"

DECIMAL_COMMA = r"'[+-]?(\d+|\d{1,3}(\.\d{3})+),\d+([eE][+-]?\d+)?'"
GROUPED_BY_COMMAS = r"'[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?'"
EITHER_COMMA = r"'[+-]?[1-9]\d{0,2},\d{3}'"
EITHER_POINT = r"'[+-]?[1-9]\d{0,2}\.\d{3}'"


def name(column: SourceColumn, null_words: str = "''") -> str:
    """An id or a name, without padding."""
    text = column.text
    if column.type in FLOAT_TYPES:
        # A data frame turns whole numbers into floats as soon as one is missing.
        text = rf"regexp_replace({text}, '\.0$', '')"
    text = _trimmed(text)
    return f"CASE WHEN {text} NOT IN ({null_words}) THEN {text} END"


def group_name(column: SourceColumn) -> str:
    """A name that traffic is grouped by: two ways to encode an accent must not make two groups."""
    return f"nfc_normalize({name(column, NULL_WORDS)})"


def _trimmed(text: str) -> str:
    # trim() decodes every character, so it is kept from the cells that plainly need none.
    plain = f"{text} >= '!' AND {text} < '~' AND NOT suffix({text}, ' ') AND NOT suffix({text}, chr(160))"
    return f"CASE WHEN {plain} THEN {text} ELSE trim({text}) END"


def quoted(column: SourceColumn) -> str:
    """A cell as a message shows it."""
    return f"'''' || left({column.text}, 60) || ''''"


def has_decimal_comma(column: SourceColumn) -> str:
    digits = _digits(column)
    return f"""CASE WHEN contains({column.text}, ',')
        THEN regexp_full_match({digits}, {DECIMAL_COMMA}) AND NOT regexp_full_match({digits}, {EITHER_COMMA}) END"""


def number(column: SourceColumn, decimal_commas: bool) -> str:
    """Where the file has decimal commas, 1.234 is as doubtful as 1,234 always is."""
    if column.type.startswith(NUMBER_TYPES):
        return f"nullif({column.sql}::DOUBLE, 'NaN'::DOUBLE)"
    digits = _digits(column)
    plain = f"try_cast({column.text} AS DOUBLE)"
    return f"""nullif(CASE
        WHEN {decimal_commas} AND regexp_full_match({digits}, {EITHER_POINT}) THEN NULL
        WHEN {column.text} IS NULL OR {plain} IS NOT NULL THEN {plain}
        WHEN regexp_full_match({digits}, {EITHER_COMMA}) THEN NULL
        WHEN regexp_full_match({digits}, {GROUPED_BY_COMMAS}) THEN try_cast(replace({digits}, ',', '') AS DOUBLE)
        WHEN regexp_full_match({digits}, {DECIMAL_COMMA})
            THEN try_cast(replace(replace({digits}, '.', ''), ',', '.') AS DOUBLE)
        ELSE try_cast({digits} AS DOUBLE) END, 'NaN'::DOUBLE)"""


def amount_cause(label: str, column: SourceColumn) -> str:
    """WHEN clauses for an optional amount that `number` has read into the column `label`."""
    shown = f"'{label} ' || {quoted(column)}"
    out_of_range = f"WHEN {label} < 0 OR {label} > 1e15 THEN {shown} || ' is out of range. Correct it, or leave it out'"
    if column.type.startswith(NUMBER_TYPES):
        return out_of_range
    digits = _digits(column)
    return f"""{out_of_range}
        WHEN {label} IS NULL AND trim({column.text}) NOT IN ({MORE_NULL_WORDS}) THEN {shown} || CASE
            WHEN regexp_full_match({digits}, {EITHER_COMMA}) OR regexp_full_match({digits}, {EITHER_POINT})
            THEN ' is ambiguous: the mark may be for thousands or for decimals' ELSE ' is not a number'
        END || '. Write it like 1234.5'"""


def _digits(column: SourceColumn) -> str:
    return rf"regexp_replace({column.text}, '[\s\p{{Zs}}$'']', '', 'g')"
