"""The model of centres, and of any clusters that are known only by their rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from dendroflow.core.rows import Floats, Ints
from dendroflow.core.trees.nearest import NearestRows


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
        return self.labels[self._index.find(rows)[0] if len(rows) else []]

    def keeping(self, clusters: Ints) -> Self:
        """With only these clusters, numbered in this order."""
        numbers = np.full(self.k, -1)
        numbers[clusters] = np.arange(len(clusters))
        labels = numbers[self.labels]
        return type(self)(self.rows[labels >= 0], labels[labels >= 0], self.metric)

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
