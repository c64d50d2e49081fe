"""Code checks: a Python function of the user's, or built-in tests that must all hold."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Discriminator, Field, JsonValue, Tag, field_validator, model_validator

from judge_pipeline.config.section import Section

CHECK_TIMEOUT_SECONDS = 10


def _check_python_object(reference: str) -> str:
    if not re.fullmatch(r"\w+(\.\w+)*:\w+", reference):
        raise ValueError(f"'{reference}' is not of the form module:name, as in my_checks:is_valid_json")
    return reference


PythonObject = Annotated[str, AfterValidator(_check_python_object)]
Phrase = Annotated[str, Field(min_length=1)]


class SqlCheck(Section):
    database: str
    ordered: bool = False
    timeout_seconds: float = Field(5, gt=0)


class BuiltinCheck(Section):
    is_json: bool = Field(False, alias="json")
    json_schema: dict[str, JsonValue] | None = None
    requires: list[Phrase] = Field(default_factory=list)
    bans: list[Phrase] = Field(default_factory=list)
    regex: str | None = None
    min_length: int | None = Field(None, ge=0)
    max_length: int | None = Field(None, ge=0)
    tools: list[str] | None = None
    reference: Literal["contained", "exact"] | None = None
    reference_separator: Phrase | None = None
    sql: SqlCheck | None = None

    @model_validator(mode="after")
    def _tests_something(self) -> Self:
        if not self.tests:
            raise ValueError("the check tests nothing. Give one such as json: true, or module:function")
        return self

    @field_validator("regex")
    @classmethod
    def _compiles(cls, pattern: str) -> str:
        try:
            return re.compile(pattern).pattern
        except re.error as error:
            raise ValueError(f"this is not a regular expression: {error}") from None

    @field_validator("json_schema")
    @classmethod
    def _is_a_schema(cls, schema: dict[str, Any]) -> dict[str, Any]:
        from jsonschema import Draft202012Validator, SchemaError

        try:
            Draft202012Validator.check_schema(schema)
        except SchemaError as error:
            raise ValueError(f"this is not a JSON schema: {error.message}") from None
        return schema

    @property
    def tests(self) -> list[str]:
        return [name for name in self.model_dump(exclude_defaults=True) if name != "reference_separator"]


Check = Annotated[
    Annotated[PythonObject, Tag("python")] | Annotated[BuiltinCheck, Tag("built-in")],
    Discriminator(lambda given: "python" if isinstance(given, str) else "built-in"),
]


def check_name(check: str | BuiltinCheck) -> str:
    return check if isinstance(check, str) else " and ".join(check.tests)
