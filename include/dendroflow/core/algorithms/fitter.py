"""Runs the registry's algorithms on rows in memory, and keeps the work that fits share."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from dendroflow.core.algorithms import ALGORITHMS
from dendroflow.core.link_densities import COUNTS, LinkDensities, measure_links
from dendroflow.core.models import ClusterModel
from dendroflow.core.models.nearest import fill_unlabelled
from dendroflow.core.neighbours import spacing
from dendroflow.core.rows import Floats, Ints
from dendroflow.core.runner import Runner

MODEL_ROWS = 4000
"""Centres and covariances settle on fewer rows than valleys need."""

Work = TypeVar("Work")


class Clustering(NamedTuple):
    algorithm: str
    labels: Ints
    model: ClusterModel | None = None
    """Labels new rows. Without it, they take the label of the nearest fitted row."""
    bic: float = np.nan
    icl: float = np.nan
    """Only mixtures have these two."""


class Fitter:
    def __init__(self, points: Floats, seed: int, runner: Runner, counts: Ints = COUNTS) -> None:
        self.points, self.seed, self.runner, self._counts = points, seed, runner, counts
        self._kept: dict[tuple[Any, ...], Any] = {}

    def fits(self, algorithm: str, ks: Sequence[int]) -> Iterator[Clustering]:
        """A partition for each k that the algorithm can reach on these rows."""
        for found in ALGORITHMS[algorithm].load()(self, ks):
            if isinstance(found, Clustering):
                yield found
            elif hasattr(found, "predict"):
                yield Clustering(algorithm, found.predict(self.points), found)
            else:
                labels = fill_unlabelled(self.points, np.asarray(found, np.int64))
                yield Clustering(algorithm, np.unique(labels, return_inverse=True)[1])

    def fit(self, algorithm: str, k: int) -> Clustering | None:
        """None where the algorithm cannot make k clusters of these rows."""
        return next((fit for fit in self.fits(algorithm, [k]) if fit.labels.max() < k), None)

    def once(self, make: Callable[..., Work], *arguments: Any) -> Work:
        """`make(self, *arguments)`, computed only the first time."""
        key = make, *arguments
        if key not in self._kept:
            self._kept[key] = make(self, *arguments)
        return self._kept[key]

    @cached_property
    def links(self) -> LinkDensities:
        return measure_links(self.points, self.runner, self._counts)

    @cached_property
    def model_picks(self) -> Ints:
        """The rows for centres and covariances, less outliers, which would each take a centre."""
        order = np.random.default_rng(self.seed).permutation(len(self.points))
        picks = np.sort(order[:MODEL_ROWS])
        reach = spacing(self.points[picks], 4, self.runner)
        usual = np.quantile(reach, 0.98, method="lower")
        return picks[reach <= 3 * usual] if usual else picks

    @cached_property
    def model_rows(self) -> Floats:
        return self.points[self.model_picks]

    @cached_property
    def most_centres(self) -> int:
        return len(np.unique(self.model_rows, axis=0))
