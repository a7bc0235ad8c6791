"""The settings of a tree, and of a sweep over k."""

from typing import Literal, Self

from pydantic import Field, model_validator

from dendroflow.settings import Settings

Linkage = Literal[
    "single", "complete", "average", "weighted", "ward", "centroid", "median", "min", "max", "avg"
]
Metric = Literal["euclidean", "sqeuclidean", "manhattan", "cityblock", "cosine"]


class TreeConfig(Settings):
    """How to build one data set's tree."""

    linkage: Linkage = Field(
        "average", description="AHC's method. min, max and avg mean single, complete and average."
    )
    metric: Metric = Field("euclidean", description="AHC's distance between two points.")
    budget_core_minutes: float = Field(
        120, gt=0, description="A table whose exact tree would take longer is summarised first."
    )
    budget_gigabytes: float = Field(
        4, gt=0, description="A table whose exact tree would need more memory is summarised first."
    )
    micro_clusters: int = Field(
        10_000, ge=2, le=1_000_000, description="How many weighted rows stand for such a table."
    )
    distributed: bool | None = Field(
        None, description="Whether a large table's passes run as Spark jobs. Empty: by its size."
    )

    @model_validator(mode="after")
    def _check_tree(self) -> Self:
        if self.linkage in ("ward", "centroid", "median") and self.metric != "euclidean":
            raise ValueError(f"linkage {self.linkage} needs metric euclidean, not {self.metric}")
        return self


class ClusteringConfig(TreeConfig):
    """What the AHC and MLlib stages need, whatever the data sets' origin."""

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

    def ks(self, rows: int) -> range:
        """The values of k to try on `rows` rows. No index is defined for all singletons."""
        return range(self.k_min, min(self.k_max, rows - 1) + 1)
