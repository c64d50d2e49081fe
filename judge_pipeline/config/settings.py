"""The whole of pipeline.yaml."""

import re
from datetime import date
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache
from typing import Any, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import Field, field_validator, model_validator

from judge_pipeline.config.criteria import Composite, Criterion
from judge_pipeline.config.imports import Imports
from judge_pipeline.config.judges import Judging
from judge_pipeline.config.labels import Labels
from judge_pipeline.config.policies import Comparison, WhatIf
from judge_pipeline.config.rubrics import Rubric
from judge_pipeline.config.section import Encodings, Section
from judge_pipeline.config.traces import Retention, Sample, Traces
from judge_pipeline.errors import InputError
from judge_pipeline.weeks import WEEK, last_complete_week

# Criteria become sheet columns and annotators become file names.
PLAIN_NAME = re.compile(r"\w[\w .@+-]{0,79}")
SHEET_COLUMNS = {"item_id", "input", "output", "output_a", "output_b", "reference", "context", "note"}


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """A name as it compares after someone has recased, padded or respaced it."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def _check_names(names: list[str]) -> None:
    for name in names:
        if not PLAIN_NAME.fullmatch(name):
            raise ValueError(f"'{name}' is not a plain name. Use letters, digits, spaces and . _ @ + -")
    if len({fold(name) for name in names}) < len(names):
        raise ValueError("two names differ only in case or spacing, or not at all")


class Report(Section):
    quotes: bool = True


class Settings(Section):
    criteria: dict[str, Criterion] = Field(min_length=1)
    composites: dict[str, Composite] = Field(default_factory=dict)
    tiers: dict[str, list[str]] = Field(default_factory=dict)
    aliases: dict[str, list[str]] = Field(default_factory=dict)
    annotators: list[str] = Field(["annotator"], min_length=1)
    adjudicator: str = "adjudicator"
    traces: Traces = Traces()
    verdicts: Imports = Imports()
    retention: Retention = Retention()
    sample: Sample = Sample()
    judging: Judging = Judging()
    labels: Labels = Labels()
    comparisons: list[Comparison] | None = None
    slices: list[str] = Field(default_factory=list, max_length=20)
    what_if: dict[str, WhatIf] = Field(default_factory=dict)
    report: Report = Report()
    timezone: str = "UTC"
    schedule: str = "0 6 * * 1"
    encoding: Encodings = Field(default_factory=dict)
    confidence: float = Field(0.95, ge=0.5, lt=1)
    seed: int = 0

    @model_validator(mode="before")
    @classmethod
    def _set_composites_apart(cls, given: Any) -> Any:
        """Users list them with the other criteria, but no stage that asks a judge or a person should meet them."""
        if not isinstance(given, dict) or not isinstance(given.get("criteria"), dict):
            return given
        criteria = given["criteria"]
        composites = {name: each for name, each in criteria.items() if isinstance(each, dict) and "all_of" in each}
        plain = {name: each for name, each in criteria.items() if name not in composites}
        if not composites:
            return given
        return {**given, "criteria": plain, "composites": composites}

    @model_validator(mode="after")
    def _names_are_known(self) -> Self:
        _check_names([self.adjudicator])
        for name, composite in self.composites.items():
            for part in composite.all_of:
                if part not in self.criteria or not self.criteria[part].grading.has_pass_rate():
                    raise ValueError(f"criteria.{name}.all_of: '{part}' is not a pass/fail criterion with a judge")
        return self

    @model_validator(mode="after")
    def _each_annotator_has_rows(self) -> Self:
        rows = self.labels.per_annotator
        if isinstance(rows, dict) and set(rows) != set(self.annotators):
            raise ValueError(
                f"labels.per_annotator must name each of the annotators once: {', '.join(self.annotators)}"
            )
        return self

    @field_validator("criteria")
    @classmethod
    def _criteria_fit_a_sheet(cls, criteria: dict[str, Criterion]) -> dict[str, Criterion]:
        _check_names(list(criteria))
        if taken := SHEET_COLUMNS & {fold(name) for name in criteria}:
            raise ValueError(f"'{taken.pop()}' is already a column of every sheet. Choose another name")
        return criteria

    @field_validator("aliases", mode="before")
    @classmethod
    def _gather_renamings(cls, given: Any) -> Any:
        """Read `old: new` as `new: [old]`."""
        if not isinstance(given, dict):
            return given
        gathered: dict[Any, Any] = {name: others for name, others in given.items() if not isinstance(others, str)}
        for old, new in given.items():
            if isinstance(new, str) and isinstance(others := gathered.get(new, []), list):
                gathered[new] = [*others, old]
        return gathered

    @field_validator("aliases")
    @classmethod
    def _aliases_lead_to_one_name(cls, aliases: dict[str, list[str]]) -> dict[str, list[str]]:
        owners = {name: name for name in aliases}
        for name, others in aliases.items():
            for other in others:
                if owners.setdefault(other, name) != name:
                    raise ValueError(f"'{other}' is given twice. List all of a model's names under the one to publish")
        return aliases

    @field_validator("annotators")
    @classmethod
    def _annotators_name_files(cls, annotators: list[str]) -> list[str]:
        _check_names(annotators)
        return annotators

    @field_validator("comparisons")
    @classmethod
    def _comparisons_differ(cls, comparisons: list[Comparison] | None) -> list[Comparison] | None:
        if comparisons and len({(each.baseline, each.candidate) for each in comparisons}) < len(comparisons):
            raise ValueError("the same baseline and candidate are listed twice")
        return comparisons

    @field_validator("slices", mode="before")
    @classmethod
    def _one_slice_is_a_list(cls, given: Any) -> Any:
        return [given] if isinstance(given, str) else given

    @field_validator("slices")
    @classmethod
    def _slices_are_names(cls, slices: list[str]) -> list[str]:
        names = list(dict.fromkeys(name.strip() for name in slices))
        if "" in names:
            raise ValueError("list columns of the traces, as in [language, plan]")
        return names

    @field_validator("timezone")
    @classmethod
    def _timezone_exists(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(f"'{name}' is not a time zone. Use a name such as Europe/Paris") from None
        return name

    @cached_property
    def rubrics(self) -> dict[str, Rubric]:
        return {name: criterion.rubric for name, criterion in self.criteria.items()}

    @property
    def with_pass_rates(self) -> list[str]:
        return [
            *(name for name, each in self.criteria.items() if each.has_pass_and_fail),
            *self.composites,
        ]

    @property
    def targets(self) -> dict[str, float]:
        """Each is a pass rate where the criterion has one, and else a mean score or a win rate."""
        criteria: dict[str, Criterion | Composite] = {**self.criteria, **self.composites}
        return {name: each.target for name, each in criteria.items() if each.target is not None}

    @property
    def labelled_criteria(self) -> dict[str, Criterion]:
        """Those that people are asked about, which leaves out composites and those with an exact judge."""
        return {name: criterion for name, criterion in self.criteria.items() if not criterion.judge.exact}

    @property
    def pass_fail_criteria(self) -> list[str]:
        """Those that people answer with Pass or Fail, which leaves out composites and scores with `pass_at`."""
        return [name for name, criterion in self.labelled_criteria.items() if criterion.grading.has_pass_rate()]

    @property
    def readers(self) -> list[str]:
        """The annotators who get sheets, which leaves out those whose budget is 0 rows."""
        return [name for name in self.annotators if self.labels.rows_for(name) != 0]

    @property
    def compared_policies(self) -> list[tuple[str, str]] | None:
        """Each comparison's baseline and candidate, or None where all policies are compared."""
        return None if self.comparisons is None else [(each.baseline, each.candidate) for each in self.comparisons]

    @property
    def imported_paths(self) -> list[str]:
        """The listed sources of verdicts and labels, as they are written."""
        return [source.path for source in (*self.verdicts.sources, *self.labels.sources) if source.path]

    @property
    def compared_models(self) -> set[str]:
        """The names in `comparisons` that may be those of models, after `aliases`."""
        comparisons = [each for each in self.comparisons or () if each.level in (None, "model")]
        return {self.model_name(name) for each in comparisons for name in (each.baseline, each.candidate)}

    @property
    def first_week_with_text(self) -> date:
        """Earlier weeks' text is not kept."""
        if self.retention.text_weeks is None:
            return date.min
        return last_complete_week(self.timezone) - (self.retention.text_weeks - 1) * WEEK

    def pass_score(self, name: str, wording: Rubric) -> float | None:
        """A criterion's `pass_at` under one of its wordings. It says nothing of a scale that the criterion once had."""
        now = self.criteria.get(name)
        return now.pass_score if now and now.labels == wording.labels else None

    def criterion(self, name: str) -> Criterion:
        if name not in self.criteria:
            raise InputError(f"'{name}' is not a criterion with a judge. Choose from: {', '.join(self.criteria)}.")
        return self.criteria[name]

    def only_criterion(self) -> str:
        if len(self.criteria) > 1:
            raise InputError(f"Name a criterion: {', '.join(self.criteria)}.")
        return next(iter(self.criteria))

    def model_name(self, logged: str) -> str:
        """The name that a model is published under: the one that `aliases` gives it, else its own."""
        if logged in self.aliases:
            return logged
        return _owner([logged], self.aliases) or logged

    def tier_of(self, model: str) -> str:
        """The tier that lists the model under any of its names, else the model itself."""
        name = self.model_name(model)
        listed = [member for members in self.tiers.values() for member in members if self.model_name(member) == name]
        return _owner([name, *listed, *self.aliases.get(name, ())], self.tiers) or name

    def declared_tier(self, model: str) -> str | None:
        tier = self.tier_of(model)
        return tier if tier in self.tiers else None


def _owner(names: list[str], lists: dict[str, list[str]]) -> str | None:
    """The key that lists one of the names, else the first with a glob that fits one."""
    named = (key for name in names for key, members in lists.items() if name in members)
    matched = (key for name in names for key, globs in lists.items() if any(fnmatchcase(name, glob) for glob in globs))
    return next(named, None) or next(matched, None)
