"""Runs MLlib's EM with the safeguards that real tables need.

Left to itself, MLlib starts from means of five random rows, fails on a component whose rows are
all alike, and takes any density under 2e-16 for zero, as all are past about 25 columns of unit
variance. So EM starts here from k-means, runs in units that keep densities large, and has a
small variance added to each column between its steps.
"""

import numpy as np
from scipy.sparse import csr_array

from dendroflow.core.rows import Floats, distinct_rows
from dendroflow.spark.jvm.fits import em_step
from dendroflow.spark.jvm.vectors import from_driver
from dendroflow.spark.mllib.algorithms.kmeans import summary_centres
from dendroflow.spark.mllib.models import Centres, Mixture
from dendroflow.spark.mllib.points import Points

_VARIANCE = 1 / (2 * np.pi * np.e)  # At which a Gaussian's typical density is 1.
_RIDGE = 1e-4
_GREATEST_LOG_DENSITY = 600  # A float overflows at 709.
_TOLERANCE = 1e-3  # The least gain in a row's mean log density that is worth another step.
_PARTITIONS = 2


class MixtureFitter:
    def __init__(self, points: Points, size: int) -> None:
        sample = points.sample(size)
        self._origin = sample.mean(axis=0)
        self._unit = np.sqrt(sample.var(axis=0).mean() / _VARIANCE) or 1.0
        self._rows = (sample - self._origin) / self._unit
        self._distinct = distinct_rows(self._rows, np.ones(len(sample)))
        share = np.clip(np.exp(1 - 2 * _GREATEST_LOG_DENSITY / points.columns), _RIDGE, 1)
        self._ridge = share * _VARIANCE * np.eye(points.columns)
        tasks = max(_PARTITIONS, len(sample) // 20_000)
        # Sparse even if full: MLlib's densities multiply a dense vector in a much slower loop.
        self._vectors = points.cache(from_driver(points.context, csr_array(self._rows), tasks))

    def fit(self, k: int, iterations: int, seed: int) -> Mixture:
        model, before = self._start(k, seed), -np.inf
        for _ in range(iterations):
            likelihood = float(model.assess(self._distinct.points)[1] @ self._distinct.weights)
            if abs(likelihood - before) < _TOLERANCE * len(self._rows):
                break
            stepped = em_step(self._vectors, model.centres, model.covariances, model.weights)
            model, before = self._regularised(*stepped), likelihood
        centres = model.centres * self._unit + self._origin
        return Mixture(centres, model.covariances * self._unit**2, model.weights, len(self._rows))

    def _start(self, k: int, seed: int) -> Mixture:
        rows = self._rows
        labels = Centres(summary_centres(*self._distinct[:2], k, seed)).assign(rows)
        groups = [rows[labels == label] for label in np.unique(labels)]
        centres = np.array([group.mean(axis=0) for group in groups])
        covariances = [np.atleast_2d(np.cov(group.T, bias=True)) for group in groups]
        weights = np.array([len(group) for group in groups]) / len(rows)
        return self._regularised(centres, np.array(covariances), weights)

    def _regularised(self, centres: Floats, covariances: Floats, weights: Floats) -> Mixture:
        if not np.isfinite(covariances).all():
            raise ArithmeticError("MLlib's densities overflowed")
        return Mixture(centres, covariances + self._ridge, weights, len(self._rows))
