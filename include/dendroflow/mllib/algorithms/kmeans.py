"""k-means, from k-means‖ or from centres that were found on a summary of the rows."""

from typing import Any

import numpy as np
from pyspark.mllib.linalg import DenseVector
from scipy.sparse import csr_array
from sklearn.cluster import KMeans
from threadpoolctl import ThreadpoolController

from dendroflow.core.rows import Floats
from dendroflow.mllib import jvm
from dendroflow.mllib.algorithms import Algorithm, Cost, Request
from dendroflow.mllib.models import Centres
from dendroflow.mllib.points import Points

_SUMMARY_STARTS = 3
_WARM_ITERATIONS = 3
_SPARSE_BELOW = 0.05


def plain(points: Points, request: Request) -> Centres:
    return _run(points, _kmeans(points, request.k, request.iterations).setSeed(request.seed), False)


def quick(points: Points, request: Request) -> Centres:
    """k-means‖ too clusters a weighted summary first, but draws a new one for each k."""
    start = summary_centres(*points.summary, request.k, request.seed)
    vectors = jvm.to_java(points.context, list(map(DenseVector, start)))
    kmeans = _kmeans(points, len(start), min(request.iterations, _WARM_ITERATIONS))
    kmeans.setInitialModel(jvm.clustering(points.context).KMeansModel(vectors))
    return _run(points, kmeans, True)


# On so few rows, threads cost more than they save, and would change the last digits.
@ThreadpoolController().wrap(limits=1)
def summary_centres(rows: Floats, weights: Floats, k: int, seed: int) -> Floats:
    """The best of a few greedy k-means++ starts on distinct rows."""
    local = KMeans(min(k, len(rows)), n_init=_SUMMARY_STARTS, random_state=seed % 2**32)
    packed = csr_array(rows) if np.count_nonzero(rows) < _SPARSE_BELOW * rows.size else rows
    return local.fit(packed, sample_weight=weights).cluster_centers_


def _kmeans(points: Points, k: int, iterations: int) -> Any:
    return jvm.clustering(points.context).KMeans().setK(k).setMaxIterations(iterations)


def _run(points: Points, kmeans: Any, collapsed: bool) -> Centres:
    model = points.run(kmeans, collapsed)
    return Centres(jvm.to_array(points.context, model.clusterCenters()))


def _cost(points: Points, request: Request) -> Cost:
    # k-means‖ keeps about 4k dense candidates, on the driver and again in each executor.
    return Cost(gigabytes=8 * request.k * points.columns * 8 / 1e9)


ALGORITHM = Algorithm("k-means", plain, quick, _cost)
