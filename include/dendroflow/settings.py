"""What all settings share: strict parsing, and errors that name the key."""

from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

import yaml
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
)
from pydantic_core import ErrorDetails

from dendroflow.errors import InputError


def _visit(path: str, info: ValidationInfo) -> str:
    return str(info.context(path)) if info.context and path else path


DataPath = Annotated[str, AfterValidator(_visit)]
"""The type of a setting that names a file, folder or glob, so that a form's can be checked."""

_Item = TypeVar("_Item")
ascending = AfterValidator(lambda values: sorted(set(values)))
Ks = Annotated[list[Annotated[int, Field(ge=2, le=1000)]], ascending]
Some = Annotated[
    list[_Item],
    BeforeValidator(lambda given: [] if given is None else given),
    Field(json_schema_extra={"type": ["array", "null"]}),
]
"""A list that may be empty. Airflow's form sends that as null, and must be told to allow it."""

FEW_KS = list(range(2, 11))


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def parse(cls, values: dict[str, Any], on_path: Callable[[str], str] | None = None) -> Self:
        """Validate `values`, with an error that names each bad key."""
        try:
            return cls.model_validate(values, context=on_path)
        except ValidationError as error:
            raise InputError("; ".join(map(_described, error.errors()))) from None

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            return cls.parse(yaml.safe_load(path.read_bytes()) or {})
        except (InputError, OSError, yaml.YAMLError) as error:
            raise InputError(f"{path}: {error}") from None

    def for_day(self, day: date) -> Self:
        """These settings with whatever depends on the run's date filled in."""
        return self

    def with_paths(self, change: Callable[[str], str]) -> Self:
        """These settings with `change` applied to each `DataPath`, however deep it lies."""
        return self.parse(self.model_dump(exclude_unset=True), change)

    def paths(self) -> list[str]:
        found: list[str] = []

        def note(path: str) -> str:
            found.append(path)
            return path

        self.with_paths(note)
        return found


def _described(fault: ErrorDetails) -> str:
    key = ".".join(part for part in fault["loc"] if isinstance(part, str))
    message = fault["msg"].removeprefix("Value error, ")
    return f"{key}: {message}" if key else message
