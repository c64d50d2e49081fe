"""Go through a run's judging without calling a model, and then undo it all."""

from collections.abc import Sequence
from contextlib import closing, suppress
from datetime import date

from judge_pipeline.defs import steps
from judge_pipeline.judging.llm.estimate import Quote, Tally
from judge_pipeline.judging.weekly import judge_again, judge_anchors, judge_labelled, judge_week
from judge_pipeline.project import Project
from judge_pipeline.warehouse.store import Store


class _Undo(Exception):
    pass


def quote_run(store: Store, project: Project, weeks: Sequence[date], rejudge: bool) -> tuple[list[Quote], list[str]]:
    """The calls that are still to be made, and what stands in the way of a week."""
    run = steps.Run(store, project, project.settings)
    # The tally takes in any journal of paid calls first, where it is not undone.
    with closing(Tally(store, project)) as tally, suppress(_Undo), store.transaction():
        for step in (steps.trace_files, steps.recorded_verdicts, steps.rubrics, steps.label_files):
            step.work(run)
        for week in weeks:
            steps.trace_sample.work(steps.WeekRun(*run, week, rejudge))
            judge_week(store, project, week, rejudge, tally)
        for step in (steps.human_labels, steps.gold_labels):
            step.work(run)
        judge_labelled(store, project, tally)
        for week in weeks[-1:]:
            judge_again(store, project, week, tally)
            judge_anchors(store, project, week, tally)
        quotes = tally.quotes()
        obstacles = store.column("SELECT message FROM problems WHERE severity = 'bad_input' OR message LIKE 'Week %'")
        raise _Undo
    return quotes, obstacles
