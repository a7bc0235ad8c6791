"""The model of centres, and of any clusters that are known only by their rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.linalg import norm
from numpy.typing import ArrayLike

from dendroflow.core.rows import Floats, Ints
from dendroflow.core.trees.nearest import NearestRows

_MANY_ROWS = 1000
_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class Nearest:
    """A row takes the label of the nearest of these rows, or of the first of several as near."""

    rows: Floats
    labels: Ints
    metric: str = "euclidean"

    @classmethod
    def of_centres(cls, centres: ArrayLike) -> Self:
        rows = np.array(centres, dtype=np.float64, order="C")
        return cls(rows, np.arange(len(rows)))

    @property
    def k(self) -> int:
        return int(self.labels.max()) + 1

    def predict(self, rows: Floats) -> Ints:
        if self.metric != "euclidean" or min(len(rows), len(self.rows)) < _MANY_ROWS:
            return self._searched(rows)
        labels, is_open = self._by_balls(rows)
        labels[is_open] = self._searched(rows[is_open])
        return labels

    def keeping(self, clusters: Ints) -> Self:
        """With only these clusters, numbered in this order."""
        numbers = np.full(self.k, -1)
        numbers[clusters] = np.arange(len(clusters))
        labels = numbers[self.labels]
        return type(self)(self.rows[labels >= 0], labels[labels >= 0], self.metric)

    def _searched(self, rows: Floats) -> Ints:
        return self.labels[self._index.find(rows)[0] if len(rows) else []]

    def _by_balls(self, rows: Floats) -> tuple[Ints, np.ndarray]:
        """A row nearer to a cluster's middle row than to any other's ball needs no search."""
        from scipy.spatial.distance import cdist  # Small tables need not load it.

        labels, middles, radii = self._balls
        distances = cdist(rows, middles)
        own = np.arange(len(rows)), distances.argmin(axis=1)
        gaps = distances * (1 - _ROUNDING) - radii
        gaps[own] = np.inf
        return labels[own[1]], ~(distances[own] < gaps.min(axis=1))

    @cached_property
    def _balls(self) -> tuple[Ints, Floats, Floats]:
        groups = [self.rows[self.labels == each] for each in np.unique(self.labels)]
        middles = np.array([it[norm(it - it.mean(axis=0), axis=1).argmin()] for it in groups])
        radii = [norm(it - at, axis=1).max() for it, at in zip(groups, middles, strict=True)]
        return np.unique(self.labels), middles, np.array(radii) * (1 + _ROUNDING)

    @cached_property
    def _index(self) -> NearestRows:
        return NearestRows(self.rows, self.metric)


def fill_unlabelled(rows: Floats, labels: Ints) -> Ints:
    """Gives each row with a negative label that of the nearest other row, or 0 if none has one."""
    is_missing, filled = labels < 0, np.maximum(labels, 0)
    if is_missing.any() and not is_missing.all():
        labelled = Nearest(rows[~is_missing], labels[~is_missing])
        filled[is_missing] = labelled.predict(rows[is_missing])
    return filled
