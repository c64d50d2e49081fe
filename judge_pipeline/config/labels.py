"""How many labels are asked for, and how much people must agree."""

from typing import Literal

from pydantic import Field

from judge_pipeline.config.section import Encodings, Section

KAPPA_GATES = {"shape_categories": 0.5, "validate_judge": 0.6, "training_data": 0.7, "compliance": 0.7}


class Labels(Section):
    per_model: int = Field(50, ge=0)
    total: int | None = Field(None, ge=0)
    shared_set: int = Field(40, ge=0)
    anchors: int = Field(12, ge=0)
    due_days: float = Field(5, ge=0)
    format: Literal["csv", "xlsx"] = "csv"
    borderline: str | None = None
    encoding: Encodings = Field(default_factory=dict)
    purpose: Literal["shape_categories", "validate_judge", "training_data", "compliance"] = "validate_judge"

    @property
    def kappa_gate(self) -> float:
        return KAPPA_GATES[self.purpose]
