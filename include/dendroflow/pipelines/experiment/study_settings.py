"""The settings of the index study."""

from datetime import date
from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from dendroflow.core.algorithms import Use, algorithms_for
from dendroflow.settings import DataPath, ascending
from dendroflow.spark.tree_settings import Metric, TreeConfig

MAX_DATA_SETS = 10_000
MAX_GENERATED_VALUES = 10**11


def fit_stages() -> dict[str, str]:
    """The algorithm that each stage fits. All but one stage have their algorithm's name."""
    names = algorithms_for(Use.STUDY)
    return {"mllib" if name == "bisecting_kmeans" else name: name for name in names}


class StudyConfig(TreeConfig):
    """The index study. The defaults are the paper's."""

    k_min: int = Field(3, ge=2, le=1000, description="The least k to try.")
    k_max: int = Field(9, ge=2, le=1000, description="The greatest k to try.")
    stop_at: int = Field(1, ge=1, description="AHC stops when this many clusters are left.")
    checkpoint_every: int | None = Field(
        None, ge=1, description="Merges between checkpoints. Empty: each pass and each minute."
    )
    seed: int | None = Field(
        None,
        ge=0,
        lt=2**63,
        description="Seeds the generator and MLlib. Empty: the run's date, or 1 for given data.",
    )
    true_ks: Annotated[list[Annotated[int, Field(ge=2)]], ascending] = Field(
        [3, 5, 7], min_length=1, description="True numbers of clusters: one table for each."
    )
    dimensions: Annotated[list[Annotated[int, Field(ge=1, le=10_000)]], ascending] = Field(
        list(range(1, 21)),
        min_length=1,
        description="For each d, a table's first d columns make one data set.",
    )
    points_per_cluster: int = Field(100, ge=2, description="The mean size of a generated cluster.")
    sigma: float = Field(
        0.05, gt=0, le=1000, description="Standard deviation around centres at 0.25 and 0.75."
    )
    size_ratio: float = Field(1.0, ge=1, le=1e6, description="Largest over smallest cluster size.")
    noise_columns: int = Field(
        0, ge=0, le=10_000, description="Uniform columns that are added to each data set."
    )
    index_metric: Metric = Field("sqeuclidean", description="The distance that the indexes use.")
    data: DataPath | None = Field(
        None, description="A folder of tables with a label column. Empty: generate the data."
    )
    project: bool = Field(
        True, description="Make a data set for each of the dimensions. Off: use each table whole."
    )
    noise_label: str | None = Field(
        None, description="In given tables, the label of rows that belong to no cluster."
    )

    @field_validator("noise_label", mode="before")
    @classmethod
    def _label_as_text(cls, label: Any) -> str | None:
        return None if label is None else str(label).strip() or None

    @field_validator("data")
    @classmethod
    def _blank_is_none(cls, folder: str | None) -> str | None:
        return folder or None

    @model_validator(mode="after")
    def _check_clustering(self) -> Self:
        if self.k_min > self.k_max:
            raise ValueError(f"k_min ({self.k_min}) is above k_max ({self.k_max})")
        if self.stop_at > self.k_min:
            raise ValueError(f"stop_at ({self.stop_at}) leaves no cut at k_min ({self.k_min})")
        if self.k_max > self.micro_clusters:
            raise ValueError(
                f"k_max ({self.k_max}) is above micro_clusters ({self.micro_clusters})"
            )
        return self

    @model_validator(mode="after")
    def _check_generator(self) -> Self:
        if self.data:
            return self
        if outside := [k for k in self.true_ks if not self.k_min <= k <= self.k_max]:
            raise ValueError(f"true_ks {outside} lie outside k = {self.k_min}..{self.k_max}")
        if len(self.true_ks) * len(self.dimensions) > MAX_DATA_SETS:
            raise ValueError(f"true_ks and dimensions give over {MAX_DATA_SETS:,} data sets")
        columns = self.dimensions[-1] + self.noise_columns
        if sum(self.true_ks) * self.points_per_cluster * columns > MAX_GENERATED_VALUES:
            raise ValueError(f"points_per_cluster gives over {MAX_GENERATED_VALUES:,} values")
        return self

    def ks(self, rows: int) -> range:
        """The values of k to try on `rows` rows. No index is defined for all singletons."""
        return range(self.k_min, min(self.k_max, rows - 1) + 1)

    def for_day(self, day: date) -> Self:
        """Fix the seed: generated nights are replicates, and given tables always agree."""
        if self.seed is not None:
            return self
        return self.model_copy(update={"seed": 1 if self.data else int(f"{day:%Y%m%d}")})
