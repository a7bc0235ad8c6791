"""Runs the registry's algorithms on rows in memory, and keeps the work that fits share."""

from collections.abc import Callable, Iterator, Sequence
from threading import Lock
from typing import Any, NamedTuple, TypeVar

import numpy as np

from dendroflow.core.algorithms import ALGORITHMS
from dendroflow.core.columns import FeatureGroup, feature_groups
from dendroflow.core.link_densities import COUNTS, LinkDensities, measure_links
from dendroflow.core.models import ClusterModel, Nearest
from dendroflow.core.models.nearest import fill_unlabelled
from dendroflow.core.neighbours import nearest_rows, spacing
from dendroflow.core.rows import Floats, Ints
from dendroflow.core.runner import Runner, Threads

_NEIGHBOURS = 15

Work = TypeVar("Work")


def model_row_limit(columns: int) -> int:
    """Centres, covariances and graphs settle on fewer rows than valleys need."""
    return 4000 if columns <= 4 else 2000


class Clustering(NamedTuple):
    algorithm: str
    labels: Ints
    model: ClusterModel | None = None
    """Labels new rows. Without it, they take the label of the nearest fitted row."""
    bic: float = np.nan
    icl: float = np.nan
    """Gaussian mixtures have these two, and latent classes the first."""


def _shared(make: Callable[["Fitter"], Work]) -> Work:
    """A property that is computed once, whichever threads ask for it."""
    return property(lambda fitter: fitter.once(make), doc=make.__doc__)  # type: ignore[return-value]


class Fitter:
    def __init__(
        self,
        points: Floats,
        seed: int,
        runner: Runner,
        measured: Ints | None = None,
        *,
        rows: Floats | None = None,
        counts: Ints = COUNTS,
    ) -> None:
        """Densities are taken in the `measured` features, or in all if there are none.

        `rows` are the points as they were given, if their rounding has been undone.
        """
        self.points, self.rows = points, points if rows is None else rows
        self.seed, self.runner, self._counts = seed, runner, counts
        self.has_densities = measured is None or len(measured) > 0
        self.measured = (
            np.arange(points.shape[1]) if measured is None or not len(measured) else measured
        )
        self._kept: dict[tuple[Any, ...], Any] = {}
        self._locks: dict[tuple[Any, ...], Lock] = {}

    def of_rows(self, picks: Ints, seed: int) -> "Fitter":
        """For refits, each on a thread of its own. They need no valleys, and so few balls."""
        counts = np.array([one.options.get("ball_rows", 1) for one in ALGORITHMS.values()])
        points, rows = self.points[picks], self.rows[picks]
        return Fitter(points, seed, Threads(1), self.measured, rows=rows, counts=counts)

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

    def fits_of_each(self, algorithms: list[str], ks: Sequence[int]) -> Iterator[list[Clustering]]:
        """Several algorithms at once, on the runner's threads."""
        return self.runner.map(lambda _, name: list(self.fits(name, ks)), None, algorithms)

    def fit(self, algorithm: str, k: int) -> Clustering | None:
        """None where the algorithm cannot make k clusters of these rows."""
        return next((fit for fit in self.fits(algorithm, [k]) if fit.labels.max() < k), None)

    def once(self, make: Callable[..., Work], *arguments: Any) -> Work:
        """`make(self, *arguments)`, computed only the first time."""
        key = make, *arguments
        with self._locks.setdefault(key, Lock()):
            if key not in self._kept:
                self._kept[key] = make(self, *arguments)
        return self._kept[key]

    @_shared
    def links(self) -> LinkDensities:
        return measure_links(self.points.take(self.measured, axis=1), self.runner, self._counts)

    @_shared
    def model_picks(self) -> Ints:
        """The rows for centres and covariances, less outliers, which would each take a centre."""
        order = np.random.default_rng(self.seed).permutation(len(self.points))
        picks = np.sort(order[: model_row_limit(self.points.shape[1])])
        reach = spacing(self.points[picks], 4, self.runner)
        usual = np.quantile(reach, 0.98, method="lower")
        return picks[reach <= 3 * usual] if usual else picks

    @_shared
    def other_picks(self) -> Ints:
        return np.setdiff1d(np.arange(len(self.points)), self.model_picks)

    @_shared
    def nearest_model_row(self) -> Ints:
        """For each point, a place among the model rows."""
        return Nearest.of_centres(self.model_rows).predict(self.points)

    @_shared
    def model_neighbours(self) -> Ints:
        """Each model row's nearest others, nearest first."""
        return nearest_rows(self.model_rows, _NEIGHBOURS, self.runner)

    @_shared
    def columns(self) -> list[FeatureGroup]:
        return feature_groups(self.rows)

    @_shared
    def model_rows(self) -> Floats:
        return self.points[self.model_picks]

    @_shared
    def most_centres(self) -> int:
        return len(np.unique(self.model_rows, axis=0))
