"""What all settings share: strict parsing, and errors that name the key."""

from datetime import date
from pathlib import Path
from typing import Any, Self

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from dendroflow.errors import InputError


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def parse(cls, values: dict[str, Any]) -> Self:
        """Validate `values`, with an error that names each bad key."""
        try:
            return cls.model_validate(values)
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

    def paths(self) -> list[str]:
        """The files, folders and patterns that a run with these settings reads or writes."""
        return []


def _described(fault: ErrorDetails) -> str:
    key = ".".join(part for part in fault["loc"] if isinstance(part, str))
    message = fault["msg"].removeprefix("Value error, ")
    return f"{key}: {message}" if key else message
