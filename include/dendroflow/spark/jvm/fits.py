"""Fits by MLlib's RDD classes, whose starting models, trees and vectors `pyspark.ml` hides."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from pyspark import SparkContext
from pyspark.mllib.clustering import GaussianMixtureModel
from pyspark.mllib.common import _java2py, callMLlibFunc
from pyspark.mllib.linalg import DenseMatrix, DenseVector
from pyspark.serializers import CPickleSerializer
from pyspark.sql import DataFrame

from dendroflow.core.rows import Floats, Ints
from dendroflow.spark.jvm import Handle


class Instances(NamedTuple):
    vectors: Handle
    weights: Handle | None = None


class TreeNode(NamedTuple):
    centre: Floats
    size: int
    cost: float
    """The summed squared distance of its rows to the centre."""
    children: tuple["TreeNode", ...]


def kmeans(rows: Instances, k: int, iterations: int, seed: int, start: Floats | None) -> Floats:
    """The centres, from `start` or else from k-means‖."""
    algorithm = _package().KMeans().setK(k).setMaxIterations(iterations).setSeed(seed)
    if start is not None:
        centres = _to_java(list(map(DenseVector, start)))
        algorithm.setInitialModel(_package().KMeansModel(centres))
    return _as_array(_to_python(_run(algorithm, rows).clusterCenters()))


def bisecting_tree(rows: Instances, k: int, iterations: int, seed: int, shift: float) -> TreeNode:
    """The root, with `shift` taken off the first column of each centre."""

    def copy(node: Handle) -> TreeNode:
        # One call for the whole vector: Py4J fetches an array an element at a time.
        centre = np.array(node.center().toString()[1:-1].split(","), dtype=float)
        centre[0] -= shift
        return TreeNode(centre, node.size(), node.cost(), tuple(map(copy, node.children())))

    algorithm = _package().BisectingKMeans()
    algorithm.setK(k).setMaxIterations(iterations).setSeed(seed)
    return copy(_run(algorithm, rows).root())


def em_step(
    vectors: Handle, centres: Floats, covariances: Floats, weights: Floats
) -> tuple[Floats, Floats, Floats]:
    """A Gaussian mixture's centres, covariances and weights after one more step."""
    k, width = centres.shape
    matrices = [DenseMatrix(width, width, each.ravel()) for each in covariances]
    start = map(_to_java, (weights.tolist(), list(map(DenseVector, centres)), matrices))
    # MLlib uncaches the RDD that it is given, so it gets a view of the cached one.
    arguments = vectors.sample(False, 1.0, 0), k, 0.0, 1, None, *start
    fitted = GaussianMixtureModel(callMLlibFunc("trainGaussianMixtureModel", *arguments))
    means, spreads = zip(*fitted.gaussians, strict=True)
    return _as_array(means), _as_array(spreads), fitted.weights


def online_lda(
    documents: Handle, start: Floats, batch_share: float, steps: int, seed: int
) -> tuple[Floats, Handle]:
    """Word weights by topic, and the model. This is the loop of `LDA.run`, which takes no start."""
    package = _package()
    optimizer = package.OnlineLDAOptimizer().setMiniBatchFraction(batch_share).setTau0(1.0)
    optimizer.setSampleWithReplacement(False)
    optimizer.initialize(_numbered(documents).rdd(), package.LDA().setK(len(start)).setSeed(seed))
    matrix = DenseMatrix(len(start), start.shape[1], start.ravel(order="F"))
    optimizer.setLambda(_to_java(matrix).asBreeze())
    for _ in range(steps):
        optimizer.next()
    gateway: Handle = SparkContext._gateway
    model = optimizer.getLDAModel(gateway.new_array(gateway.jvm.double, 0))
    return _to_python(model.topicsMatrix()).toArray().T, model


def topic_shares(model: Handle, documents: Handle) -> Floats:
    return _as_array(_to_python(model.topicDistributions(_numbered(documents)).values().collect()))


def power_iteration(edges: DataFrame, iterations: int, is_random: bool) -> tuple[Ints, Floats]:
    """The nodes and their values: the steps of `PowerIterationClustering`, before its k-means."""
    spark, codes = edges.sparkSession, _package("org.apache.spark.sql").Encoders
    long, double = codes.scalaLong(), codes.scalaDouble()
    steps = getattr(getattr(_package(), "PowerIterationClustering$"), "MODULE$")
    walk = steps.normalize(getattr(edges._jdf, "as")(codes.tuple(long, long, double)).rdd())
    start = steps.randomInit(walk) if is_random else steps.initDegreeVector(walk)
    ended = steps.powerIter(start, iterations)
    pairs = spark._jsparkSession.createDataset(ended, codes.tuple(long, double)).toDF()
    nodes, values = DataFrame(pairs, spark).toArrow().columns
    return nodes.to_numpy(), values.to_numpy()


def _run(algorithm: Handle, rows: Instances) -> Handle:
    if rows.weights is None:
        return algorithm.run(rows.vectors.rdd())
    weighted = rows.vectors.zip(rows.weights).rdd()
    return algorithm.runWithWeight(weighted, False, _package("scala").Option.empty())


def _numbered(documents: Handle) -> Handle:
    return documents.zipWithIndex().values().zip(documents)


def _package(name: str = "org.apache.spark.mllib.clustering") -> Handle:
    return getattr(SparkContext._jvm, name)


def _to_java(value: Any) -> Handle:
    """In one call, where PySpark would send a list an element at a time."""
    pickled = CPickleSerializer().dumps(value)
    return _package("org.apache.spark.mllib.api.python").SerDe.loads(pickled)


def _to_python(value: Handle) -> Any:
    return _java2py(SparkContext.getOrCreate(), value)


def _as_array(values: Iterable[Any]) -> Floats:
    return np.array([each.toArray() for each in values])
