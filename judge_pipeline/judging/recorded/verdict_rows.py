"""Turn a table of another tool's verdicts into the temporary table `arrived`, with a cause on each bad row."""

from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from judge_pipeline.config.judges import Judge
from judge_pipeline.config.settings import Settings, fold
from judge_pipeline.criteria import DEFAULT_KIND
from judge_pipeline.criteria.sql import by_kind, recorded_verdict
from judge_pipeline.criteria.values import value_key_sql
from judge_pipeline.ingest import values
from judge_pipeline.ingest.errors import UnreadableFileError
from judge_pipeline.ingest.files import open_file
from judge_pipeline.ingest.imports import Import, ImportKind, MissingImportColumns, open_import
from judge_pipeline.ingest.layout import Layout
from judge_pipeline.ingest.scores import holds_scores, scores_in
from judge_pipeline.ingest.table import InputTable, SourceColumn
from judge_pipeline.project import Project
from judge_pipeline.schema.table import identifier, literal
from judge_pipeline.warehouse.store import Store

LAYOUT = Layout(required=("trace_id", "criterion", "judge", "verdict"), optional=("order", "reasoning"))
LANGFUSE_JUDGE = "langfuse"
NUMBER_ADVICE = "is not pass or fail. For a probability, give the judge a `threshold` in pipeline.yaml"


def stage_verdicts(store: Store, project: Project, wanted: Import) -> None:
    """Raises UnreadableFileError."""
    try:
        with open_import(store, project, wanted, _kind(project.settings)) as table:
            _stage_rows(store, project.settings, wanted, table)
    except MissingImportColumns as error:
        if wanted.path is None or not (holds_scores(error.found) or error.found == ["data", "meta"]):
            raise
        with _langfuse_verdicts(store, project, wanted) as table:
            _stage_rows(store, project.settings, wanted, table)


def _kind(settings: Settings) -> ImportKind:
    """A mapping need not name the criterion or the judge where there is only one."""
    defaults = {}
    if len(settings.criteria) == 1:
        defaults["criterion"] = settings.only_criterion()
    judges = {each.judge.recorded for each in settings.criteria.values() if each.judge.recorded}
    if len(judges) == 1:
        defaults["judge"] = judges.pop()
    return ImportKind("verdicts", LAYOUT, defaults)


def recorded_judges(settings: Settings) -> Iterator[tuple[str, Judge]]:
    """Yield each criterion's name with each of its judges, challengers and their members that is recorded."""
    for name, criterion in settings.criteria.items():
        for judge in (criterion.judge, *criterion.challengers.values()):
            yield from ((name, each) for each in (judge, *judge.ensemble) if each.recorded)


@contextmanager
def _langfuse_verdicts(store: Store, project: Project, wanted: Import) -> Iterator[InputTable]:
    assert wanted.path is not None
    rows = open_file(wanted.path, wanted.name, Layout(id_columns=("trace_id", "traceid")), wanted.encoding).rows()
    whole = [row for row in rows if not row.fault]
    try:
        scores = list(scores_in(whole, project.settings.traces.judges_single_calls))
    except KeyError:
        raise UnreadableFileError("it holds no verdicts, and no scores of Langfuse's. Export it again.") from None
    names = [*LAYOUT.required, "reasoning"]
    cells = [
        [score.row, None, *map(_text, (score.trace_id, score.name, LANGFUSE_JUDGE, score.value, score.comment))]
        for score in scores
        if not score.is_by_a_person
    ]
    cells += [[row.number, row.fault, *[None] * len(names)] for row in rows if row.fault]
    frame = pl.DataFrame(cells, {"row": pl.Int64} | dict.fromkeys(["fault", *names], pl.String), orient="row")
    # Of a trace's scores the latest counts, wherever it stands in the file.
    latest = frame.unique(["trace_id", "criterion", "fault"], keep="last")
    with store.view("scores", latest.rename({name: f"own_{name}" for name in names})):
        yield InputTable("FROM scores", {}, {name: SourceColumn(identifier(f"own_{name}")) for name in names})


def _text(value: object) -> str | None:
    return None if value is None else str(value).encode(errors="replace").decode()


def _stage_rows(store: Store, settings: Settings, wanted: Import, table: InputTable) -> None:
    column = table.column
    cell = values.name(column("verdict"), values.MORE_NULL_WORDS)
    cells = f"""
        SELECT row, fault, {values.name(column("trace_id"))} AS trace_id, {values.name(column("judge"))} AS judge,
            {values.name(column("criterion"))} AS spelling,
            lower({values.name(column("order"), values.MORE_NULL_WORDS)}) AS "order",
            {cell} AS as_written, {_translated(cell, wanted.mapping.values)} AS written,
            {values.quoted(column("verdict"))} AS shown, nullif({column("reasoning").text}, '') AS reasoning
        FROM ({table.scan()})"""
    names = {fold(name): name for name in settings.criteria}
    spellings = store.column(f"SELECT DISTINCT spelling FROM ({cells}) WHERE spelling NOTNULL", **table.parameters)
    matched = {spelling: names[fold(spelling)] for spelling in spellings if fold(spelling) in names}
    verdict = by_kind(f"coalesce(kind, '{DEFAULT_KIND}')", lambda kind: recorded_verdict(kind, "written"))
    advice = by_kind("kind", lambda kind: literal(kind.recorded_advice()))
    number = values.number(SourceColumn("as_written"), decimal_commas=False)
    store.execute(
        f"""CREATE OR REPLACE TEMP TABLE arrived AS
        SELECT row, trace_id, coalesce(name, spelling) AS criterion, judge, "order", reasoning, written,
            coalesce(CASE WHEN {_has_threshold(settings)} THEN ({number})::VARCHAR END, {verdict}) AS verdict,
            CASE
                WHEN fault IS NOT NULL THEN fault
                WHEN trace_id IS NULL THEN 'trace_id is empty. Name the trace that was judged'
                WHEN spelling IS NULL THEN 'criterion is empty. Name it as pipeline.yaml does'
                WHEN judge IS NULL THEN 'judge is empty. Write the name that `recorded:` gives'
                WHEN "order" NOT IN ('ab', 'ba') THEN 'order is not ab or ba. Correct it, or leave it empty'
                WHEN written IS NOT NULL AND verdict IS NULL THEN 'verdict ' || shown || ' ' || IF(
                    kind = '{DEFAULT_KIND}' AND try_cast(written AS DOUBLE) NOTNULL, {literal(NUMBER_ADVICE)}, {advice}
                )
            END AS cause
        FROM ({cells}) LEFT JOIN (
            SELECT unnest($spellings::VARCHAR[]) AS spelling, unnest($names::VARCHAR[]) AS name,
                unnest($kinds::VARCHAR[]) AS kind
        ) USING (spelling)""",
        spellings=list(matched),
        names=list(matched.values()),
        kinds=[settings.criteria[name].kind for name in matched.values()],
        **table.parameters,
    )


def _translated(cell: str, meanings: dict[str, str]) -> str:
    """Return SQL for a cell in lower case, or for what the user says that it means. A doubt is an empty cell."""
    cases = " ".join(f"WHEN {literal(written)} THEN {literal(meant)}" for written, meant in meanings.items())
    meant = f"CASE {value_key_sql(cell)} {cases} ELSE lower({cell}) END" if meanings else f"lower({cell})"
    return f"nullif(nullif({meant}, 'unscored'), 'unsure')"


def _has_threshold(settings: Settings) -> str:
    tests = [
        f"(name = {literal(name)} AND judge = {literal(str(judge.recorded))})"
        for name, judge in recorded_judges(settings)
        if judge.threshold is not None
    ]
    return " OR ".join(tests) or "false"
