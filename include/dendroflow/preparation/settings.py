"""A table's input, and overrides for each decision of its preparation."""

from datetime import date
from itertools import combinations
from operator import not_
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, PositiveFloat, field_validator, model_validator

from dendroflow.settings import Settings
from dendroflow.sources.settings import Source

Transform = Literal["none", "log"]
_BESIDE_OUTCOMES = "ignore", "missing_words", "decimal"


class Preparation(Settings):
    # YAML reads a column named 2024, or the word -999, as a number.
    model_config = ConfigDict(coerce_numbers_to_str=True)

    # Results are matched by their settings, so those that 0.2.0 lacked are dumped only if given.
    use: list[str] = Field(
        default=[], description="Cluster by these columns alone, whatever they hold."
    )
    ignore: list[str] = Field(default=[], description="Columns to leave out.")
    numbers: list[str] = Field(default=[], description="Columns to use as numbers.")
    categories: list[str] = Field(default=[], description="Columns to use as categories.")
    order: dict[str, Annotated[list[str], Field(min_length=2)]] = Field(
        default={}, exclude_if=not_, description="An ordered category's words, from the lowest."
    )
    transform: dict[str, Transform] = Field(
        default={}, description="Whether to take a column's logarithm."
    )
    limits: dict[str, tuple[float | None, float | None]] = Field(
        default={},
        description="A column's least and greatest value. Those beyond count as the limit.",
    )
    scale: dict[str, PositiveFloat] = Field(
        default={}, description="What to divide a column by, in place of its standard deviation."
    )
    fill: dict[str, float | str] = Field(
        default={}, description="What a missing value counts as, in place of being unknown."
    )
    weights: dict[str, PositiveFloat] = Field(
        default={}, description="How much a column counts. An ordinary number has 1."
    )
    missing_words: list[str] = Field(
        default=[], description="Further words or numbers that mean missing."
    )
    sentinels: dict[str, list[float]] = Field(
        default={},
        exclude_if=not_,
        description="A column's numbers that mean missing, in place of those that are recognised.",
    )
    decimal: Literal[".", ","] | None = Field(
        default=None,
        description="The decimal mark of numbers in text. Empty: judged by the numbers.",
    )

    @model_validator(mode="after")
    def _check_preparation(self) -> Self:
        pairs = [("use", "ignore"), *combinations(["ignore", "numbers", "categories", "order"], 2)]
        for one, other in pairs:
            if both := sorted({*getattr(self, one)} & {*getattr(self, other)}):
                raise ValueError(f"{both[0]!r} is in both {one} and {other}")
        for name, (low, high) in self.limits.items():
            if low is not None and high is not None and low >= high:
                raise ValueError(f"the limits of {name!r} must rise, but are {low:g} and {high:g}")
        return self


class TableInput(Settings):
    """What the prepare stage needs."""

    source: Source
    # Not under `source`, whose keys a form may set.
    aggregate: str | None = Field(
        default=None,
        exclude_if=not_,
        description="A DuckDB query that makes the table from the source's rows, which it calls "
        "events. {date} is the run's date.",
    )
    id: str | None = Field(
        default=None,
        description="The column that names each row. Empty: one that looks like an ID.",
    )
    outcome: list[str] = Field(
        default=[],
        exclude_if=not_,
        description="Columns to keep out of the clustering, and to measure in each cluster.",
    )
    preparation: Preparation = Preparation()

    @field_validator("outcome", mode="before")
    @classmethod
    def _one_is_a_list(cls, given: Any) -> Any:
        return [given] if isinstance(given, str | int) else given or []

    @model_validator(mode="after")
    def _check_outcome(self) -> Self:
        outcomes = {name.casefold() for name in self.outcome}
        others = {f"preparation.{key}": names for key, names in self.preparation} | {
            "id": [self.id]
        }
        for key in others.keys() - {f"preparation.{each}" for each in _BESIDE_OUTCOMES}:
            if both := [name for name in others[key] if name and name.casefold() in outcomes]:
                raise ValueError(f"{both[0]!r} is in both outcome and {key}")
        return self

    def for_day(self, day: date) -> Self:
        return self.model_copy(update={"source": self.source.for_day(day)})
