"""Get answers to questions: within budget, stored at once, and never twice."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing
from datetime import date
from typing import NamedTuple

import polars as pl

from judge_pipeline.judging.llm.budget import Budget
from judge_pipeline.judging.llm.client import Call, CallKey, Client
from judge_pipeline.judging.llm.cluster import Cluster, ClusterError
from judge_pipeline.judging.llm.endpoint import Reply
from judge_pipeline.judging.llm.failures import CallError
from judge_pipeline.judging.llm.journal import Journal
from judge_pipeline.judging.outcomes import Task
from judge_pipeline.judging.specs import JudgeSpec
from judge_pipeline.project import Project
from judge_pipeline.warehouse.store import Row, Store, now

# Fewer calls are done before local workers would have started.
CALLS_WORTH_WORKERS = 200


class Question(NamedTuple):
    spec: JudgeSpec
    task: Task
    steps: str = ""

    @property
    def prompt(self) -> str:
        return self.spec.prompt(self.task.trace, self.task.order, self.steps)


class CallPool:
    """It holds the stored calls and the budgets. The calls themselves are made by a client, here or on Dask workers."""

    makes_calls = True

    def __init__(self, store: Store, project: Project) -> None:
        self._store = store
        self._project = project
        self._settings = project.settings.judging
        self._stack = ExitStack()
        self._journal = self._stack.enter_context(closing(Journal(project)))
        self._client: Client | Cluster = self._stack.enter_context(closing(Client(project.root, self._settings)))
        self.budgets: dict[date, Budget] = {}
        self.stopped: str | None = None
        self._journal.absorb(store)

    def close(self) -> None:
        self._stack.close()

    def answer(
        self, questions: Mapping[CallKey, Question], advance: Callable[[int], None]
    ) -> Mapping[CallKey, Row | CallError]:
        """The stored call or the failure for each question. One that has to wait has neither."""
        stored = self._stored_calls(questions)
        advance(len(stored))
        missing = {key: question for key, question in questions.items() if key not in stored}
        if not missing or self.stopped:
            return stored
        failures: dict[CallKey, CallError] = {}

        def receive(key: CallKey, result: Reply | CallError) -> None:
            spec, task, _ = missing[key]
            advance(1)
            if isinstance(result, CallError):
                failures[key] = result
                self.budgets[task.paying_week].calls -= 1
                if result.kind == "fatal":
                    self._stop(spec, result)
            else:
                self.budgets[task.paying_week].pay(spec.judge, result)
                asked = {"week": task.paying_week, "criterion": task.criterion, "model": spec.name, "called_at": now()}
                self._journal.append({**key._asdict(), **asked, **result._asdict()})

        try:
            self._client_for(len(missing)).ask_all(self._within_budget(missing), receive)
        except ClusterError as error:
            self.stopped = self.stopped or f"Judging stopped. {error}, then run again."
        self._journal.absorb(self._store)
        one_failure_per_request = {key.request: key for key in failures}
        for key in one_failure_per_request.values():
            self._stop_if_never_accepted(missing[key].spec, failures[key])
        stored = self._stored_calls(questions)
        # After a stop the traces are not at fault, so they wait and are not marked as unscored.
        return stored if self.stopped else {**stored, **failures}

    def _client_for(self, n_calls: int) -> Client | Cluster:
        is_spread = self._settings.scheduler or (self._settings.workers and n_calls >= CALLS_WORTH_WORKERS)
        if is_spread and isinstance(self._client, Client):
            self._client = self._stack.enter_context(closing(Cluster(self._project.root, self._settings)))
        return self._client

    def _within_budget(self, questions: Mapping[CallKey, Question]) -> Iterator[Call]:
        for key, question in questions.items():
            if self.stopped:
                return
            if self._budget_of(question.task.paying_week).allow_call(question.spec.judge):
                yield Call(key, question.spec.judge, question.spec.default_parameters, question.prompt)

    def _budget_of(self, week: date) -> Budget:
        if week not in self.budgets:
            self.budgets[week] = Budget(self._store, self._settings, week)
        return self.budgets[week]

    def _stored_calls(self, questions: Mapping[CallKey, Question]) -> dict[CallKey, Row]:
        if not questions:
            return {}
        wanted = pl.DataFrame([(key.request, key.trace_id) for key in questions], ["request", "trace_id"], orient="row")
        with self._store.view("wanted_calls", wanted):
            rows = self._store.rows("""
                SELECT request, trace_id, "order", take, finish_reason, raw_reply, logprobs
                FROM judge_calls SEMI JOIN wanted_calls USING (request, trace_id)
            """)
        calls = {CallKey(*(row[name] for name in CallKey._fields)): row for row in rows}
        return {key: call for key, call in calls.items() if key in questions}

    def _stop_if_never_accepted(self, spec: JudgeSpec, failure: CallError) -> None:
        """One rejected request points to the trace. Nothing but rejections points to the settings."""
        answered = "SELECT 1 FROM judge_calls WHERE request = $request LIMIT 1"
        if failure.kind == "rejected" and not self._store.value(answered, request=spec.request):
            self._stop(spec, CallError("fatal", f"every request was rejected ({failure})", failure.remedy))

    def _stop(self, spec: JudgeSpec, failure: CallError) -> None:
        self.stopped = self.stopped or f"Judging with {spec.name} stopped: {failure}. {failure.remedy}, then run again."
