"""How far new rows lie from an estimator's clusters, by their centres or by distances alone."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, vstack

from dendroflow.core.distance_blocks import distance_blocks
from dendroflow.core.formulas import arcs
from dendroflow.core.metrics import METRICS, Rows, embed, is_sparse
from dendroflow.core.metrics.coordinates import latitudes_and_longitudes
from dendroflow.core.models import Nearest
from dendroflow.core.precomputed import row_blocks
from dendroflow.core.rows import Floats, Ints
from dendroflow.core.trees.nearest import NearestRows

_ORDER_AND_GROWTH = {"manhattan": (1, 1.5), "chebyshev": (np.inf, 0)}
"""A norm's order, and the power of the number of columns with which its square grows."""


class ClustersOfRows:
    def __init__(self, rows: Floats, labels: Ints, weights: Floats, metric: str) -> None:
        self._nearest = Nearest(rows, labels, metric)
        self._order, growth = _ORDER_AND_GROWTH.get(metric, (2, 1))
        points = self._embedded(rows)
        centroids = means(points, labels, weights)
        self.centres = (
            latitudes_and_longitudes(centroids)
            if metric == "haversine"
            else means(rows, labels, weights)
        )
        squares = self._squares(points - centroids[labels])
        self.variance = float(np.average(squares, weights=weights)) / rows.shape[1] ** growth
        """Within the clusters, along one direction."""

    def predict(self, rows: Floats) -> Ints:
        return self._nearest.predict(rows)

    def squares_to_nearest(self, rows: Floats) -> Floats:
        """The squared distance to the nearest fitted row of each cluster."""
        points, fitted = self._embedded(rows), self._nearest
        squares = np.empty((len(rows), fitted.k))
        for cluster in range(fitted.k):
            own = fitted.rows[fitted.labels == cluster]
            nearest = own[NearestRows(own, fitted.metric).find(rows)[0]]
            squares[:, cluster] = self._squares(points - self._embedded(nearest))
        return squares

    def squares_to_centre(self, rows: Floats) -> Floats:
        centres = self.centres[self.predict(rows)]
        if self._nearest.metric == "haversine":
            return arcs(np.linalg.norm(self._embedded(rows) - self._embedded(centres), axis=1)) ** 2
        return np.asarray(np.square(rows - centres).sum(axis=1))

    def _embedded(self, rows: Floats) -> Floats:
        metric = self._nearest.metric
        return embed(rows, metric).points if METRICS[metric].is_spherical else rows

    def _squares(self, offsets: Floats) -> Floats:
        return np.asarray(np.linalg.norm(offsets, self._order, axis=1) ** 2)


class ClustersWithoutCentres(ABC):
    """Knows a row only by its distances to the fitted rows."""

    _spreads: Floats
    """Each cluster's mean square about the centre that it would have."""

    def __init__(self, labels: Ints, weights: Floats) -> None:
        self._labels, self._weights = labels, weights
        self._shares = weights / np.bincount(labels, weights)[labels]

    @abstractmethod
    def _distances(self, rows: Rows) -> Iterator[Floats]:
        """From each run of the rows to all fitted rows."""

    @property
    def variance(self) -> float:
        return float(np.average(self._spreads[self._labels], weights=self._weights))

    def predict(self, rows: Rows) -> Ints:
        return self._labels[np.concatenate([each.argmin(axis=1) for each in self._distances(rows)])]

    def squares_to_nearest(self, rows: Rows) -> Floats:
        order = np.argsort(self._labels)
        starts = np.flatnonzero(np.diff(self._labels[order], prepend=-1))
        least = (np.minimum.reduceat(each[:, order], starts, 1) for each in self._distances(rows))
        return np.concatenate(list(least)) ** 2

    def squares_to_centre(self, rows: Rows) -> Floats:
        labels = self.predict(rows)
        return np.asarray(self._mean_squares(rows, labels) - self._spreads[labels])

    def _find_spreads(self, fitted: Rows) -> Floats:
        # The mean square between a cluster's rows is twice that about its centre.
        among = self._mean_squares(fitted, self._labels)
        return np.bincount(self._labels, self._shares * among) / 2

    def _mean_squares(self, rows: Rows, labels: Ints) -> Floats:
        """From each row to the fitted rows of the cluster that `labels` gives it."""
        members = csr_array((self._shares, (self._labels, np.arange(len(self._labels)))))
        squares, done = np.empty(len(labels)), 0
        for distances in self._distances(rows):
            own = slice(done, done := done + len(distances))
            squares[own] = (members @ distances.T**2)[labels[own], np.arange(len(distances))]
        return squares


class ClustersOfDistances(ClustersWithoutCentres):
    """Takes each row as its distances to all that were given, of which `places` were fitted."""

    def __init__(self, distances: Floats, labels: Ints, weights: Floats, places: Ints) -> None:
        super().__init__(labels, weights)
        self._places = places
        self._spreads = self._find_spreads(distances)

    def _distances(self, rows: Floats) -> Iterator[Floats]:
        blocks = row_blocks(len(rows), len(self._places))
        return (rows[block].take(self._places, axis=1) for block in blocks)


class ClustersOfCodes(ClustersWithoutCentres):
    """Of sparse rows, or under a metric in which a mean of rows stands for nothing."""

    def __init__(self, rows: Rows, labels: Ints, weights: Floats, metric: str) -> None:
        super().__init__(labels, weights)
        self._rows, self._metric = rows, metric

    @cached_property
    def _spreads(self) -> Floats:  # type: ignore[override]
        return self._find_spreads(self._rows)

    def _distances(self, rows: Rows) -> Iterator[Floats]:
        # These embeddings depend on all rows. The new come first, so that errors number them.
        stack = vstack if is_sparse(self._rows) else np.vstack
        points, norm, unit = embed(stack([rows, self._rows]), self._metric)
        for block in distance_blocks(points[: rows.shape[0]], points[rows.shape[0] :], norm):
            yield block * unit


def means(rows: Floats, labels: Ints, weights: Floats) -> Floats:
    """Each cluster's."""
    sums = np.zeros((labels.max() + 1, rows.shape[1]))
    np.add.at(sums, labels, rows * weights[:, None])
    return sums / np.bincount(labels, weights)[:, None]
