"""The study's MLlib stage: one bisecting k-means fit a data set, cut at each k."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from pyspark.sql import SparkSession

from dendroflow.pipelines.finished import FinishedFits
from dendroflow.spark.mllib.bisecting import bisect, by_level
from dendroflow.spark.mllib.points import Points
from dendroflow.spark.session import get_spark
from dendroflow.spark.tasks import by_size
from dendroflow.spark.tree_settings import ClusteringConfig
from dendroflow.storage.arrays import write_partitions
from dendroflow.storage.records import DataSet, Fit, Outcome
from dendroflow.storage.runs import RunFolder

ALGORITHM = "bisecting_kmeans"
ITERATIONS = 20  # MLlib's default.
# A small fit is some 80 one-task jobs in a row, and mostly waits for Spark's scheduler.
CONCURRENT_FITS = 4


def run(config: ClusteringConfig, folder: RunFolder) -> Outcome:
    spark = get_spark()
    finished = FinishedFits(folder, ALGORITHM, config)
    small, large = by_size(finished.pending())

    def fit(dataset: DataSet) -> None:
        finished.add(_fit(spark, config, folder, dataset))

    # Sizes take turns, so that the JVM's warming up does not count against one of them.
    small.sort(key=lambda dataset: dataset.dimensions)
    if small:
        with Points(spark, folder, small[0]) as points:
            bisect(points, 2, ITERATIONS, seed=0, collapsed=False)
    with ThreadPoolExecutor(CONCURRENT_FITS) as pool:
        list(pool.map(fit, small))
    for dataset in large:
        fit(dataset)
    return Outcome(fits=finished.fits())


def _fit(spark: SparkSession, config: ClusteringConfig, folder: RunFolder, dataset: DataSet) -> Fit:
    ks, started = config.ks(dataset.rows), time.perf_counter()
    with Points(spark, folder, dataset) as points:
        tree = by_level(bisect(points, ks[-1], ITERATIONS, config.seed or 0, collapsed=False))
        finest = np.concatenate(points.map(lambda rows: tree.assign(rows).astype(np.int16)))
    partitions = {k: tree.merged(k).astype(np.int16)[finest] for k in ks}
    seconds = time.perf_counter() - started
    write_partitions(folder, ALGORITHM, dataset, partitions)
    return Fit(
        algorithm=ALGORITHM,
        dataset=dataset.name,
        rows=dataset.rows,
        seconds=seconds,
        details={"requested_k": ks[-1], "actual_k": len(np.unique(finest))},
    )
