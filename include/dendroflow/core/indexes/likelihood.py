"""The Bayesian information criterion of a partition whose clusters are Gaussian."""

import numpy as np

from dendroflow.core.indexes.sums import ClusterSums
from dendroflow.core.rows import Floats

_VARIANCE_FLOOR = 1e-6
"""As a share of the column's variance: no cluster is infinitely likely."""


def relative_bic(sums: ClusterSums) -> float:
    """The partition's BIC less that of a single cluster, so that no unit is left in it."""
    whole = sums.pooled()
    variance = whole.column_squares[0] / whole.weight
    return _bic(sums, variance) - _bic(whole, variance)


def _bic(sums: ClusterSums, variance: Floats) -> float:
    """The lower of two: clusters that lie along the columns, and clusters at any angle."""
    varies = np.flatnonzero(variance > 0)
    columns, count, weight = len(varies), sums.weight.sum(), sums.weight
    squares = sums.column_squares[:, varies] / variance[varies]
    # One pseudo-row of the pooled spread keeps a tiny cluster from fitting perfectly.
    prior = squares.sum(axis=0) / count + _VARIANCE_FLOOR
    fits = [(np.log(squares + prior + _VARIANCE_FLOOR * weight[:, None]).sum(axis=1), 2 * columns)]
    if sums.scatter.ndim == 3:
        deviation = np.sqrt(variance[varies])
        scatter = sums.scatter[:, varies[:, None], varies] / np.outer(deviation, deviation)
        floor = _VARIANCE_FLOOR * weight[:, None, None] * np.eye(columns)
        pooled = scatter.sum(axis=0) / count + _VARIANCE_FLOOR * np.eye(columns)
        volumes = np.linalg.slogdet(scatter + pooled + floor)[1]
        fits.append((volumes, columns * (columns + 3) // 2))
    labelling = -2 * weight @ np.log(weight / count)
    return float(
        labelling
        + min(
            weight @ (volumes - columns * np.log(weight + 1))
            + len(weight) * (parameters + 1) * np.log(max(count, 2))
            for volumes, parameters in fits
        )
    )
