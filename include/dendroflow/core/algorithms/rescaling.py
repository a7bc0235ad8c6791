"""The coordinates in which mixtures are fitted."""

from typing import Any

import numpy as np
from sklearn.decomposition import PCA

from dendroflow.core.models import Gaussians
from dendroflow.core.rows import Floats

MAX_COLUMNS = 32
"""Wider rows are reduced to at most this many principal components."""
_VARIANCE_FLOOR = 1e-5


class Rescaling:
    """Rescales each column so that no component may have a variance below 1 in it.

    That floor is the column's rounding error, plus a small share of its variance. Without it, a
    component that sits on one value of a discrete column would be infinitely likely.
    """

    def __init__(self, rows: Floats) -> None:
        self._axes, self._origin = None, rows.mean(axis=0)
        if rows.shape[1] > MAX_COLUMNS:
            count = min(MAX_COLUMNS, max(len(rows) // 5, 1))
            self._axes = PCA(count, random_state=0).fit(rows).components_.T
            rows = rows @ self._axes
        self._centre = rows.mean(axis=0)
        steps = np.diff(np.sort(rows, axis=0), axis=0)
        step = np.where(steps > 0, steps, np.inf).min(axis=0)
        # A constant column gets an infinite unit, and so becomes zero.
        self.units = np.sqrt(_VARIANCE_FLOOR * rows.var(axis=0) + step**2 / 12)

    def __call__(self, rows: Floats) -> Floats:
        reduced = rows if self._axes is None else rows @ self._axes
        return np.asarray((reduced - self._centre) / self.units)

    def gaussians(self, model: Any) -> Gaussians:
        """scikit-learn's mixture of rescaled rows, as a mixture of the rows themselves."""
        axes = np.eye(len(self.units)) if self._axes is None else self._axes
        whiteners = model.precisions_cholesky_
        if model.covariance_type == "diag":
            whiteners = whiteners[:, :, None] * np.eye(len(self.units))
        elif model.covariance_type == "tied":
            whiteners = np.tile(whiteners, (model.n_components, 1, 1))
        return Gaussians(self._origin, axes / self.units, model.weights_, model.means_, whiteners)
