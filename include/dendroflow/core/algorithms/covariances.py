"""Gaussian components of each shape, for `run_em`. No variance is below 1: see `Rescaling`."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dendroflow.core.algorithms.em import Components
from dendroflow.core.rows import Floats

_Estimate = Components[tuple[Floats, Floats]]
"""Its parameters are the means and the covariance matrices."""


class Shape(NamedTuple):
    features: Floats
    estimate: Callable[[Floats, Floats], _Estimate]
    own_parameters: int
    """How many the covariance of each component has."""
    shared_parameters: int = 0


def tied(rows: Floats) -> Shape:
    count, columns = rows.shape
    scatter = rows.T @ rows / count

    def estimate(means: Floats, sizes: Floats) -> _Estimate:
        covariance = scatter - (means.T * sizes) @ means / count + np.eye(columns)
        precision = np.linalg.inv(covariance)
        slopes = means @ precision
        # The squared term is the same for all components, so its mean over the rows will do.
        shared = np.linalg.slogdet(covariance)[1] + (precision * scatter).sum()
        covariances = np.broadcast_to(covariance, (len(sizes), columns, columns))
        return Components(slopes, _intercepts(slopes, means, shared), (means, covariances))

    return Shape(rows, estimate, 0, columns * (columns + 1) // 2)


def diag(rows: Floats) -> Shape:
    columns = rows.shape[1]

    def estimate(moments: Floats, _: Floats) -> _Estimate:
        means = moments[:, :columns]
        variances = moments[:, columns:] - means**2 + 1
        slopes, covariances = means / variances, variances[:, :, None] * np.eye(columns)
        intercepts = _intercepts(slopes, means, np.log(variances).sum(axis=1))
        return Components(np.hstack([slopes, -0.5 / variances]), intercepts, (means, covariances))

    return Shape(np.hstack([rows, rows**2]), estimate, columns)


def full(rows: Floats) -> Shape:
    columns = rows.shape[1]
    first, second = np.triu_indices(columns)
    pair_of = np.zeros((columns, columns), np.int64)
    pair_of[first, second] = pair_of[second, first] = columns + np.arange(len(first))

    def estimate(moments: Floats, _: Floats) -> _Estimate:
        means = moments[:, :columns]
        covariances = moments[:, pair_of] - means[:, :, None] * means[:, None] + np.eye(columns)
        precisions = np.linalg.inv(covariances)
        slopes = np.einsum("kij,kj->ki", precisions, means)
        squared = precisions[:, first, second] * np.where(first == second, -0.5, -1)
        intercepts = _intercepts(slopes, means, np.linalg.slogdet(covariances)[1])
        return Components(np.hstack([slopes, squared]), intercepts, (means, covariances))

    return Shape(np.hstack([rows, rows[:, first] * rows[:, second]]), estimate, len(first))


SHAPES = {shape.__name__: shape for shape in (tied, diag, full)}


def _intercepts(slopes: Floats, means: Floats, log_determinants: Floats | float) -> Floats:
    constant = log_determinants + means.shape[1] * np.log(2 * np.pi)
    return np.asarray(-((slopes * means).sum(axis=1) + constant) / 2)
