"""A project and its open store, with short ways to fill, judge and read them."""

from datetime import timedelta

from judge_pipeline.judging.weekly import judge_labelled, judge_week
from judge_pipeline.schema.judging import RECORDED_VERDICTS
from judge_pipeline.schema.labeling import LABEL_EVENTS
from judge_pipeline.schema.traces import TRACE_SAMPLE, TRACES
from testbed.projects import WEEK, criterion, make_project

WEEKS = [WEEK + timedelta(weeks=n) for n in range(8)]


class Bench:
    def __init__(self, root, store, url):
        self.root, self.store, self.url = root, store, url
        self.use_model()

    def configure(self, criteria, **judging):
        judging = {"concurrency": 1, "retries": 2, "retry_wait_seconds": 0} | judging
        self.project = make_project(self.root, criteria=criteria, judging=judging)

    def use(self, **judge):
        self.configure({"correct": criterion(**judge)})

    def use_model(self, model="openai/smol", judging=None, rubric=None, **judge):
        correct = criterion(model=model, api_base=self.url, **judge) | (rubric or {})
        self.configure({"correct": correct}, **(judging or {}))

    def add(self, *outputs, week=WEEK, sampled=True, **columns):
        """Add traces, whose sample order is the order given, and return their ids."""
        first = self.store.value("SELECT count(*) FROM traces")
        ids = [f"t{first + n:03}" for n in range(len(outputs))]
        rows = [{"trace_id": each, "week": week} for each in ids]
        texts = [
            {"input": "What is it?", "arm": "routed", "is_pair": False, "output": output, **columns}
            for output in outputs
        ]
        self.store.append(TRACES, [row | text for row, text in zip(rows, texts, strict=True)])
        if sampled:
            self.store.append(TRACE_SAMPLE, [row | {"sample_order": n / len(rows)} for n, row in enumerate(rows)])
        return ids

    def record(self, trace_id, verdict, judge="tool"):
        row = {"trace_id": trace_id, "criterion": "correct", "judge": judge, "verdict": verdict}
        self.store.append(RECORDED_VERDICTS, [row | {"sequence": self.store.next_sequence(RECORDED_VERDICTS)}])

    def label(self, trace_id, drawn=None):
        """A label from a sheet, or with `drawn` an imported one."""
        version = self.project.settings.criteria["correct"].rubric.version
        row = {"trace_id": trace_id, "criterion": "correct", "rubric_version": version, "label": "pass"}
        self.store.append(LABEL_EVENTS, [row | {"drawn": drawn, "item_id": None if drawn else f"i{trace_id}"}])

    def judge(self, week=WEEK, rejudge=False):
        judge_week(self.store, self.project, week, rejudge)

    def judge_labelled(self):
        judge_labelled(self.store, self.project)

    def verdicts(self, column="verdict"):
        return self.store.column(f"SELECT {column} FROM verdicts ORDER BY trace_id, criterion")

    def problems(self, severity="warning"):
        return self.store.column("SELECT message FROM problems WHERE severity = $severity", severity=severity)

    def versions(self, week=WEEK):
        query = "SELECT judge_version FROM week_versions WHERE week = $week ORDER BY sequence"
        return self.store.column(query, week=week)

    def judged_under(self, version):
        query = "SELECT trace_id FROM verdicts WHERE judge_version = $version ORDER BY trace_id"
        return self.store.column(query, version=version)
