"""The linear-time passes: cluster sums, then each row against the centroids.

Both take a block of rows and give a result that adds to another block's, so they serve
threads and the batches of a Spark DataFrame alike.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from dendroflow.core.formulas import arcs
from dendroflow.core.indexes.partitions import own_weight, totals
from dendroflow.core.indexes.silhouette import silhouettes
from dendroflow.core.metrics import METRICS
from dendroflow.core.rows import Floats, Ints

FULL_SCATTER_COLUMNS = 64
"""Wider tables keep only the diagonal of each cluster's scatter matrix."""


@dataclass(frozen=True)
class ClusterSums:
    """One partition's clusters, a cluster along the first axis."""

    weight: Floats
    own_pairs: Floats
    """The weight of the pairs of a row with itself."""
    centroid: Floats
    scatter: Floats
    """Summed products of deviations: (k, d, d), or only their diagonals, (k, d)."""

    @classmethod
    def of(cls, points: Floats, weights: Floats, codes: Ints, k: int, full: bool) -> "ClusterSums":
        columns = points.shape[1]
        full = full and columns <= FULL_SCATTER_COLUMNS
        weight = totals(codes, weights, k)
        centroid = np.zeros((k, columns))
        scatter = np.zeros((k, columns, columns) if full else (k, columns))
        order = np.argsort(codes.astype(np.int16), kind="stable")
        ends = np.cumsum(np.bincount(codes, minlength=k))
        for cluster in np.flatnonzero(weight):
            rows = order[ends[cluster - 1] if cluster else 0 : ends[cluster]]
            # Measured from a member, identical rows have a scatter of exactly zero.
            anchor, w = points[rows[0]], weights[rows]
            deviations = points.take(rows, axis=0)
            deviations -= anchor
            shift = w @ deviations / weight[cluster]
            deviations -= shift
            centroid[cluster] = anchor + shift
            scatter[cluster] = (deviations.T * w) @ deviations if full else w @ deviations**2
        return cls(weight, totals(codes, weights * own_weight(weights), k), centroid, scatter)

    def __add__(self, other: "ClusterSums") -> "ClusterSums":
        weight = self.weight + other.weight
        share = np.divide(other.weight, weight, out=np.zeros_like(weight), where=weight > 0)
        step = other.centroid - self.centroid
        pull = step * (self.weight * share)[:, None]
        between = pull * step if self.scatter.ndim == 2 else pull[:, :, None] * step[:, None, :]
        return ClusterSums(
            weight,
            self.own_pairs + other.own_pairs,
            self.centroid + step * share[:, None],
            self.scatter + other.scatter + between,
        )

    @cached_property
    def column_squares(self) -> Floats:
        return self.scatter if self.scatter.ndim == 2 else self.scatter.diagonal(0, 1, 2)

    @cached_property
    def squares(self) -> Floats:
        """Each cluster's sum of squared distances to its centroid."""
        return self.column_squares.sum(axis=1)

    @cached_property
    def inner_pairs(self) -> Floats:
        """The weight of each cluster's ordered pairs: n(n - 1) without weights."""
        return self.weight**2 - self.own_pairs

    def pooled(self) -> "ClusterSums":
        """All the rows as one cluster."""
        weight = self.weight.sum(keepdims=True)
        centroid = self.centroid[0] + self.weight @ (self.centroid - self.centroid[0]) / weight
        steps = self.centroid - centroid
        full = self.scatter.ndim == 3
        between = (steps.T * self.weight) @ steps if full else self.weight @ steps**2
        scatter = self.scatter.sum(axis=0) + between
        return ClusterSums(weight, self.own_pairs.sum(keepdims=True), centroid[None], scatter[None])

    def squared_pair_sums(self) -> Floats:
        """The summed squared distance from each cluster's rows to each cluster's rows."""
        variance = self.squares / self.weight
        means = cdist(self.centroid, self.centroid, "sqeuclidean") + variance + variance[:, None]
        return np.asarray(means * self.weight * self.weight[:, None])

    def centres(self, metric: str) -> Floats:
        """The points that δ is measured to. They lie on the unit sphere if the rows do."""
        if not METRICS[metric].is_spherical:
            return self.centroid
        length = np.linalg.norm(self.centroid, axis=1, keepdims=True)
        return np.divide(self.centroid, length, out=np.zeros_like(self.centroid), where=length > 0)

    def centre_distances(self, metric: str) -> Floats:
        centres = self.centres(metric)
        name = {"manhattan": "cityblock", "chebyshev": "chebyshev"}.get(metric, "sqeuclidean")
        return _finished(cdist(centres, centres, name), metric)


def _finished(sums: Floats, metric: str) -> Floats:
    """δ, from the sum over the columns."""
    if metric == "haversine":
        return arcs(np.sqrt(sums))
    return np.sqrt(sums) if metric == "euclidean" else sums


@dataclass(frozen=True)
class Spreads:
    """How one partition's rows lie about their centroids."""

    summed: Floats
    """Each cluster's summed δ to its centroid."""
    radius: float
    """The greatest δ from a row to its centroid."""
    silhouette: float
    """The summed silhouette under squared distance, if it was asked for."""

    @classmethod
    def of(
        cls,
        points: Floats,
        weights: Floats,
        codes: Ints,
        sums: ClusterSums,
        metric: str,
        with_silhouette: bool,
    ) -> "Spreads":
        steps = sums.centres(metric).take(codes, axis=0)
        steps -= points
        if metric == "manhattan":
            distances = np.abs(steps, out=steps).sum(axis=1)
        elif metric == "chebyshev":
            distances = np.abs(steps, out=steps).max(axis=1)
        else:
            distances = _finished(np.einsum("ij,ij->i", steps, steps), metric)
        silhouette = np.nan
        if with_silhouette:
            summed = cdist(sums.centroid, points, "sqeuclidean")
            summed *= sums.weight[:, None]
            summed += sums.squares[:, None]
            values = silhouettes(summed, codes, own_weight(weights), sums.weight)
            silhouette = float(weights @ values)
        spread = totals(codes, weights * distances, len(sums.weight))
        return cls(spread, float(distances.max()), silhouette)

    def __add__(self, other: "Spreads") -> "Spreads":
        return Spreads(
            self.summed + other.summed,
            max(self.radius, other.radius),
            self.silhouette + other.silhouette,
        )
