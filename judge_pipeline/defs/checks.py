"""The checks that are steps of their own: those on the input files, and the one that fails an incomplete run."""

from collections.abc import Iterator
from pathlib import Path

import dagster as dg

from judge_pipeline.defs.failures import RunFailure
from judge_pipeline.defs.naming import Names
from judge_pipeline.defs.resources import JudgeProjects
from judge_pipeline.defs.step import check_result
from judge_pipeline.warehouse.problems import problems_of

CheckResults = Iterator[dg.AssetCheckResult]

# For each kind of file, the last asset that reads it, and the stages that report on it in `problems`.
READERS = {"trace_files": "late_traces", "verdict_files": "recorded_verdicts", "label_files": "label_events"}
STAGES = {"trace_files": ["traces", "late traces"], "verdict_files": ["recorded verdicts"], "label_files": ["labels"]}


def file_checks(folder: Path, names: Names) -> dg.AssetChecksDefinition:
    specs = [
        dg.AssetCheckSpec(
            "all_rows_are_used",
            asset=names.key(files),
            additional_deps=[names.key(reader)],
            description="Every file could be read, and none of its rows was rejected.",
        )
        for files, reader in READERS.items()
    ]

    @dg.multi_asset_check(name=names.of("check_files"), specs=specs, can_subset=True)
    def check_files(context: dg.AssetCheckExecutionContext, judge_projects: JudgeProjects) -> CheckResults:
        _, store = judge_projects.hold(folder)
        for key in sorted(context.selected_asset_check_keys):
            problems = problems_of(store, STAGES[key.asset_key.path[-1]])
            is_error = any(problem.severity != "warning" for problem in problems)
            yield check_result(key.name, [problem.message for problem in problems], is_error, key.asset_key)

    return check_files


def final_check(folder: Path, names: Names) -> dg.AssetChecksDefinition:
    spec = dg.AssetCheckSpec(
        "run_was_complete",
        asset=names.key("warehouse"),
        additional_deps=[names.key("report")],
        description="No file was unreadable and no judge was stopped. It fails the run, once the rest is published.",
    )

    @dg.multi_asset_check(name=names.of(spec.name), specs=[spec])
    def run_was_complete(judge_projects: JudgeProjects) -> CheckResults:
        _, store = judge_projects.hold(folder)
        errors = [problem.message for problem in problems_of(store) if problem.severity != "warning"]
        yield check_result(spec.name, errors, is_error=True)
        if errors:
            raise RunFailure("\n".join(errors))

    return run_was_complete
