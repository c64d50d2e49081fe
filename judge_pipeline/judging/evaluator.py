"""Reach a verdict on each task: the gate first, then the judge's votes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache

from judge_pipeline.criteria.pairwise import OTHER_WAY_ROUND
from judge_pipeline.errors import InputError
from judge_pipeline.judging.checks.loading import LoadedCheck, load_check
from judge_pipeline.judging.llm.call_pool import CallKey
from judge_pipeline.judging.llm.calls import Caller, Question
from judge_pipeline.judging.llm.failures import CallError
from judge_pipeline.judging.llm.replies import read_reply
from judge_pipeline.judging.outcomes import RETRIED_CAUSES, Cause, Outcome, Task, failed, outcome_of, unscored
from judge_pipeline.judging.recorded.applying import recorded_rows
from judge_pipeline.judging.scores import weighted
from judge_pipeline.judging.secrets import Redactor
from judge_pipeline.judging.specs import JudgeSpec
from judge_pipeline.judging.versions import stored_spec
from judge_pipeline.judging.votes import both_orders, majority
from judge_pipeline.project import Project
from judge_pipeline.warehouse.problems import Problem
from judge_pipeline.warehouse.store import Row, Store

# A call's take is its round times this, plus its repeat.
TAKES_A_ROUND = 100
# Gives the outcome once the calls are answered, or None while one has to wait.
Pending = Callable[[Mapping[CallKey, Row | CallError]], Outcome | None]


class Panel:
    def __init__(self, store: Store, project: Project, caller: Caller) -> None:
        self._store, self._project, self._caller = store, project, caller
        self._redactor = Redactor()
        self.spec = cache(lambda criterion, version: stored_spec(store, project, criterion, version))
        self._checks: dict[str, LoadedCheck | None] = {}
        self._steps: dict[str, str | Outcome | None] = {}
        self._troubles: dict[str, list[str]] = {}
        self._questions: dict[CallKey, Question] = {}

    def judge(self, tasks: Sequence[Task], advance: Callable[[int], None]) -> list[tuple[Task, Outcome]]:
        """Tasks that have to wait, as for the budget, are left out."""
        self._questions = {}
        self._recorded = cache(lambda: recorded_rows(self._store, [task.trace["trace_id"] for task in tasks]))
        pending = [self._begin_task(self.spec(task.criterion, task.judge_version), task) for task in tasks]
        advance(len(tasks) - len(self._questions))
        answers = self._caller.answer(self._questions, advance)
        patterns = self._project.settings.traces.redact
        outcomes = [
            (task, outcome.redacted(patterns))
            for task, each in zip(tasks, pending, strict=True)
            if (outcome := each(answers))
        ]
        for task, outcome in outcomes:
            if outcome.reason and outcome.cause in RETRIED_CAUSES:
                self._troubles.setdefault(task.criterion, []).append(outcome.reason)
        return outcomes

    def _begin_task(self, spec: JudgeSpec, task: Task) -> Pending:
        if task.trace["is_erased"] and (spec.kind != "recorded" or task.trace["is_cut"]):
            return lambda _: unscored("erased: its text is gone")
        if task.trace["is_cut"]:
            return lambda _: unscored("cut: the tool that logged the trace left out part of its text")
        if not spec.rubric.grading.judges_pairs:
            return self._begin(spec, task)
        orders = [order for order in ("ab", "ba") if spec.kind != "recorded" or self._record(spec, task, order)]
        each = {order: self._begin(spec, task._replace(order=order)) for order in orders or ["ab"]}
        return lambda answers: both_orders({order: pending(answers) for order, pending in each.items()})

    def _record(self, spec: JudgeSpec, task: Task, order: str) -> Row | None:
        return self._recorded().get((task.trace["trace_id"], task.criterion, spec.name, order))

    def _begin(self, spec: JudgeSpec, task: Task) -> Pending:
        if spec.gate:
            gated = self._run_check(spec.gate, task)
            if gated is None or gated.verdict == "fail":
                return lambda _: gated
        if spec.kind == "check":
            return lambda _: self._run_check(spec, task)
        if spec.kind == "recorded":
            if (row := self._record(spec, task, task.order or "ab")) and row["verdict"]:
                return lambda _: outcome_of(spec.rubric.grading.read_recorded, row["verdict"], row["reasoning"])
            return lambda _: unscored(f"not recorded: verdicts/ has no verdict from {spec.name}")
        votes = [self._begin(member, task) for member in spec.members]
        votes = votes or [self._ask(spec, task, repeat) for repeat in range(spec.judge.repeats)]
        return lambda answers: majority([vote(answers) for vote in votes])

    def _ask(self, spec: JudgeSpec, task: Task, repeat: int) -> Pending:
        steps = self._steps_of(spec, task) if spec.judge.g_eval else ""
        if not isinstance(steps, str):
            return lambda _: steps
        key = CallKey(spec.request, task.trace["trace_id"], task.order, task.round * TAKES_A_ROUND + repeat)
        self._questions[key] = Question(spec, task, steps)

        def read(answers: Mapping[CallKey, Row | CallError]) -> Outcome | None:
            answer = answers.get(key)
            if answer is None or isinstance(answer, CallError):
                return failed(Cause.CALL_FAILED, answer) if answer else None
            outcome = read_reply(answer["raw_reply"], answer["finish_reason"], task.trace, spec.rubric)
            if task.order == "ba":
                outcome = outcome._replace(verdict=OTHER_WAY_ROUND.get(outcome.verdict, outcome.verdict))
            return weighted(outcome, spec.rubric, answer["logprobs"]) if spec.judge.g_eval else outcome

        return read

    def _steps_of(self, spec: JudgeSpec, task: Task) -> str | Outcome | None:
        """The stored call freezes them. Without them the trace waits, or is unscored if that call failed."""
        if spec.request not in self._steps:
            key = CallKey(spec.for_steps.request, "evaluation steps")
            answer = self._caller.answer({key: Question(spec.for_steps, task)}, lambda _: None).get(key)
            if isinstance(answer, dict):
                self._steps[spec.request] = answer["raw_reply"] or ""
                update = "UPDATE registered_judges SET steps = $steps WHERE list_contains(requests, $request)"
                self._store.execute(update, steps=answer["raw_reply"], request=spec.request)
            else:
                waiting = None if self._caller.makes_calls else ""
                self._steps[spec.request] = failed(Cause.CALL_FAILED, answer) if answer else waiting
        return self._steps[spec.request]

    def _run_check(self, spec: JudgeSpec, task: Task) -> Outcome | None:
        if spec.version not in self._checks:
            self._checks[spec.version] = None
            # An old version's check may be gone or edited. Other code must not judge in its name.
            with suppress(InputError):
                if (
                    spec.judge.check
                    and (check := load_check(self._project, spec.judge.check)).source_digest == spec.check_source
                ):
                    self._checks[spec.version] = check
        loaded = self._checks[spec.version]
        seconds = self._project.settings.judging.check_timeout_seconds
        return loaded.run(task.trace, self._redactor, seconds) if loaded else None

    def warnings(self, command: str | None = None) -> Iterator[Problem]:
        """`command` is what finishes the work, where that is not a run of the week."""
        for week, budget in sorted(self._caller.budgets.items()):
            if budget.refused:
                remedy = command or f"run --week {week}"
                yield Problem(
                    f"Week {week} reached {budget.limit_reached}, and {budget.refused:,} calls are pending. "
                    f"Raise the limit and run `judge-pipeline {remedy}`; no call is paid twice."
                )
        for criterion, reasons in self._troubles.items():
            yield Problem(
                f"{len(reasons):,} traces are unscored on '{criterion}' ({reasons[0]}). "
                "They are tried again when their week is next run."
            )
