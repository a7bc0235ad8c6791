"""The limits of a nightly table's gates."""

from typing import Any

from pydantic import Field, ValidationInfo, field_validator

from dendroflow.settings import Settings


class Gates(Settings):
    """What stops a result that differs too much from the last. Null or false turns a gate off."""

    schema_change: bool = True
    missing_jump: float | None = Field(0.1, gt=0, le=1)
    rejected_jump: float | None = Field(0.05, gt=0, le=1)
    row_drop: float | None = Field(0.5, gt=0, le=1)
    largest_share: float | None = Field(0.9, gt=0, le=1)
    swapped: bool = True
    constant: bool = True
    recoded: float | None = Field(0.1, gt=0, le=1)
    flipped: bool = True
    rescaled: float | None = Field(1.5, gt=1)
    shifted: float | None = Field(1.5, gt=0)
    spike: float | None = Field(0.1, gt=0, le=1)
    out_of_range: float | None = Field(0.05, gt=0, le=1)
    shuffled: bool = True
    moved_rows: float | None = Field(0.2, gt=0, le=1)

    @field_validator("*", mode="before")
    @classmethod
    def _switched(cls, value: Any, info: ValidationInfo) -> Any:
        default = cls.model_fields[str(info.field_name)].default
        if value is None or value is False:
            return False if default is True else None
        return default if value is True else value
