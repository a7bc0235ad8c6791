"""A table's input, and overrides for each decision of its preparation."""

from datetime import date
from itertools import combinations
from operator import not_
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveFloat,
    ValidationInfo,
    field_validator,
    model_validator,
)

from dendroflow.settings import Settings
from dendroflow.sources.settings import Source

Transform = Literal["none", "log"]
TEXT_MODEL, TEXT_CACHE_DAYS = "Xenova/all-MiniLM-L6-v2", 35
_BESIDE_OUTCOMES = "ignore", "missing_words", "decimal", "text_model", "text_cache_days"


def is_folder(text_model: str) -> bool:
    """Otherwise it is a name on the Hugging Face hub."""
    return text_model.startswith(("/", ".", "~"))


def text_model_of(given: str | PathLike[str]) -> str:
    """A folder's absolute path, if there is one of that name, and else the name on the hub."""
    path = Path(given).expanduser()
    is_path = not isinstance(given, str) or is_folder(given) or path.is_dir()
    return str(path.absolute()) if is_path else str(given)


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
    text: list[str] = Field(
        default=[], exclude_if=not_, description="Columns of text to cluster by their meaning."
    )
    text_model: str = Field(
        default=TEXT_MODEL,
        exclude_if=lambda name: name == TEXT_MODEL,
        description="The sentence encoder: an ONNX model on the Hugging Face hub, or its folder.",
    )
    text_cache_days: NonNegativeInt = Field(
        default=TEXT_CACHE_DAYS,
        le=3650,
        exclude_if=lambda days: days == TEXT_CACHE_DAYS,
        description="How long a text's vector stays on disk after its last use.",
    )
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

    @field_validator("text", mode="before")
    @classmethod
    def _one_is_a_list(cls, given: Any) -> Any:
        return [given] if isinstance(given, str | int) else given or []

    @field_validator("text_model")
    @classmethod
    def _visit_folder(cls, name: str, info: ValidationInfo) -> str:
        """As for a `DataPath`, so that a form's folder is checked."""
        return str(info.context(name)) if info.context and is_folder(name) else name

    @model_validator(mode="after")
    def _check_preparation(self) -> Self:
        roles = "ignore", "numbers", "categories", "order", "text"
        pairs = [("use", "ignore"), *combinations(roles, 2)]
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

    @model_validator(mode="before")
    @classmethod
    def _text_is_preparation(cls, given: Any) -> Any:
        """`text` is short for `preparation.text`."""
        if not (isinstance(given, dict) and "text" in given):
            return given
        given, text = {key: each for key, each in given.items() if key != "text"}, given["text"]
        if text and isinstance(preparation := given.get("preparation") or {}, dict | Preparation):
            given["preparation"] = dict(preparation) | {"text": text}
        return given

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
