"""The settings of the comparison of MLlib's algorithms."""

from datetime import date
from typing import Annotated, Self

from pydantic import Field, field_validator, model_validator

from dendroflow.core.algorithms import Use, algorithms_for
from dendroflow.pipelines.experiment.study_settings import MAX_GENERATED_VALUES
from dendroflow.settings import DataPath, Ks, Settings, Some, ascending
from dendroflow.sources.uci import KNOWN
from dendroflow.spark.tree_settings import Linkage

TENS = list(range(10, 101, 10))

Iterations = Annotated[int, Field(ge=1, le=10_000)]


def algorithm_names() -> list[str]:
    """k-means first, as the baseline, and then MLlib's others."""
    entries = algorithms_for(Use.COMPARISON)
    return sorted(entries, key=lambda name: (name != "kmeans", entries[name].takes != "spark"))


class ComparisonConfig(Settings):
    """The defaults are those of Harifi et al."""

    data: Some[DataPath] = Field([], description="Files to cluster. None: generate the data.")
    download: Some[str] = Field([], description=f"UCI sets to fetch: {', '.join(KNOWN)}.")
    ignore: Some[str] = Field([], description="Columns of your own files to leave out.")
    algorithms: list[str] = Field(algorithm_names(), min_length=1, description="What to compare.")
    ks: Ks = Field(TENS, min_length=1, description="The values of k.")
    iterations: Iterations = Field(10, description="The iteration limit at each k.")
    iteration_limits: Annotated[Some[Iterations], ascending] = Field(
        TENS, description="Iteration limits to sweep at the least k."
    )
    iteration_algorithms: Some[str] = Field(
        ["kmeans"], description="The algorithms whose iteration limit is swept."
    )
    timed: bool = Field(
        True, description="Time a plain fit at each k. Off: only the results, several times sooner."
    )
    restarts: int = Field(1, ge=1, le=100, description="Starts at each k. The best is kept.")
    budget_seconds: float = Field(300, gt=0, le=20_000, description="The most that a fit may take.")
    budget_gigabytes: float = Field(
        4, gt=0, le=1000, description="The most memory for a fit, beyond the rows themselves."
    )
    mixture_rows: int = Field(
        5000, ge=10, description="The mixture is fitted on a sample of this many rows."
    )
    linkage: Linkage = Field("ward", description="AHC's method. Ward's aims at cohesion too.")
    labels: bool = Field(False, description="Also write each row's cluster at each k.")
    generated_rows: int = Field(20_000, ge=100, description="The size of the generated data.")
    generated_columns: int = Field(20, ge=1, le=10_000, description="Its number of columns.")
    generated_clusters: int = Field(50, ge=1, le=100, description="Its number of clusters.")
    seed: int | None = Field(
        None, ge=0, lt=2**62, description="Empty: the run's date, or 1 for given data."
    )

    @field_validator("algorithms", "iteration_algorithms")
    @classmethod
    def _check_algorithms(cls, given: list[str]) -> list[str]:
        return _among(algorithm_names(), given)

    @field_validator("download")
    @classmethod
    def _check_downloads(cls, given: list[str]) -> list[str]:
        return _among(list(KNOWN), given)

    @model_validator(mode="after")
    def _check_comparison(self) -> Self:
        for name in self.iteration_algorithms:
            if algorithms_for(Use.COMPARISON)[name].takes != "spark":
                raise ValueError(f"iteration_algorithms: {name} has no iteration limit")
        if self.generated_rows * self.generated_columns > MAX_GENERATED_VALUES:
            raise ValueError(f"generated_rows gives over {MAX_GENERATED_VALUES:,} values")
        return self

    @property
    def is_generated(self) -> bool:
        return not self.data and not self.download

    def over_k(self) -> list[tuple[int, int]]:
        """The (k, iteration limit) pairs of the sweep over k."""
        return [(k, self.iterations) for k in self.ks]

    def over_limits(self, algorithm: str) -> list[tuple[int, int]]:
        """Those of the sweep over the iteration limit, which is about time."""
        is_swept = self.timed and algorithm in self.iteration_algorithms
        return [(self.ks[0], limit) for limit in self.iteration_limits] if is_swept else []

    def for_day(self, day: date) -> Self:
        if self.seed is not None:
            return self
        return self.model_copy(update={"seed": int(f"{day:%Y%m%d}") if self.is_generated else 1})


def _among(known: list[str], given: list[str]) -> list[str]:
    if unknown := [name for name in given if name not in known]:
        raise ValueError(f"{unknown[0]!r} is none of {', '.join(known)}")
    return [name for name in known if name in given]
