"""Each call in `dendroflow.spark.jvm` beside the best way to do its job with Spark's public API.

    python -m benchmarks.jvm_calls [case ...]

The ways take turns in one JVM, after a warm-up. Times are CPU seconds of the whole process tree.
"""

import argparse
import os
import time
from contextlib import closing, suppress
from statistics import median
from types import SimpleNamespace

import numpy as np
import psutil
import pyarrow as pa
from pyspark.ml import clustering as ml
from pyspark.ml.functions import array_to_vector
from pyspark.mllib import clustering as mllib
from pyspark.mllib.linalg import DenseMatrix, DenseVector, SparseVector
from pyspark.mllib.stat.distribution import MultivariateGaussian
from scipy.sparse import csr_array, triu
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score, pairwise_distances_argmin

from dendroflow.core.graphs import undirected
from dendroflow.spark.jvm import end_jvm, fits
from dendroflow.spark.jvm.vectors import cache, from_driver
from dendroflow.spark.mllib.bisecting import by_level
from dendroflow.spark.mllib.kmeans import summary_centres
from dendroflow.spark.mllib.lda import Corpus
from dendroflow.spark.mllib.power_iteration import GraphPartitioner
from dendroflow.spark.session import local_spark

ROUNDS = 2
_used = {}  # By process, since Spark's Python workers end without adding theirs to a parent's.


def cpu_seconds():
    me = psutil.Process()
    for process in [me, *me.children(recursive=True)]:
        with suppress(psutil.Error):
            _used[process] = sum(process.cpu_times()[:2])
    return sum(_used.values())


def compare(title, ways, truth=None):
    """The first way is ours. With `truth`, each returns labels, which are scored against it."""
    seconds, results = {name: [] for name in ways}, {}
    for _ in range(1 + ROUNDS):
        for name, way in ways.items():
            before = cpu_seconds()
            results[name] = way()
            seconds[name].append(cpu_seconds() - before)
    medians = {name: median(each[1:]) for name, each in seconds.items()}
    print(f"{title} (load {os.getloadavg()[0]:.1f})")
    for name, taken in medians.items():
        line = f"  {name:36}{taken:6.2f} s{taken / medians['ours']:6.1f} x"
        if truth is not None:
            line += f"   ARI {adjusted_rand_score(truth, results[name]):.3f}"
        print(line, flush=True)


def blobs(rows, columns=20, clusters=16):
    return make_blobs(rows, columns, centers=clusters, cluster_std=2, random_state=0)


def in_jvm(spark, rows):
    return cache(from_driver(spark.sparkContext, rows, 2))


def as_frame(spark, rows):
    table = pa.table({"x": list(rows)})
    frame = spark.createDataFrame(table).select(array_to_vector("x").alias("features"))
    return frame.coalesce(2).localCheckpoint()


def as_rdd(spark, rows):
    return spark.sparkContext.parallelize(np.array_split(rows, 2), 2).flatMap(list).cache()


def kmeans(spark):
    rows, truth = blobs(20_000)
    ours, frame, rdd = (
        fits.Instances(in_jvm(spark, rows)),
        as_frame(spark, rows),
        as_rdd(spark, rows),
    )
    start = summary_centres(rows[:3000], np.ones(3000), 16, seed=0)
    model = mllib.KMeansModel(list(start))

    def labels(centres):
        return pairwise_distances_argmin(rows, np.array(centres))

    ways = {
        "ours": lambda: labels(fits.kmeans(ours, 16, 10, 1, None)),
        "ml.KMeans": lambda: labels(
            ml.KMeans(k=16, maxIter=10, seed=1).fit(frame).clusterCenters()
        ),
    }
    compare("k-means, 20,000 x 20, k = 16", ways, truth)
    ways = {
        "ours": lambda: labels(fits.kmeans(ours, 16, 3, 1, start)),
        "mllib.KMeans.train": lambda: labels(
            mllib.KMeans.train(rdd, 16, 3, initialModel=model).centers
        ),
    }
    compare("k-means from given centres", ways, truth)


def bisecting(spark):
    rows, ks = blobs(2000)[0], range(2, 6)
    instances, frame = fits.Instances(in_jvm(spark, rows)), as_frame(spark, rows)

    def one_tree():
        tree = by_level(fits.bisecting_tree(instances, ks[-1], 5, 1, 0.0))
        return [tree.first(k) for k in ks]

    def a_fit_each():
        return [ml.BisectingKMeans(k=k, maxIter=5, seed=1).fit(frame) for k in ks]

    ways = {"ours": one_tree, "ml.BisectingKMeans for each k": a_fit_each}
    compare("Bisecting k-means, 2,000 x 20, k = 2 to 5", ways)


def mixture(spark):
    rows, truth = blobs(5000, 40, 10)
    rows /= 8  # Or MLlib's densities vanish.
    vectors, dense = in_jvm(spark, csr_array(rows)), in_jvm(spark, rows)
    rdd = as_rdd(spark, rows).map(lambda row: SparseVector(40, range(40), row)).cache()
    centres = np.array([rows[truth == each].mean(axis=0) for each in range(10)])
    covariances, weights = np.array([np.eye(40) / 16] * 10), np.full(10, 0.1)
    pairs = zip(centres, covariances, strict=True)
    gaussians = [
        MultivariateGaussian(DenseVector(mean), DenseMatrix(40, 40, spread.ravel()))
        for mean, spread in pairs
    ]
    # A GaussianMixtureModel has no public constructor, so this imitates one.
    start = SimpleNamespace(k=10, weights=weights.tolist(), gaussians=gaussians)

    def trained():
        return mllib.GaussianMixture.train(rdd, 10, 0.0, 1, initialModel=start).gaussians

    ways = {
        "ours": lambda: fits.em_step(vectors, centres, covariances, weights),
        "ours, on dense vectors": lambda: fits.em_step(dense, centres, covariances, weights),
        "mllib.GaussianMixture.train": trained,
    }
    compare("An EM step from a given mixture, 5,000 x 40, k = 10", ways)


def lda(spark):
    random, truth = np.random.default_rng(0), np.arange(600) % 10
    topics = random.dirichlet(np.full(300, 0.05), 10)
    counts = np.array([random.multinomial(40, topics[each]) for each in truth], dtype=float)
    frame = as_frame(spark, counts)

    def from_random_topics():
        model = ml.LDA(k=10, maxIter=5, subsamplingRate=1.0, learningOffset=1.0, seed=1).fit(frame)
        return [np.argmax(row.topicDistribution) for row in model.transform(frame).collect()]

    with closing(Corpus(csr_array(counts))) as corpus:
        ways = {
            "ours": lambda: corpus.shares(corpus.fit(10, 5, seed=1)).argmax(axis=1),
            "ml.LDA": from_random_topics,
        }
        compare("LDA, 600 documents, 10 topics", ways, truth)


def power_iteration(spark):
    random, truth = np.random.default_rng(0), np.arange(400) % 8
    first, second = random.integers(400, size=(2, 30_000))
    is_edge = (truth[first] == truth[second]) | (random.random(30_000) < 0.03)
    graph = undirected(first[is_edge], second[is_edge], np.ones(is_edge.sum()), 400)
    upper = triu(graph).tocoo()
    edges = spark.createDataFrame(pa.table({"src": upper.row, "dst": upper.col})).coalesce(2)

    def one_vector():
        estimator = ml.PowerIterationClustering(k=8, maxIter=5, initMode="degree")
        return [row.cluster for row in sorted(estimator.assignClusters(edges).collect())]

    ways = {
        "ours": lambda: GraphPartitioner(graph, 8, 5).partition(8).labels,
        "ml.PowerIterationClustering, one k": one_vector,
    }
    compare("Power iteration, 400 nodes, 8 communities", ways, truth)


def memory_of_children():
    time.sleep(3)  # For them to end.
    return sum(each.memory_info().rss for each in psutil.Process().children(recursive=True)) / 1e6


def main():
    every = kmeans, bisecting, mixture, lda, power_iteration
    cases = {case.__name__: case for case in every}
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("cases", nargs="*", default=list(cases), help=", ".join(cases))
    chosen = [cases[name] for name in parser.parse_args().cases]
    with local_spark("local[2]", **{"spark.sql.shuffle.partitions": "2"}) as spark:
        for case in chosen:
            case(spark)
    print(f"Memory held after SparkSession.stop: {memory_of_children():.0f} MB")
    end_jvm()
    print(f"Memory held after end_jvm: {memory_of_children():.0f} MB")


if __name__ == "__main__":
    main()
