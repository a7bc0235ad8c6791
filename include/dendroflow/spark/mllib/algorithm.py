"""What the registry's entries that take "spark" have in common."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, NamedTuple

from dendroflow.core.models import ClusterModel
from dendroflow.spark.mllib.budget import Cost

if TYPE_CHECKING:
    from dendroflow.spark.mllib.points import Points

ITERATIONS = 20  # MLlib's default.
MIXTURE_ROWS = 50_000


class Request(NamedTuple):
    k: int
    iterations: int
    seed: int
    greatest_k: int
    """Of the sweep, for work that all its fits share."""
    mixture_rows: int = MIXTURE_ROWS


class MllibAlgorithm(ABC):
    """One algorithm's fits on one data set."""

    best = "cohesion"
    """The score whose lowest value picks among restarts."""

    def __init__(self, points: "Points") -> None:
        self.points = points

    @abstractmethod
    def plain(self, request: Request) -> ClusterModel:
        """One fit as MLlib's users would run it. This is what gets timed."""

    def quick(self, request: Request) -> ClusterModel:
        """A fit that may share work with the sweep's other fits, where only results are wanted."""
        return self.plain(request)

    @property
    def has_quick(self) -> bool:
        return type(self).quick is not MllibAlgorithm.quick

    def cost(self, request: Request) -> Cost:
        return Cost()

    def fitted_rows(self, request: Request) -> int:
        return self.points.rows
