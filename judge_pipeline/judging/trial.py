"""Try a draft judge on the dev split, beside the judge in force. Audit items stay sealed."""

from typing import NamedTuple

from judge_pipeline.config.criteria import Criterion
from judge_pipeline.errors import InputError, PipelineError
from judge_pipeline.judging.evaluator import open_evaluator
from judge_pipeline.judging.runner import run_judges
from judge_pipeline.judging.versions import register, stored_spec
from judge_pipeline.project import Project
from judge_pipeline.warehouse.store import Row, Store
from judge_pipeline.weeks import last_complete_week

DEV = """
SELECT trace_id, week, label, note FROM gold_labels
WHERE criterion = $criterion AND rubric_version = $rubric_version AND split = 'dev' AND label IN ('pass', 'fail')
    AND trace_id NOT IN (SELECT trace_id FROM erased_traces)
ORDER BY md5(trace_id) LIMIT $limit
"""
WANTED = f"""
SELECT DISTINCT trace_id, week, $criterion AS criterion, judge_version, $paying_week AS paying_week,
    md5(trace_id) AS priority
FROM ({DEV}), (SELECT unnest($versions) AS judge_version)
"""
RESULTS = f"""
SELECT trace_id, label, note, input, output, reference, verdict, reason, reasoning
FROM ({DEV}) JOIN traces USING (trace_id)
JOIN (FROM verdicts WHERE criterion = $criterion AND judge_version = $version) USING (trace_id) ORDER BY trace_id
"""


class Trial(NamedTuple):
    title: str
    name: str
    judge_version: str
    results: list[Row]


def try_judge(store: Store, project: Project, name: str, draft: Criterion, limit: int) -> tuple[list[Trial], list[str]]:
    """The draft's and the current judge's results, and any warnings. Their calls are stored like all others."""
    if not draft.grading.has_pass_rate() and not draft.pass_at:
        raise InputError(f"`try` compares Pass and Fail, which {name} does not have. See `judge_probes` for its judge.")
    in_force = """FROM versions_in_force SEMI JOIN registered_judges
        USING (criterion, judge_version) WHERE criterion = $name ORDER BY week DESC LIMIT 1"""
    latest = next(iter(store.rows(in_force, name=name)), None)
    specs = {"draft": register(store, project, name, draft.rubric, draft.judge)}
    if latest:
        specs["in force"] = stored_spec(store, project, name, latest["judge_version"])
    dev = {"criterion": name, "rubric_version": draft.rubric.version, "limit": limit}
    if not store.rows(DEV, **dev):
        raise InputError(
            f"The dev split has no gold Pass or Fail under today's wording of {name}. Label the shared set, or import "
            "hand-picked labels, and run. After a change of wording, use `judge-pipeline relabel --shared`."
        )
    paying_week = latest["week"] if latest else last_complete_week(project.settings.timezone)
    with open_evaluator(store, project) as evaluator:
        versions = [spec.version for spec in specs.values()]
        run_judges(store, evaluator, "Trying", WANTED, False, **dev, versions=versions, paying_week=paying_week)
    if evaluator.stopped:
        raise PipelineError(evaluator.stopped)
    trials = [
        Trial(title, spec.name, spec.version, store.rows(RESULTS, **dev, version=spec.version))
        for title, spec in specs.items()
    ]
    common = set.intersection(*({row["trace_id"] for row in each.results} for each in trials))
    trials = [each._replace(results=[row for row in each.results if row["trace_id"] in common]) for each in trials]
    return trials, [problem.message for problem in evaluator.warnings("try")]
