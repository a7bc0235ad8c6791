"""The settings of a tree."""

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
