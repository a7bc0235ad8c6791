"""Probabilities for the clusters of a model that has none of its own."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dendroflow.core.rows import Floats, Ints
from dendroflow.core.trees import cut, linkage

_CENTRES_EACH = (1, 3, 8, 24)
_MOST_CENTRES = 256
_ROWS_EACH = 1000
_FIT = 0.95
_WIDENINGS = (1, 2, 4, 16)
_CACHED_VALUES = 2**16


@dataclass(frozen=True, eq=False)
class Borders:
    """Each cluster is a few centres, and two centres are two Gaussians on the line between them.

    So the odds are even halfway, and change as fast as the rows' spread along that line implies.
    """

    centres: Floats
    """As (clusters, centres of each, features)."""
    variances: Floats
    """Along the line between two centres, as (cluster, centre, cluster, centre)."""

    @classmethod
    def of_centres(cls, centres: Floats, rows: Floats, labels: Ints) -> Self:
        """`centres` are as (clusters, centres of each, features)."""
        k, each, width = centres.shape
        flat = centres.reshape(-1, width)
        squares = _squares(rows, flat).reshape(len(rows), k, each)
        homes = labels * each + squares[np.arange(len(rows)), labels].argmin(axis=1)
        sums = np.zeros((len(flat), len(flat)))
        for home in np.unique(homes):
            along = (rows[homes == home] - flat[home]) @ (flat - flat[home]).T
            sums[home] = np.square(along).sum(axis=0)
        counts = np.bincount(homes, minlength=len(flat))
        gaps = np.maximum(_squares(flat, flat) + np.square(flat).sum(axis=1)[:, None], 1e-12)
        pooled = (sums + sums.T) / gaps / np.maximum(counts[:, None] + counts - 2, 1)
        # Rows that are all alike have no spread.
        return cls(centres, np.maximum(pooled, gaps / 400).reshape(k, each, k, each))

    @classmethod
    def of_rows(cls, rows: Floats, labels: Ints) -> Self:
        """With one centre a cluster, if that gives these labels. They must have no gap."""
        members = [np.flatnonzero(labels == cluster) for cluster in range(labels.max() + 1)]
        picks = [own[:: -(-len(own) // _ROWS_EACH)] for own in members]
        groups = [rows[own] for own in picks]
        rows, labels = np.concatenate(groups), labels[np.concatenate(picks)]

        def own(borders: Self) -> Floats:
            return borders.probabilities(rows)[np.arange(len(rows)), labels]

        tried = []
        for each in _CENTRES_EACH:
            borders = cls.of_centres(np.array([_centres(it, each) for it in groups]), rows, labels)
            # Centres that give some rows other labels must be less sure.
            tried += [replace(borders, variances=borders.variances * by) for by in _WIDENINGS]
            agreement = (borders.probabilities(rows).argmax(axis=1) == labels).mean()
            is_convex = each == 1 and agreement > _FIT
            if is_convex or 3 * each * len(groups) > _MOST_CENTRES:
                break
        return max(tried, key=lambda borders: np.log(own(borders) + 1e-4).sum())

    @classmethod
    def of_balls(cls, centres: Floats, radii: Floats) -> Self:
        """For round clusters, of which only a radius that holds 99% of the rows is known."""
        width = centres.shape[1]
        own = radii**2 / (width + 2.33 * np.sqrt(2 * width) + 3)
        return cls(centres[:, None], ((own[:, None] + own) / 2)[:, None, :, None])

    def probabilities(self, rows: Floats) -> Floats:
        """As (rows, clusters)."""
        found = np.empty((len(rows), len(self.centres)))
        size = max(_CACHED_VALUES // self.variances[0, 0].size, 256)
        for start in range(0, len(rows), size):
            found[start : start + size] = self._probabilities(rows[start : start + size])
        return found

    def _probabilities(self, rows: Floats) -> Floats:
        k, each, width = self.centres.shape
        squares = _squares(rows, self.centres.reshape(-1, width))
        homes = squares.argmin(axis=1)
        squares -= squares[np.arange(len(rows)), homes, None]
        variances = self.variances.reshape(k * each, -1)[homes]
        if each > 1:
            nearest = squares.reshape(-1, k, each).argmin(axis=2) + each * np.arange(k)
            squares, variances = (
                np.take_along_axis(one, nearest, 1) for one in (squares, variances)
            )
        odds = np.exp(np.maximum(squares / variances / -2, -50))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    def keeping(self, clusters: Ints) -> Self:
        return type(self)(self.centres[clusters], self.variances[clusters][:, :, clusters])


def _squares(rows: Floats, centres: Floats) -> Floats:
    """Squared distances, less each row's own squared length."""
    return np.asarray(rows @ (-2 * centres.T) + np.square(centres).sum(axis=1))


def _centres(rows: Floats, count: int) -> Floats:
    """Exactly `count`, of which some are repeated if the rows are few."""
    different = min(count, len(rows) // 10)
    parts = cut(linkage(rows, "ward"), different) if different > 1 else np.zeros(len(rows), int)
    means = [rows[parts == part].mean(axis=0) for part in range(parts.max() + 1)]
    return np.resize(means, (count, rows.shape[1]))
