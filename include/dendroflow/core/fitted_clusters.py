"""How far new rows lie from an estimator's clusters, given as rows or as distances to rows."""

import numpy as np

from dendroflow.core.models import Nearest
from dendroflow.core.rows import Floats, Ints, unit_rows
from dendroflow.core.trees.nearest import NearestRows


class ClustersOfRows:
    def __init__(self, rows: Floats, labels: Ints, weights: Floats, metric: str) -> None:
        self._nearest = Nearest(rows, labels, metric)
        self.centres = means(rows, labels, weights)
        points = self._embedded(rows)
        squares = self._squares(points - means(points, labels, weights)[labels])
        # A Manhattan distance grows with the number of columns, and a Euclidean with its root.
        columns = rows.shape[1] ** (1.5 if metric == "manhattan" else 1)
        self.variance = float(np.average(squares, weights=weights)) / columns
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
        return np.asarray(np.square(rows - self.centres[self.predict(rows)]).sum(axis=1))

    def _embedded(self, rows: Floats) -> Floats:
        return unit_rows(rows) if self._nearest.metric == "cosine" else rows

    def _squares(self, offsets: Floats) -> Floats:
        order = 1 if self._nearest.metric == "manhattan" else 2
        return np.asarray(np.linalg.norm(offsets, order, axis=1) ** 2)


class ClustersOfDistances:
    """Takes each row as its distances to all that were given, of which `places` were fitted."""

    def __init__(self, distances: Floats, labels: Ints, weights: Floats, places: Ints) -> None:
        self._labels, self._places = labels, places
        self._shares = weights / np.bincount(labels, weights)[labels]
        # The mean square between a cluster's rows is twice that about its centre.
        among = self._mean_squares(distances, labels)
        self._spreads = np.bincount(labels, self._shares * among) / 2
        self.variance = float(np.average(self._spreads[labels], weights=weights))

    def predict(self, rows: Floats) -> Ints:
        return self._labels[rows[:, self._places].argmin(axis=1)]

    def squares_to_nearest(self, rows: Floats) -> Floats:
        members = (self._places[self._labels == each] for each in range(len(self._spreads)))
        return np.column_stack([rows[:, own].min(axis=1) ** 2 for own in members])

    def squares_to_centre(self, rows: Floats) -> Floats:
        labels = self.predict(rows)
        return np.asarray(self._mean_squares(rows, labels) - self._spreads[labels])

    def _mean_squares(self, rows: Floats, labels: Ints) -> Floats:
        """From each row to the fitted rows of the cluster that `labels` gives it."""
        squares = np.empty(len(rows))
        for cluster in np.unique(labels):
            is_asked, is_own = labels == cluster, self._labels == cluster
            squares[is_asked] = (
                rows[np.ix_(is_asked, self._places[is_own])] ** 2 @ self._shares[is_own]
            )
        return squares


def means(rows: Floats, labels: Ints, weights: Floats) -> Floats:
    """Each cluster's."""
    sums = np.zeros((labels.max() + 1, rows.shape[1]))
    np.add.at(sums, labels, rows * weights[:, None])
    return sums / np.bincount(labels, weights)[:, None]
