"""The coordinates in which mixtures are fitted."""

import numpy as np

from dendroflow.core.models import Gaussians
from dendroflow.core.rows import Floats, Ints

MAX_COLUMNS = 32
"""Wider rows are reduced to at most this many principal components."""
_VARIANCE_FLOOR = 1e-5


class Rescaling:
    """Rescales each column so that no component may have a variance below 1 in it.

    That floor is the column's rounding error, plus a small share of its variance. Without it, a
    component that sits on one value of a discrete column would be infinitely likely.
    """

    def __init__(self, rows: Floats, features: Ints) -> None:
        """Other features are left out."""
        self._origin = rows.mean(axis=0)
        axes = np.eye(len(features))
        if len(features) > MAX_COLUMNS:
            axes = principal_axes(rows[:, features], min(MAX_COLUMNS, max(len(rows) // 5, 1)))
        self._axes = np.zeros((rows.shape[1], axes.shape[1]))
        self._axes[features] = axes
        rows = (rows - self._origin) @ self._axes
        steps = np.diff(np.sort(rows, axis=0), axis=0)
        step = np.where(steps > 0, steps, np.inf).min(axis=0)
        # A constant column gets an infinite unit, and so becomes zero.
        self.units = np.sqrt(_VARIANCE_FLOOR * rows.var(axis=0) + step**2 / 12)

    def __call__(self, rows: Floats) -> Floats:
        return np.asarray((rows - self._origin) @ self._axes / self.units)

    def gaussians(self, weights: Floats, means: Floats, covariances: Floats) -> Gaussians:
        """A mixture of rescaled rows, as a mixture of the rows themselves."""
        whiteners = np.linalg.inv(np.linalg.cholesky(covariances)).transpose(0, 2, 1)
        return Gaussians(self._origin, self._axes / self.units, weights, means, whiteners)


def principal_axes(rows: Floats, count: int) -> Floats:
    """Shape (columns, count), the widest first."""
    return widest_axes(rows - rows.mean(axis=0), count)


def widest_axes(rows: Floats, count: int) -> Floats:
    """The same about the origin."""
    if rows.shape[1] > len(rows):
        return np.asarray(np.linalg.svd(rows, full_matrices=False)[2][:count].T)
    return np.asarray(np.linalg.eigh(rows.T @ rows)[1][:, : -count - 1 : -1])
