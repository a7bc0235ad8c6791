"""Runs MLlib's EM so that it holds up on real tables.

Left to itself, MLlib starts from means of five random rows, fails on a component whose rows are
all alike, and takes any density under 2e-16 for zero, as all are past about 25 columns of unit
variance. So EM starts here from k-means, runs in units that keep densities large, and has a
small variance added to each column between its steps.
"""

from typing import Any

import numpy as np
from pyspark import SparkContext
from pyspark.mllib.clustering import GaussianMixtureModel
from pyspark.mllib.common import callMLlibFunc
from pyspark.mllib.linalg import DenseMatrix, DenseVector

from dendroflow.core.rows import Floats, distinct_rows
from dendroflow.mllib import jvm
from dendroflow.mllib.algorithms.kmeans import summary_centres
from dendroflow.mllib.models import Centres, Mixture
from dendroflow.mllib.points import Points

_VARIANCE = 1 / (2 * np.pi * np.e)  # At which a Gaussian's typical density is 1.
_RIDGE = 1e-4
_GREATEST_LOG_DENSITY = 600  # A float overflows at 709.
_SETTLED = 1e-3  # The least gain in a row's mean log density that is worth another step.
_PARTITIONS = 2


class MixtureFitter:
    def __init__(self, points: Points, size: int) -> None:
        self._context, sample = points.context, points.sample(size)
        _multiply_with_blas(points.context)
        self._origin = sample.mean(axis=0)
        self._unit = np.sqrt(sample.var(axis=0).mean() / _VARIANCE) or 1.0
        self._rows = (sample - self._origin) / self._unit
        self._distinct = distinct_rows(self._rows, np.ones(len(sample)))
        share = np.clip(np.exp(1 - 2 * _GREATEST_LOG_DENSITY / points.columns), _RIDGE, 1)
        self._ridge = share * _VARIANCE * np.eye(points.columns)
        tasks = max(_PARTITIONS, len(sample) // 20_000)
        chunks = np.array_split(self._rows, tasks)
        self._vectors = points.keep(jvm.from_driver(points.context, chunks))

    def fit(self, k: int, iterations: int, seed: int) -> Mixture:
        model, before = self._start(k, seed), -np.inf
        for _ in range(iterations):
            likelihood = float(model.assess(self._distinct.points)[1] @ self._distinct.weights)
            if abs(likelihood - before) < _SETTLED * len(self._rows):
                break
            model, before = self._step(model), likelihood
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

    def _step(self, model: Mixture) -> Mixture:
        width = len(self._ridge)
        start = (
            model.weights.tolist(),
            [DenseVector(centre) for centre in model.centres],
            [DenseMatrix(width, width, each.ravel()) for each in model.covariances],
        )
        # MLlib uncaches the RDD that it is given, so it gets a view of the cached one.
        view = self._vectors.sample(False, 1.0, 0)
        arguments = view, model.k, 0.0, 1, None, *(jvm.to_java(self._context, x) for x in start)
        fitted = GaussianMixtureModel(callMLlibFunc("trainGaussianMixtureModel", *arguments))
        centres, covariances = (
            [x.toArray() for x in xs] for xs in zip(*fitted.gaussians, strict=True)
        )
        return self._regularised(np.array(centres), np.array(covariances), fitted.weights)

    def _regularised(self, centres: Floats, covariances: Floats, weights: Floats) -> Mixture:
        if not np.isfinite(covariances).all():
            raise ArithmeticError("MLlib's densities overflowed")
        return Mixture(centres, covariances + self._ridge, weights, len(self._rows))


def _multiply_with_blas(context: SparkContext) -> None:
    """MLlib's densities ask Breeze for a product that it has only a slow loop for.

    This names the BLAS one for dense vectors. It reaches this JVM alone, so a local master.
    """
    java: Any = context._jvm
    operations = getattr(getattr(java.breeze.linalg.operators, "HasOps$"), "MODULE$")
    linalg = java.breeze.linalg
    operations.impl_OpMulMatrix_DM_V_eq_DV_Double().register(
        linalg.DenseMatrix._java_lang_class,
        linalg.DenseVector._java_lang_class,
        operations.impl_OpMulMatrix_DMD_DVD_eq_DVD(),
    )
