"""Gaussian mixtures, and their integrated completed likelihood (ICL)."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.decomposition import PCA
from sklearn.mixture import GaussianMixture

from dendroflow.core.choice.assigners import Gaussians
from dendroflow.core.rows import Floats, Ints

SHAPES = ("tied", "diag", "full")
MAX_COLUMNS = 32
"""Wider rows are reduced to at most this many principal components."""
_VARIANCE_FLOOR = 1e-5
_LEAST_ROWS = 5


class Mixture(NamedTuple):
    model: Any
    bic: float
    icl: float
    """BIC plus twice the surprise of the labels: components pay for overlapping."""


class Frame:
    """Rescales each column so that no component may have a variance below 1 in it.

    That floor is the column's rounding error, plus a sliver of its variance. Without it, a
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
        """scikit-learn's mixture of framed rows, as a mixture of the rows themselves."""
        axes = np.eye(len(self.units)) if self._axes is None else self._axes
        whiteners = model.precisions_cholesky_
        if model.covariance_type == "diag":
            whiteners = whiteners[:, :, None] * np.eye(len(self.units))
        elif model.covariance_type == "tied":
            whiteners = np.tile(whiteners, (model.n_components, 1, 1))
        return Gaussians(self._origin, axes / self.units, model.weights_, model.means_, whiteners)


def box_bic(rows: Floats) -> float:
    """The BIC of rows spread evenly over a box, in the units of a `Frame`."""
    count, columns = rows.shape
    # A Gaussian of variance 1 is the narrowest that a mixture may be. This side ties with it.
    sides = np.ptp(rows, axis=0) + np.sqrt(2 * np.pi)
    return float(2 * count * np.log(sides).sum() + 2 * columns * np.log(count))


def fit_mixture(rows: Floats, start: Ints, shape: str) -> Mixture | None:
    """Runs EM from a partition. None if a component has too few rows to be estimated."""
    count, columns = rows.shape
    sizes = np.bincount(start)
    if shape != "diag" and count - len(sizes) <= columns:
        return None
    means = np.array([rows[start == cluster].mean(axis=0) for cluster in range(len(sizes))])
    deviations = rows - means[start]
    pooled = deviations.T @ deviations / count + np.eye(columns)
    if shape == "diag":
        precisions = np.tile(1 / pooled.diagonal(), (len(sizes), 1))
    else:
        inverse = np.linalg.inv(pooled)
        precisions = (inverse + inverse.T) / 2
        precisions = precisions if shape == "tied" else np.tile(precisions, (len(sizes), 1, 1))
    model = GaussianMixture(
        len(sizes),
        covariance_type=shape,
        reg_covar=1.0,
        weights_init=sizes / count,
        means_init=means,
        precisions_init=precisions,
    ).fit(rows)
    shares = model.predict_proba(rows)
    least = 2 * columns + 1 if shape == "full" else 2
    least = max(least, min(_LEAST_ROWS, count // (2 * len(sizes))))
    if np.bincount(shares.argmax(axis=1), minlength=len(sizes)).min() < least:
        return None
    bic = float(model.bic(rows))
    return Mixture(model, bic, bic - 2 * float(np.log(shares.max(axis=1)).sum()))
