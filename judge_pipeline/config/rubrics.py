"""A rubric: the words that people and the judge share, and the answers that they can give."""

from functools import cached_property
from typing import Self

from pydantic import Field, field_validator, model_validator

from judge_pipeline.config.section import Section
from judge_pipeline.criteria import DEFAULT_KIND, KINDS
from judge_pipeline.criteria.kind import Kind
from judge_pipeline.criteria.score import ordered_levels
from judge_pipeline.hashing import digest


class Examples(Section):
    passes: list[str] = Field(default_factory=list, alias="pass")
    fails: list[str] = Field(default_factory=list, alias="fail")


class Rubric(Section):
    kind: str = DEFAULT_KIND
    question: str = Field(min_length=1)
    passes: str = Field("", alias="pass")
    fails: str = Field("", alias="fail")
    levels: dict[str, str] = Field(default_factory=dict, max_length=11)
    definition: str = ""
    rules: list[str] = Field(default_factory=list)
    examples: Examples = Examples()

    @field_validator("kind")
    @classmethod
    def _kind_exists(cls, kind: str) -> str:
        if kind not in KINDS:
            raise ValueError(f"'{kind}' is not a kind of criterion. Choose from: {', '.join(KINDS)}")
        return kind

    @field_validator("levels")
    @classmethod
    def _levels_have_an_order(cls, levels: dict[str, str]) -> dict[str, str]:
        return ordered_levels(levels)

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        kind = KINDS[self.kind]
        levels_fit = len(self.levels) > 1 if kind.has_levels else not self.levels
        if not levels_fit:
            raise ValueError("`kind: score` goes with two or more `levels`, each with its description")
        if not kind.has_pass_rate() and (self.passes or self.fails or self.examples != Examples()):
            raise ValueError(f"a {self.kind} criterion has no pass, fail or examples. Use definition and rules")
        return self

    @property
    def version(self) -> str:
        # Defaults are left out, so that a release that adds a field starts no new version.
        return digest(self.model_dump(exclude_defaults=True), *self.levels)

    @property
    def sections(self) -> list[tuple[str, str]]:
        """The wording below the question, as titles and texts."""
        sections = [("Definition", self.definition), ("Pass", self.passes), ("Fail", self.fails), *self.levels.items()]
        sections += [(f"Rule {number}", rule) for number, rule in enumerate(self.rules, start=1)]
        sections += [("Example of Pass", example) for example in self.examples.passes]
        sections += [("Example of Fail", example) for example in self.examples.fails]
        return [(title, text) for title, text in sections if text]

    @cached_property
    def grading(self) -> Kind:
        """Its kind, with its own levels. The members below are short ways to the most used parts."""
        return KINDS[self.kind](list(self.levels))

    @property
    def choices(self) -> list[str]:
        return self.grading.choices

    @property
    def labels(self) -> list[str]:
        return self.grading.labels

    @property
    def scale(self) -> tuple[int, int]:
        return self.grading.scale

    @property
    def is_numbered(self) -> bool:
        return self.grading.is_numbered

    def score_of(self, label: str) -> float | None:
        return self.grading.score_of(label)

    def label_of(self, score: float) -> str:
        return self.grading.label_of(score)

    def read_label(self, written: str) -> str | None:
        return self.grading.read_label(written)
