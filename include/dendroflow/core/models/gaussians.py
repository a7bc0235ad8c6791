"""The model of a Gaussian mixture."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from dendroflow.core.rows import Floats, Ints

_CACHED_VALUES = 2**16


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
        """From full covariance matrices. A singular one gets a little variance."""
        centres, spreads = np.array(means, dtype=float), np.array(covariances, dtype=float)
        identity = np.eye(centres.shape[1])
        ridge = 1e-9 * (np.abs(spreads).max() or 1.0)
        whiteners = np.linalg.inv(np.linalg.cholesky(spreads + ridge * identity))
        shares = np.array(weights, dtype=float)
        return cls(np.zeros(len(identity)), identity, shares, centres, whiteners.transpose(0, 2, 1))

    @property
    def k(self) -> int:
        return len(self.weights)

    def predict(self, rows: Floats) -> Ints:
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

    def predict_with_density(self, rows: Floats) -> tuple[Ints, Floats]:
        """Each row's likeliest component and its log density, in blocks that fit in cache."""
        labels, densities = np.empty(len(rows), np.int64), np.empty(len(rows))
        size = max(_CACHED_VALUES // rows.shape[1], 256)
        for start in range(0, len(rows), size):
            block = slice(start, start + size)
            logs = self.log_joint(rows[block])
            labels[block], top = logs.argmax(axis=1), logs.max(axis=1)
            densities[block] = top + np.log(np.exp(logs - top[:, None]).sum(axis=1))
        return labels, densities

    def bic(self, log_likelihood: float, rows: float) -> float:
        """Counts the parameters of full covariances."""
        columns = self.means.shape[1]
        parameters = self.k * (columns * (columns + 3) // 2 + 1) - 1
        return float(parameters * np.log(rows) - 2 * log_likelihood)

    def probabilities(self, rows: Floats) -> Floats:
        """Taken from logarithms, so they do not underflow for a row far from every component."""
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
