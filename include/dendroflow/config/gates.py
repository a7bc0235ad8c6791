"""The limits of a nightly table's gates."""

from pydantic import Field

from dendroflow.config.base import Settings


class Gates(Settings):
    """What stops a result that differs too much from the last. An empty limit is off."""

    schema_change: bool = True
    missing_jump: float | None = Field(0.1, gt=0, le=1)
    rejected_jump: float | None = Field(0.05, gt=0, le=1)
    row_drop: float | None = Field(0.5, gt=0, le=1)
    largest_share: float | None = Field(0.9, gt=0, le=1)
