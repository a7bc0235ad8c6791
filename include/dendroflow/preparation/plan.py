"""The fitted preparation of a table. It is saved with the model, as JSON."""

from itertools import accumulate
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, model_validator

from dendroflow.preparation.levels import aliases, truth_pair
from dendroflow.storage.folder import Folder
from dendroflow.storage.inputs import TABLE, Kind, NumberFormat, plan_file
from dendroflow.storage.records import Record

# The level of blank cells, where they are an answer of their own.
MISSING_LEVEL = ""

_MOST_TEXTS = 2

Reason = Literal[
    "id",
    "ignored",
    "outcome",
    "identifier",
    "counter",
    "constant",
    "missing",
    "date",
    "text",
    "scattered",
    "mixed",
    "nested",
]


class Decision(BaseModel):
    name: str
    # The settings that overrode a default for this column.
    overrides: list[str] = []
    warning: str = ""
    # If it holds truth values: the kind that it had first, and keeps in any later spelling.
    truth_kind: Kind | None = None


class FarGroup(BaseModel):
    """A few rows far outside a column's limits, which stay apart from the others."""

    # Its nearest and its farthest value.
    first: float
    last: float
    share: float
    # Clipped values rise by `lift`, evenly from `start` to `first` after the logarithm.
    start: float
    lift: float


class Number(Decision, serialize_by_alias=True, validate_by_name=True):
    """One feature: weight · (soft_clip(value) − centre) / scale."""

    role: Literal["number"] = "number"
    number_format: Annotated[NumberFormat, Field(alias="spelling")] = NumberFormat()
    # The median, unless the settings give another. See `Plan.imputes`.
    fill: float
    # The numbers that mean missing, each with its share of the rows.
    sentinels: dict[float, float] = Field(default={})
    # If set, a value x becomes sign(x) · ln(1 + |x| / log_unit).
    log_unit: float | None = None
    # Values outside the limits are compressed, to at most `reach` beyond them after the logarithm.
    low: float | None = None
    high: float | None = None
    reach: float = 0
    share_below: float = 0
    share_above: float = 0
    far_groups: list[FarGroup] = Field(default=[])
    centre: float = 0
    scale: float = 1
    weight: float = 1
    # With so few values, it is weighted like a category.
    is_flag: bool = False

    @model_validator(mode="after")
    def _find_truths(self) -> Self:
        """Format 1 did not record them."""
        if self.is_flag and (self.low, self.high) == (0, 1):
            self.truth_kind = self.truth_kind or "number"
            self.number_format = self.number_format.model_copy(update={"is_truth": True})
        return self

    @property
    def width(self) -> int:
        return 1

    @property
    def is_measured(self) -> bool:
        return not self.is_flag


class Words(Decision):
    """A column that is read as words."""

    # Each one's share of the rows.
    levels: dict[str, float]
    # The commonest, unless blanks are a level or the settings give another. See `Plan.imputes`.
    fill: str
    # How many other values were seen.
    others: int = 0
    weight: float = 1
    # Which of the usual words for a missing value mean that here. In format 1, they all do.
    missing_words: list[str] | None = None

    @property
    def aliases(self) -> dict[str, str]:
        return aliases(self.levels)


class Ordered(Words):
    """One feature: that of a number, which is the word's step. Any other word is unknown."""

    role: Literal["ordered"] = "ordered"
    # From 1. It may hold words that no fitted row had.
    steps: dict[str, int]
    number: Number

    @property
    def width(self) -> int:
        return 1

    @property
    def is_measured(self) -> bool:
        return self.number.is_measured


class Category(Words):
    """A feature for each level: weight · (whether the row has it − the share of rows that do).

    Rarer values, and any new one, count as none of the levels.
    """

    role: Literal["category"] = "category"

    @model_validator(mode="after")
    def _find_truths(self) -> Self:
        """Format 1 did not record them."""
        if self.missing_words is None and self.aliases and (pair := truth_pair(self.levels)):
            self.truth_kind = "number" if pair[0].isdigit() else "text"
        return self

    @property
    def aliases(self) -> dict[str, str]:
        """Other words for the levels. Format 1 may have fitted them as rare values of their own."""
        values = len(self.levels.keys() - {MISSING_LEVEL}) + self.others
        is_in_doubt = self.missing_words is None and self.others and values > 2
        return {} if is_in_doubt else aliases(self.levels)

    @property
    def width(self) -> int:
        return len(self.levels)

    @property
    def is_measured(self) -> bool:
        return False


class Vector(Decision):
    """Features: weight · (the vector, given length 1, along each axis − centre) / scale."""

    role: Literal["vector"] = "vector"
    dimensions: int
    # As `vector_features` packs them.
    axes: str = Field(repr=False)
    centre: list[float] = Field(repr=False)
    scale: float
    weight: float = 1
    # How much of a new vector's squared length lies along the axes: the median, and the lowest 1%.
    usual_kept: float
    least_kept: float
    # The share of the rows that repeat the commonest vector.
    commonest_share: float

    @property
    def width(self) -> int:
        return len(self.centre)

    @property
    def is_measured(self) -> bool:
        return True

    @property
    def fill(self) -> None:
        """Nothing stands in for a missing one."""


class TextModel(BaseModel, frozen=True):
    """A sentence encoder."""

    # On the Hugging Face hub, where it has a revision, or else a folder.
    name: str
    revision: str | None
    graph: str
    # Of the graph's file and the tokenizer's, one after the other.
    sha256: str
    pooling: Literal["mean", "cls"]


class EmbeddedText(Vector):
    """A column whose vectors a model makes from its texts."""

    role: Literal["embedded text"] = "embedded text"  # type: ignore[assignment]
    model: TextModel
    cache_days: int


class LeftOut(Decision):
    role: Literal["left out"] = "left out"
    reason: Reason


Scalar = Number | Ordered | Category
"""A column with one value in a cell."""
Feature = Scalar | Vector | EmbeddedText


class Plan(Record):
    format: Literal[1, 2] = 2  # type: ignore[assignment]
    id_column: str | None = None
    missing_words: list[str] = Field(default=[])
    # A decision for each column, in the input's order.
    columns: list[Annotated[Feature | LeftOut, Field(discriminator="role")]]
    rows_used: int
    # Rows that give unknown cells their values, as `imputation` packs them. Format 1 has none.
    donors: str | None = Field(default=None, repr=False)

    def imputes(self, column: Feature) -> bool:
        """Whether the column's missing values are unknown. Otherwise they count as its `fill`."""
        is_filled = "fill" in column.overrides or column.fill == MISSING_LEVEL
        return self.donors is not None and not is_filled

    def sentinels_beyond(self, earlier: "Plan") -> dict[str, float]:
        """The columns with sentinels that `earlier` reads as numbers, and those rows' share."""
        known = earlier.sentinels
        new = {
            name: sum(share for value, share in own.items() if value not in known.get(name, {}))
            for name, own in self.sentinels.items()
        }
        return {name: share for name, share in new.items() if share}

    @property
    def sentinels(self) -> dict[str, dict[float, float]]:
        numbers = (column for column in self.columns if isinstance(column, Number))
        return {column.name: column.sentinels for column in numbers if column.sentinels}

    @property
    def features(self) -> list[Feature]:
        """By name, so that the order of the input's columns does not matter."""
        used = (column for column in self.columns if not isinstance(column, LeftOut))
        return sorted(used, key=lambda column: (column.name.lower(), column.name))

    @property
    def vectors(self) -> list[Vector]:
        return [column for column in self.features if isinstance(column, Vector)]

    @property
    def scalars(self) -> list[Scalar]:
        return [column for column in self.features if not isinstance(column, Vector)]

    @property
    def texts(self) -> list[str]:
        """The columns whose words describe the clusters: embedded ones, or those beside vectors."""
        embedded = [each.name for each in self.vectors if isinstance(each, EmbeddedText)]
        beside = (each for each in self.columns if isinstance(each, LeftOut) and self.vectors)
        return embedded or [each.name for each in beside if each.reason == "text"][:_MOST_TEXTS]

    @property
    def used(self) -> list[str]:
        return [column.name for column in self.features]

    @property
    def feature_names(self) -> list[str]:
        return [name for column in self.features for name in _feature_names(column)]

    @property
    def feature_slices(self) -> dict[str, slice]:
        """Where each used column's features lie among them all."""
        ends = accumulate(column.width for column in self.features)
        return {
            column.name: slice(end - column.width, end)
            for column, end in zip(self.features, ends, strict=True)
        }

    @property
    def is_measured(self) -> list[bool]:
        """For each feature, whether it is neither a category's nor a flag."""
        return [column.is_measured for column in self.features for _ in range(column.width)]

    @property
    def warnings(self) -> list[str]:
        return [column.warning for column in self.columns if column.warning]

    def reading(self, number_formats: dict[str, NumberFormat]) -> Self:
        """This plan, for a file that writes its numbers in these ways and otherwise plainly."""

        def read(column: Number) -> Number:
            own = {"is_truth": column.number_format.is_truth}
            number_format = number_formats.get(column.name, NumberFormat()).model_copy(update=own)
            return column.model_copy(update={"number_format": number_format})

        columns = [read(each) if isinstance(each, Number) else each for each in self.columns]
        return self.model_copy(update={"columns": columns})


def _feature_names(column: Feature) -> list[str]:
    if isinstance(column, Category):
        return [f"{column.name}={level}" for level in column.levels]
    if isinstance(column, Vector):
        return [f"{column.name}[{axis}]" for axis in range(column.width)]
    return [column.name]


def read_plan(folder: Folder, name: str = TABLE) -> Plan:
    return Plan.model_validate_json(folder.read_text(plan_file(name)))
