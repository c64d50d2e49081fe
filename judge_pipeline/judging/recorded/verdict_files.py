"""Take in the verdicts that another tool recorded."""

import hashlib
from contextlib import suppress
from pathlib import Path

from judge_pipeline.config.section import encoding_of
from judge_pipeline.config.settings import fold
from judge_pipeline.hashing import digest
from judge_pipeline.ingest import values
from judge_pipeline.ingest.errors import UnreadableFileError, explained_errors
from judge_pipeline.ingest.files import open_table
from judge_pipeline.ingest.layout import Layout
from judge_pipeline.ingest.rejections import file_problem, forget_rejections, reject_rows
from judge_pipeline.ingest.table import InputTable
from judge_pipeline.judging.recorded.verdict_values import DEFAULT_KIND, RULES
from judge_pipeline.progress import track
from judge_pipeline.project import Project, input_files
from judge_pipeline.redaction import redact
from judge_pipeline.schema.judging import RECORDED_VERDICTS
from judge_pipeline.schema.table import literal
from judge_pipeline.schema.traces import VERDICT_FILES
from judge_pipeline.warehouse.problems import Problem, report_problems
from judge_pipeline.warehouse.rewriting import rewrite_column
from judge_pipeline.warehouse.store import Store
from judge_pipeline.warehouse.writers import Writer

WRITER = Writer(
    writes=(RECORDED_VERDICTS, VERDICT_FILES),
    reads=("erased_traces",),
)

STAGE = "recorded verdicts"
LAYOUT = Layout(required=("trace_id", "criterion", "judge", "verdict"), optional=("order", "reasoning"))
KEY = 'trace_id, criterion, judge, "order"'


def import_recorded_verdicts(store: Store, project: Project) -> None:
    """Append what is new or changed in verdicts/ to `recorded_verdicts`."""
    paths = input_files(project.verdicts)
    known = set(store.column("SELECT file_id FROM verdict_files"))
    with track("Reading recorded verdicts", len(paths)) as advance:
        for path in paths:
            with suppress(FileNotFoundError):
                file_id = _file_id(project, path)
                if file_id not in known:
                    _import_file(store, project, path, file_id)
            advance(1)
    with store.transaction():
        # Gone files are forgotten last, so that a renamed file is known by its content.
        for file in set(store.column("SELECT file FROM verdict_files")) - set(map(project.name_of, paths)):
            store.execute("DELETE FROM verdict_files WHERE file = $file", file=file)
            forget_rejections(store, STAGE, file)
        found = store.rows("SELECT problem AS message, severity FROM verdict_files WHERE problem NOTNULL ORDER BY file")
        report_problems(store, STAGE, [Problem(**each) for each in found])


def _file_id(project: Project, path: Path) -> int:
    """Return a number that changes when the file has to be read again."""
    status = path.stat()
    version = project.name_of(path), status.st_size, status.st_mtime_ns
    return int(digest(*version, _reading_settings(project, path), length=15), 16)


def _reading_settings(project: Project, path: Path) -> object:
    encoding = encoding_of(project.name_of(path), project.settings.encoding)
    return encoding, {name: each.kind for name, each in project.settings.criteria.items()}


def _import_file(store: Store, project: Project, path: Path, file_id: int) -> None:
    file = project.name_of(path)
    try:
        with explained_errors(), path.open("rb") as stream:
            sha256 = hashlib.file_digest(stream, "sha256").hexdigest()
        content = digest(sha256, _reading_settings(project, path), length=32)
        twins = store.rows("SELECT severity FROM verdict_files WHERE content = $content", content=content)
        if any(twin["severity"] is None for twin in twins):
            with store.transaction():
                forget_rejections(store, STAGE, file)
                _remember(store, file, file_id, content, None)
            return
        with open_table(store, project, path, LAYOUT) as table, store.transaction():
            _stage_rows(store, project, table)
            _clean_reasoning(store, project.settings.traces.redact)
            forget_rejections(store, STAGE, file)
            problem = reject_rows(store, STAGE, file, "FROM arrived")
            # A twin with bad rows is read only to list them under this file's name.
            if not twins and not (problem and problem.severity == "bad_input"):
                _append_changes(store, file)
            store.execute("DROP TABLE arrived")
            _remember(store, file, file_id, content, problem)
    except UnreadableFileError as error:
        with store.transaction():
            forget_rejections(store, STAGE, file)
            _remember(store, file, file_id if error.lasting else None, None, file_problem(file, error))


def _stage_rows(store: Store, project: Project, table: InputTable) -> None:
    column = table.column
    cells = f"""
        SELECT row, fault, {values.name(column("trace_id"))} AS trace_id, {values.name(column("judge"))} AS judge,
            {values.name(column("criterion"))} AS spelling,
            lower({values.name(column("order"), values.MORE_NULL_WORDS)}) AS "order",
            lower({values.name(column("verdict"), values.MORE_NULL_WORDS)}) AS written,
            {values.quoted(column("verdict"))} AS shown, nullif({column("reasoning").text}, '') AS reasoning
        FROM ({table.scan()})"""
    criteria = project.settings.criteria
    names = {fold(name): name for name in criteria}
    spellings = store.column(f"SELECT DISTINCT spelling FROM ({cells}) WHERE spelling NOTNULL", **table.parameters)
    matched = {spelling: names[fold(spelling)] for spelling in spellings if fold(spelling) in names}
    verdicts = " ".join(f"WHEN '{kind}' THEN {rule.verdict}" for kind, rule in RULES.items())
    expected = " ".join(f"WHEN '{kind}' THEN {literal(rule.expected)}" for kind, rule in RULES.items())
    store.execute(
        f"""CREATE TEMP TABLE arrived AS
        SELECT row, trace_id, coalesce(name, spelling) AS criterion, judge, "order", reasoning, written,
            CASE coalesce(kind, '{DEFAULT_KIND}') {verdicts} END AS verdict,
            CASE
                WHEN fault IS NOT NULL THEN fault
                WHEN trace_id IS NULL THEN 'trace_id is empty. Name the trace that was judged'
                WHEN spelling IS NULL THEN 'criterion is empty. Name it as pipeline.yaml does'
                WHEN judge IS NULL THEN 'judge is empty. Write the name that `recorded:` gives'
                WHEN "order" NOT IN ('ab', 'ba') THEN 'order is not ab or ba. Correct it, or leave it empty'
                WHEN written IS NOT NULL AND verdict IS NULL THEN 'verdict ' || shown || ' ' || CASE kind {expected} END
            END AS cause
        FROM ({cells}) LEFT JOIN (
            SELECT unnest($spellings::VARCHAR[]) AS spelling, unnest($names::VARCHAR[]) AS name,
                unnest($kinds::VARCHAR[]) AS kind
        ) USING (spelling)""",
        spellings=list(matched),
        names=list(matched.values()),
        kinds=[criteria[name].kind for name in matched.values()],
        **table.parameters,
    )


def _clean_reasoning(store: Store, patterns: list[str]) -> None:
    """The other tool saw the whole trace, and may quote it."""
    store.execute("UPDATE arrived SET reasoning = NULL WHERE trace_id IN (SELECT trace_id FROM erased_traces)")
    if patterns:
        for column in ("reasoning", "cause"):
            rewrite_column(store, "arrived", column, lambda text: redact(text, patterns))


def _append_changes(store: Store, file: str) -> None:
    """A verdict that this file gave before is no news, so a growing file does not undo another's correction."""
    columns = f"{KEY}, verdict, reasoning"
    stored = "FROM recorded_verdicts SEMI JOIN arrived USING (trace_id, criterion, judge)"
    is_latest = f"QUALIFY sequence = max(sequence) OVER (PARTITION BY {KEY})"
    store.execute(
        f"""INSERT INTO recorded_verdicts BY NAME
        SELECT $first - 1 + row_number() OVER (ORDER BY {KEY}) AS sequence, *, $file AS file FROM (
            -- Other values of a criterion that is not in the settings wait until it is: the file is then read again.
            SELECT {columns} FROM arrived WHERE cause IS NULL AND (written IS NULL OR verdict IS NOT NULL)
            QUALIFY row = max(row) OVER (PARTITION BY {KEY})
            EXCEPT SELECT {columns} {stored} {is_latest}
            EXCEPT SELECT {columns} {stored} WHERE file = $file {is_latest}
        )""",
        first=store.next_sequence(RECORDED_VERDICTS),
        file=file,
    )


def _remember(store: Store, file: str, file_id: int | None, content: str | None, problem: Problem | None) -> None:
    message, severity = problem or (None, None)
    row = {"file": file, "file_id": file_id, "content": content, "problem": message, "severity": severity}
    store.replace(VERDICT_FILES, [row], "file = $file", file=file)
