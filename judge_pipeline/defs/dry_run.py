"""Go through a run's judging without calling a model, and then undo it all."""

from collections.abc import Sequence
from contextlib import closing, suppress
from datetime import date

from judge_pipeline.defs import steps
from judge_pipeline.judging.llm.estimate import CallCounter, Quote
from judge_pipeline.judging.weekly import judge_again, judge_anchors, judge_labelled, judge_week
from judge_pipeline.project import Project
from judge_pipeline.warehouse.store import Store


class _Undo(Exception):
    pass


def quote_run(store: Store, project: Project, weeks: Sequence[date], rejudge: bool) -> tuple[list[Quote], list[str]]:
    """The calls that are still to be made, and what stands in the way of a week."""
    run = steps.Run(store, project, project.settings)
    # The counter takes in any journal of paid calls first, where it is not undone.
    with closing(CallCounter(store, project)) as counter, suppress(_Undo), store.transaction():
        for step in (steps.trace_files, steps.recorded_verdicts, steps.rubrics, steps.label_files):
            step.work(run)
        for week in weeks:
            steps.trace_sample.work(steps.WeekRun(*run, week, rejudge))
            judge_week(store, project, week, rejudge, counter)
        for step in (steps.human_labels, steps.gold_labels):
            step.work(run)
        judge_labelled(store, project, counter)
        for week in weeks[-1:]:
            judge_again(store, project, week, counter)
            judge_anchors(store, project, week, counter)
        quotes = counter.quotes()
        obstacles = store.column("SELECT message FROM problems WHERE severity = 'bad_input' OR message LIKE 'Week %'")
        raise _Undo
    return quotes, obstacles
