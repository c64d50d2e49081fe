"""The command that tries a draft judge, with its figures and its lists of errors."""

from collections.abc import Sequence
from pathlib import Path
from statistics import mean
from textwrap import shorten
from typing import TYPE_CHECKING, Annotated

import numpy as np
import typer

from judge_pipeline.cli.options import Folder, open_project
from judge_pipeline.cli.printing import heading, print_table, say
from judge_pipeline.config.criteria import Criterion
from judge_pipeline.config.judges import Judge
from judge_pipeline.config.loading import load_section
from judge_pipeline.config.settings import Settings
from judge_pipeline.errors import InputError
from judge_pipeline.formatting import MISSING, number, number_within, percent, percent_range
from judge_pipeline.hashing import seed_of
from judge_pipeline.stats.estimate import proportion
from judge_pipeline.stats.ranking import spearman
from judge_pipeline.warehouse.store import open_store

if TYPE_CHECKING:
    from judge_pipeline.judging.trial import TriedItem

SHOWN_CHARACTERS = 400
SHOWN_TEXTS = ("input", "output", "output_a", "output_b", "reference")


def try_judge(
    criterion: Annotated[str | None, typer.Argument(help="Needed only where there are several.")] = None,
    project: Folder = None,
    judge: Annotated[Path | None, typer.Option(help="A YAML file with the keys of `judge`.")] = None,
    challenger: Annotated[str | None, typer.Option(help="One of the criterion's challengers.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="The most items to judge.")] = 200,
    show: Annotated[int, typer.Option(min=0, help="The most errors of each kind to list.")] = 10,
) -> None:
    from judge_pipeline.judging import trial

    opened = open_project(project)
    name = criterion or opened.settings.only_criterion()
    draft = chosen_draft(opened.settings.criterion(name), judge, challenger)
    with open_store(opened) as store:
        trials, warnings = trial.try_judge(store, opened, name, draft, limit)

    heading(f"{name} on the dev split and released audits")
    figures = [_figures(each.items, draft, opened.settings) for each in trials]
    rows = [
        (each.title, each.name, each.judge_version, *own.values()) for each, own in zip(trials, figures, strict=True)
    ]
    print_table(("judge", "name", "version", *figures[0]), rows)
    say("These items are harder than traffic, and a prompt gets fitted to them. A challenger meets unseen ones.")
    for title, errors in _errors(trials[0].items, draft).items():
        heading(f"{title} of the draft: {len(errors)}")
        for item in errors[:show]:
            _print_item(item, draft)
    for warning in warnings:
        say(warning, "yellow")


def chosen_draft(criterion: Criterion, file: Path | None, challenger: str | None) -> Criterion:
    if challenger and (file or challenger not in criterion.challengers):
        raise InputError(f"Give --judge, or --challenger with one of: {', '.join(criterion.challengers) or '(none)'}.")
    if challenger:
        return criterion.model_copy(update={"judge": criterion.challengers[challenger]})
    if file is None:
        return criterion
    draft = criterion.model_copy(update={"judge": load_section(Judge, file)})
    try:
        draft.check_judges()
    except ValueError as error:
        raise InputError(f"{file}: {error}.") from None
    return draft


def _figures(items: Sequence["TriedItem"], criterion: Criterion, settings: Settings) -> dict[str, str]:
    """Return one judge's row of the table, by column. Unscored items are counted, and are in no other figure."""
    scores = [(item.gold_score, item.judges_score) for item in items if item.judges_score is not None]
    figures = {}
    if criterion.has_pass_and_fail:
        sides = [_sides(gold, judged, criterion) for gold, judged in scores]
        figures["TPR"] = _share([judged for gold, judged in sides if gold], settings)
        figures["TNR"] = _share([not judged for gold, judged in sides if not gold], settings)
    if not criterion.grading.has_pass_rate():
        alike = [criterion.label_of(gold) == criterion.label_of(judged) for gold, judged in scores]
        figures["same answer"] = _share(alike, settings)
        figures["rank correlation"] = _rank_correlation(scores, settings)
        if criterion.grading.judges_pairs:
            figures["opposite"] = str(sum(abs(judged - gold) == 1 for gold, judged in scores))
            figures["split"] = str(sum(item.is_split for item in items))
        else:
            gaps = [judged - gold for gold, judged in scores]
            figures["mean error"] = number(mean(map(abs, gaps)) if gaps else None)
            figures["offset"] = f"{mean(gaps):+.2f}" if gaps else MISSING
    figures["unscored"] = str(len(items) - len(scores))
    return figures


def _sides(gold: float, judged: float, criterion: Criterion) -> tuple[bool, bool]:
    """Return whether people pass the item and whether the judge does. Only the judge's score is rounded first."""
    _, highest = criterion.scale
    pass_score = highest if criterion.pass_score is None else criterion.pass_score
    return gold >= pass_score, judged >= pass_score - 0.5


def _share(hits: Sequence[bool], settings: Settings) -> str:
    share = proportion(sum(hits), len(hits), settings.confidence)
    return f"{percent(share.value)} of {len(hits)} ({percent_range(share.low, share.high)})"


def _rank_correlation(scores: Sequence[tuple[float, float]], settings: Settings) -> str:
    if not scores:
        return MISSING
    gold, judged = zip(*scores, strict=True)
    rho = spearman(gold, judged, np.random.default_rng(seed_of(settings.seed, "try")), settings.confidence)
    return number_within(rho.value, rho.low, rho.high)


def _errors(items: Sequence["TriedItem"], criterion: Criterion) -> dict[str, list["TriedItem"]]:
    """Return the items that the judge got wrong, by the title of their list. The worst come first."""
    scored = [(item, item.judges_score) for item in items if item.judges_score is not None]
    scored.sort(key=lambda each: -abs(each[1] - each[0].gold_score))
    errors = {}
    if criterion.has_pass_and_fail:
        sides = [(item, *_sides(item.gold_score, score, criterion)) for item, score in scored]
        errors["False passes"] = [item for item, gold, judged in sides if judged and not gold]
        errors["False fails"] = [item for item, gold, judged in sides if gold and not judged]
    else:
        errors["Disagreements"] = [
            item for item, score in scored if criterion.label_of(score) != criterion.label_of(item.gold_score)
        ]
    errors["Unscored"] = [item for item in items if item.judges_score is None]
    return errors


def _print_item(item: "TriedItem", criterion: Criterion) -> None:
    title = item.trace_id
    if item.judges_score is not None and not criterion.grading.has_pass_rate():
        title += f": judge {_answer(item.judges_score, criterion)}, people {_answer(item.gold_score, criterion)}"
    say(title, "bold")
    parts = {name: item.texts.get(name) for name in SHOWN_TEXTS}
    parts.update(judge=item.explanation, human=item.note)
    for name, text in parts.items():
        if text:
            say(f"  {name}: {_shortened(text)}")


def _answer(score: float, criterion: Criterion) -> str:
    return f"{score:.3g}" if criterion.is_numbered else criterion.label_of(score)


def _shortened(text: str) -> str:
    """`shorten` cuts between words, and would leave nothing of a text without spaces."""
    if " " in text[:80]:
        return shorten(text, SHOWN_CHARACTERS)
    return text[:SHOWN_CHARACTERS]
