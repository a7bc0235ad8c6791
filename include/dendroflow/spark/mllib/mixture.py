"""Runs MLlib's EM with the safeguards that real tables need.

Left to itself, MLlib starts from means of five random rows, fails on a component whose rows are
all alike, and takes any density under 2e-16 for zero, as all are past about 25 columns of unit
variance. So EM starts here from k-means, runs in units that keep densities large, and has a
small variance added to each column between its steps.
"""

import numpy as np
from scipy.sparse import csr_array

from dendroflow.core.models import Gaussians, Nearest
from dendroflow.core.rows import Floats, distinct_rows
from dendroflow.spark.jvm.fits import em_step
from dendroflow.spark.jvm.vectors import from_driver
from dendroflow.spark.mllib.algorithm import MllibAlgorithm, Request
from dendroflow.spark.mllib.budget import Cost
from dendroflow.spark.mllib.kmeans import summary_centres
from dendroflow.spark.mllib.points import Points

_VARIANCE = 1 / (2 * np.pi * np.e)  # At which a Gaussian's typical density is 1.
_RIDGE = 1e-4
_GREATEST_LOG_DENSITY = 600  # A float overflows at 709.
_TOLERANCE = 1e-3  # The least gain in a row's mean log density that is worth another step.
_PARTITIONS = 2
_COPIES = 10  # Of the covariances: sent, factorised, summed and returned.
_OPERATIONS_A_SECOND = 2.5e9  # More than the JVM reaches, so that no feasible fit is skipped.


class MllibGaussianMixture(MllibAlgorithm):
    """Full covariances, on a sample of a large table."""

    best = "bic"

    def plain(self, request: Request) -> Gaussians:
        return self._em(request.mixture_rows).fit(request.k, request.iterations, request.seed)

    def cost(self, request: Request) -> Cost:
        rows, columns = min(self.points.rows, request.mixture_rows), self.points.columns
        cells = request.k * columns**2
        step = cells * (3 * rows + 10 * columns)
        return Cost(_COPIES * cells * 8 / 1e9, request.iterations * step / _OPERATIONS_A_SECOND)

    def fitted_rows(self, request: Request) -> int:
        return len(self._em(request.mixture_rows).rows)

    def _em(self, size: int) -> "_SampleEm":
        return self.points.once(("mixture", size), lambda: _SampleEm(self.points, size))


class _SampleEm:
    def __init__(self, points: Points, size: int) -> None:
        sample = points.sample(size)
        self._origin = sample.mean(axis=0)
        self._unit = np.sqrt(sample.var(axis=0).mean() / _VARIANCE) or 1.0
        self.rows = (sample - self._origin) / self._unit
        self._distinct = distinct_rows(self.rows, np.ones(len(sample)))
        share = np.clip(np.exp(1 - 2 * _GREATEST_LOG_DENSITY / points.columns), _RIDGE, 1)
        self._ridge = share * _VARIANCE * np.eye(points.columns)
        tasks = max(_PARTITIONS, len(sample) // 20_000)
        # Sparse even if full: MLlib's densities multiply a dense vector in a much slower loop.
        self._vectors = points.cache(from_driver(points.context, csr_array(self.rows), tasks))

    def fit(self, k: int, iterations: int, seed: int) -> Gaussians:
        centres, covariances, weights = self._start(k, seed)
        covariances, before = self._regularised(covariances), -np.inf
        for _ in range(iterations):
            model = Gaussians.of(weights, centres, covariances)
            densities = model.predict_with_density(self._distinct.points)[1]
            likelihood = float(densities @ self._distinct.weights)
            if abs(likelihood - before) < _TOLERANCE * len(self.rows):
                break
            centres, covariances, weights = em_step(self._vectors, centres, covariances, weights)
            covariances, before = self._regularised(covariances), likelihood
        centres = centres * self._unit + self._origin
        return Gaussians.of(weights, centres, covariances * self._unit**2)

    def _start(self, k: int, seed: int) -> tuple[Floats, Floats, Floats]:
        rows = self.rows
        labels = Nearest.of_centres(summary_centres(*self._distinct[:2], k, seed)).predict(rows)
        groups = [rows[labels == label] for label in np.unique(labels)]
        centres = np.array([group.mean(axis=0) for group in groups])
        covariances = [np.atleast_2d(np.cov(group.T, bias=True)) for group in groups]
        weights = np.array([len(group) for group in groups]) / len(rows)
        return centres, np.array(covariances), weights

    def _regularised(self, covariances: Floats) -> Floats:
        if not np.isfinite(covariances).all():
            raise ArithmeticError("MLlib's densities overflowed")
        return covariances + self._ridge
