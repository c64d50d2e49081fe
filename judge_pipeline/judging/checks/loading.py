"""Judges that are code: a Python function of the user's, or built-in tests."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from judge_pipeline.config.checks import CHECK_TIMEOUT_SECONDS, BuiltinCheck
from judge_pipeline.deadlines import OutOfTime, deadline
from judge_pipeline.errors import InputError
from judge_pipeline.judging.checks.builtin import CannotCheck, faults
from judge_pipeline.judging.checks.sql import sql_fault
from judge_pipeline.judging.outcomes import Cause, Outcome, failed, storable
from judge_pipeline.judging.secrets import Redactor
from judge_pipeline.judging.user_code import load_user_code
from judge_pipeline.project import Project
from judge_pipeline.schema.traces import PAIR_NAMES

# A check that ran out of time on this many traces in a row is not tried on the rest.
OVERRUNS_BEFORE_GIVING_UP = 3


@dataclass
class LoadedCheck:
    function: Callable[[dict[str, Any]], object]
    # Of the code or the fixture, either of which can change a verdict.
    source_digest: str | None
    # What it may take beyond the limit, for work that has a limit of its own.
    extra_seconds: float = 0
    overruns_in_a_row: int = 0

    def run(self, trace: Mapping[str, Any], redactor: Redactor, seconds: float = CHECK_TIMEOUT_SECONDS) -> Outcome:
        if self.overruns_in_a_row < OVERRUNS_BEFORE_GIVING_UP:
            try:
                with deadline(seconds + self.extra_seconds):
                    outcome = self._outcome(trace, redactor)
            except OutOfTime:
                self.overruns_in_a_row += 1
            else:
                self.overruns_in_a_row = 0
                return outcome
        return failed(Cause.CHECK_FAILED, f"it ran over judging.check_timeout_seconds, which is {seconds:g}")

    def _outcome(self, trace: Mapping[str, Any], redactor: Redactor) -> Outcome:
        # A check sees single answers only, which may have extra columns that are named like a pair's.
        columns = {name: value for name, value in trace.items() if name not in PAIR_NAMES}
        extra = json.loads(columns.pop("extra", None) or "null") or {}
        try:
            result = self.function(extra | columns)
        except CannotCheck as error:
            return failed(Cause.CANNOT_CHECK, error)
        except (Exception, SystemExit) as error:
            return failed(Cause.CHECK_FAILED, redactor.message(f"{type(error).__name__}: {error}"))
        if isinstance(result, Outcome):
            return result
        if not isinstance(result, bool | np.bool_):
            return failed(Cause.CHECK_FAILED, f"it returned {type(result).__name__}, not True or False")
        return Outcome("pass" if result else "fail")


def load_check(project: Project, check: str | BuiltinCheck) -> LoadedCheck:
    if isinstance(check, BuiltinCheck):
        fixture = _fixture_digest(project, check.sql.database) if check.sql else None
        # The reference query and the answer's each have a limit of their own.
        for_queries = 2 * check.sql.timeout_seconds if check.sql else 0
        return LoadedCheck(partial(_run_builtin, project, check), fixture, for_queries)
    code = load_user_code(project.root, check)
    if not callable(code.target):
        raise InputError(f"pipeline.yaml: {check} is not a function. Name one that takes a trace and gives a bool.")
    return LoadedCheck(code.target, code.source_digest)


def _fixture_digest(project: Project, database: str) -> str:
    try:
        with (project.root / database).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:12]
    except OSError as error:
        raise InputError(f"pipeline.yaml: sql.database {database}: {error.strerror}. Name a DuckDB file.") from None


def _run_builtin(project: Project, check: BuiltinCheck, trace: dict[str, Any]) -> Outcome:
    fault = next(faults(check, trace), None)
    if check.sql and not fault:
        fault = sql_fault(check.sql, project.root / check.sql.database, trace["output"], trace["reference"])
    return Outcome("fail", reasoning=storable(f"The answer fails the check: {fault}.")) if fault else Outcome("pass")
