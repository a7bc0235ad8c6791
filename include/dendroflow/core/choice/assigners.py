"""What labels new rows without a refit. Each kind is a few plain arrays, so it can be saved."""

from dataclasses import dataclass, replace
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

    def __call__(self, rows: Floats) -> Ints:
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


@dataclass(frozen=True, eq=False)
class Descent:
    """A row descends a tree of splits, as in bisecting k-means. It may miss the nearest leaf.

    Split s divides leaf `parents[s]` by the nearer of the two centres `centres[s]`. Rows that
    are nearer to the second become leaf s + 1.
    """

    centres: Floats
    parents: Ints
    labels: Ints
    """Each leaf's."""

    @property
    def k(self) -> int:
        return len(self.labels)

    def __call__(self, rows: Floats) -> Ints:
        members = [np.arange(len(rows))]
        for parent, (stay, leave) in zip(self.parents, self.centres, strict=True):
            own = members[parent]
            offsets = rows.take(own, axis=0) - (stay + leave) / 2
            leaves = offsets @ (leave - stay) > 0
            members[parent] = own[~leaves]
            members.append(own[leaves])
        labels = np.empty(len(rows), np.int64)
        for label, own in zip(self.labels, members, strict=True):
            labels[own] = label
        return labels

    def keeping(self, clusters: Ints) -> Self:
        """With only these clusters, numbered in this order. A split with an empty side goes."""
        numbers = np.full(self.k, -1)
        numbers[clusters] = np.arange(len(clusters))
        # From the last split up: the kept leaf that stands for each branch, if it has one.
        heads = np.where(numbers[self.labels] >= 0, np.arange(self.k), -1)
        splits: list[tuple[int, int, int]] = []
        for split, parent in reversed(list(enumerate(self.parents))):
            if heads[parent] < 0:
                heads[parent] = heads[split + 1]
            elif heads[split + 1] >= 0:
                splits.insert(0, (split, heads[parent], heads[split + 1]))
        leaves = [heads[0], *(second for _, _, second in splits)]
        parents = np.array([leaves.index(first) for _, first, _ in splits], np.int64)
        centres = self.centres[[split for split, _, _ in splits]]
        return type(self)(centres, parents, numbers[self.labels[leaves]])


@dataclass(frozen=True, eq=False)
class Gaussians:
    """A mixture in the space `(rows - origin) @ axes`. A row goes to its likeliest component."""

    origin: Floats
    axes: Floats
    weights: Floats
    means: Floats
    whiteners: Floats
    """Triangular matrices that give each component's deviations unit covariance."""

    @classmethod
    def of(cls, weights: ArrayLike, means: ArrayLike, covariances: ArrayLike) -> Self:
        """From full covariance matrices. A singular one gets a sliver of variance."""
        centres, spreads = np.array(means, dtype=float), np.array(covariances, dtype=float)
        identity = np.eye(centres.shape[1])
        sliver = 1e-9 * (np.abs(spreads).max() or 1.0)
        whiteners = np.linalg.inv(np.linalg.cholesky(spreads + sliver * identity))
        shares = np.array(weights, dtype=float)
        return cls(np.zeros(len(identity)), identity, shares, centres, whiteners.transpose(0, 2, 1))

    @property
    def k(self) -> int:
        return len(self.weights)

    def __call__(self, rows: Floats) -> Ints:
        return np.asarray(self.log_joint(rows).argmax(axis=1))

    def log_joint(self, rows: Floats) -> Floats:
        """The logarithm of weight times density, as (rows, components)."""
        points = (rows - self.origin) @ self.axes
        squares = np.empty((len(rows), self.k))
        for number, (mean, whitener) in enumerate(zip(self.means, self.whiteners, strict=True)):
            deviations = (points - mean) @ whitener
            squares[:, number] = np.einsum("ij,ij->i", deviations, deviations)
        volumes = np.log(np.diagonal(self.whiteners, axis1=1, axis2=2)).sum(axis=1)
        constant = np.log(self.weights) + volumes - points.shape[1] / 2 * np.log(2 * np.pi)
        return np.asarray(constant - squares / 2)

    def probabilities(self, rows: Floats) -> Floats:
        """Taken from logarithms, so a row far from every component still has a clear favourite."""
        logs = self.log_joint(rows)
        odds = np.exp(logs - logs.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    def keeping(self, clusters: Ints) -> Self:
        """With only these components, numbered in this order."""
        weights = self.weights[clusters] / self.weights[clusters].sum()
        return type(self)(
            self.origin, self.axes, weights, self.means[clusters], self.whiteners[clusters]
        )

    def adding(self, rows: Floats, weight: float) -> Self:
        """With one more component, fitted to these rows. The others stay as they are."""
        points = (rows - self.origin) @ self.axes
        deviations = points - points.mean(axis=0)
        variances = np.square(np.linalg.inv(self.whiteners)).sum(axis=1).mean(axis=0)
        # A part of the others' spread keeps a few rows from making a spike.
        spread = deviations.T @ deviations / len(rows) + np.diag(variances) / 20
        new = self.of([weight], [points.mean(axis=0)], [spread])
        weights = np.append(self.weights * (1 - weight), weight)
        means, whiteners = (
            np.vstack([self.means, new.means]),
            np.vstack([self.whiteners, new.whiteners]),
        )
        return replace(self, weights=weights, means=means, whiteners=whiteners)


Assigner = Nearest | Descent | Gaussians
