"""MLlib's bisecting k-means: one fit a data set, cut at each k."""

import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from pyspark.mllib.common import _py2java
from pyspark.mllib.linalg import DenseVector
from pyspark.sql import SparkSession

from dendroflow.config.trees import ClusteringConfig
from dendroflow.stages.bisecting import Node, cuts, hierarchy
from dendroflow.stages.finished import FinishedFits
from dendroflow.stages.tasks import by_size
from dendroflow.storage.arrays import parts_of, read_part, read_points, write_partitions
from dendroflow.storage.records import DataSet, Fit, Outcome
from dendroflow.storage.runs import RunFolder

ALGORITHM = "bisecting_kmeans"
# A small fit is some 80 one-task jobs in a row, and mostly waits for Spark's scheduler.
CONCURRENT_FITS = 4


def run(spark: SparkSession, config: ClusteringConfig, folder: RunFolder) -> Outcome:
    finished = FinishedFits(folder, ALGORITHM, config)
    small, large = by_size(finished.pending())

    def fit(dataset: DataSet) -> None:
        finished.add(_fit(spark, config, folder, dataset))

    # Sizes take turns, so that the JVM's warming up does not count against one of them.
    small.sort(key=lambda dataset: dataset.dimensions)
    if small:
        _bisect(spark, folder, small[0], k=2, seed=0)
    with ThreadPoolExecutor(CONCURRENT_FITS) as pool:
        list(pool.map(fit, small))
    for dataset in large:
        fit(dataset)
    return Outcome(fits=finished.fits())


def _fit(spark: SparkSession, config: ClusteringConfig, folder: RunFolder, dataset: DataSet) -> Fit:
    points, ks = read_points(folder, dataset), config.ks(dataset.rows)
    started = time.perf_counter()
    partitions = cuts(_bisect(spark, folder, dataset, ks[-1], config.seed or 0), points, ks)
    seconds = time.perf_counter() - started
    write_partitions(folder, ALGORITHM, dataset, partitions)
    return Fit(
        algorithm=ALGORITHM,
        dataset=dataset.name,
        rows=dataset.rows,
        seconds=seconds,
        details={"requested_k": ks[-1], "actual_k": int(partitions[ks[-1]].max()) + 1},
    )


def _bisect(spark: SparkSession, folder: RunFolder, dataset: DataSet, k: int, seed: int) -> Node:
    """Fit with MLlib's default settings, and return the model's tree.

    This calls the class that `pyspark.ml` wraps. The wrapper hides the tree, and sends a query
    plan with each of a fit's jobs, which on small data adds half again to their time.
    """
    context, parts = spark.sparkContext, parts_of(folder, dataset)
    rows = context.parallelize(parts, len(parts)).flatMap(
        lambda part: map(DenseVector, read_part(folder, dataset, part))
    )
    vectors: Any = _py2java(context, rows)
    try:
        # Read every row once, since a job that reads only the first one costs a Python worker.
        vectors.cache().count()
        jvm: Any = context._jvm
        algorithm = jvm.org.apache.spark.mllib.clustering.BisectingKMeans().setK(k).setSeed(seed)
        return hierarchy(algorithm.run(vectors).root())
    finally:
        vectors.unpersist()
