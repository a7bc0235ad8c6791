"""Validity indexes beside scikit-learn and MLlib.

python -m benchmarks.indexes [silhouette] [cuts] [kdd] [scale]
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import silhouette_score

from benchmarks.timing import timed
from dendroflow import cut, linkage, score
from dendroflow.core.indexes import linear_indexes

KDD = Path(__file__).parents[2] / "shared" / "data" / "large" / "kddcup.data_10_percent.gz"


def _blobs(rows, columns):
    rng = np.random.default_rng(0)
    labels = rng.integers(10, size=rows)
    return 2 * rng.normal(size=(10, columns))[labels] + rng.normal(size=(rows, columns)), labels


def _compare(title, ours, theirs, tolerance=1e-9):
    ours()  # Loads the compiled code.
    (our_time, found), (their_time, expected) = timed(ours, 2), timed(theirs)
    difference = np.abs(found["silhouette"].to_numpy() - expected).max()
    assert difference < tolerance, difference
    ratio = their_time / our_time
    print(f"| {title} | {our_time:.3f} | {their_time:.2f} | {ratio:.1f}× | {difference:.0e} |")


def silhouette():
    for columns in 2, 20, 54, 384:
        X, labels = _blobs(20_000, columns)
        _compare(
            f"one silhouette, 20,000 × {columns}",
            lambda X=X, labels=labels: score(X, {"true": labels}, "silhouette"),
            lambda X=X, labels=labels: silhouette_score(X, labels),
        )


def cuts():
    X = _blobs(20_000, 20)[0]
    tree = linkage(X)
    partitions = {k: cut(tree, k) for k in range(2, 11)}
    _compare(
        "all ten indexes of nine cuts, 20,000 × 20",
        lambda: score(X, partitions),
        lambda: [silhouette_score(X, labels) for labels in partitions.values()],
    )


def kdd():
    from pyspark.ml.evaluation import ClusteringEvaluator
    from pyspark.ml.feature import VectorAssembler
    from sklearn.cluster import MiniBatchKMeans

    from dendroflow.spark.indexes import score_frame
    from dendroflow.spark.session import local_spark

    numbers = pd.read_csv(KDD, header=None).select_dtypes("number").add_prefix("x")
    numbers = ((numbers - numbers.mean()) / numbers.std()).fillna(0)
    labels = {
        f"k{k}": MiniBatchKMeans(k, random_state=0).fit_predict(numbers) for k in range(2, 12)
    }
    # An empty option lets the JVM's optimising compiler run, which is MLlib's best setting.
    settings = {"spark.driver.memory": "4g", "spark.driver.defaultJavaOptions": ""}
    with local_spark(**settings) as spark:
        frame = spark.createDataFrame(numbers.assign(**labels))
        frame = VectorAssembler(inputCols=list(numbers), outputCol="features").transform(frame)
        slots = spark.sparkContext.defaultParallelism
        # The assembler's column carries its width, which saves the evaluator a job.
        frame = frame.select("features", *labels).repartition(slots).localCheckpoint()
        evaluators = [ClusteringEvaluator(predictionCol=name) for name in labels]
        evaluators[0].evaluate(frame)
        names = linear_indexes("sqeuclidean")
        _compare(
            f"all {len(names)} linear-time indexes of ten partitions, KDD 10% on Spark",
            lambda: score_frame(frame, "features", list(labels), names, "sqeuclidean"),
            lambda: [evaluator.evaluate(frame) for evaluator in evaluators],
            # MLlib expands the square, which cancels in clusters of nearly equal rows.
            tolerance=1e-4,
        )
    seconds, found = timed(lambda: score(numbers, labels, names, "sqeuclidean"))
    expected = [_extended_silhouette(numbers.to_numpy(), each) for each in labels.values()]
    difference = np.abs(found["silhouette"] - expected).max()
    assert difference < 1e-12, difference
    print(
        f"| the same from an array, against long doubles | {seconds:.3f} | | | {difference:.0e} |"
    )


def _extended_silhouette(X, labels):
    """Under squared distance, in extended precision."""
    first = np.flatnonzero(~pd.DataFrame(X).duplicated())
    copies = pd.DataFrame(X).groupby(list(range(X.shape[1])), sort=False).size().to_numpy()
    X, labels = X[first].astype(np.longdouble), np.unique(labels[first], return_inverse=True)[1]
    sizes, means = np.bincount(labels, copies), []
    for cluster in range(len(sizes)):
        share = copies * (labels == cluster) / np.longdouble(sizes[cluster])
        squares = np.square(X - share @ X).sum(axis=1)
        means.append(squares + share @ squares)
    means, own = np.array(means), (labels, np.arange(len(X)))
    a = means[own] * sizes[labels] / np.maximum(sizes[labels] - 1, 1)
    means[own] = np.inf
    b = means.min(axis=0)
    return float(np.average((b - a) / np.maximum(a, b) * (sizes[labels] > 1), weights=copies))


def scale():
    for rows in 200_000, 2_000_000:
        X, labels = _blobs(rows, 20)
        partitions = {k: np.minimum(labels, k - 1) for k in range(2, 11)}
        seconds, table = timed(lambda X=X, partitions=partitions: score(X, partitions), 1)
        kind = "sampled" if table.attrs["estimated"] else "exact"
        print(f"| nine partitions, {rows:,} × 20, {kind} | {seconds:.1f} | | | |")


if __name__ == "__main__":
    print(
        "| case | Dendroflow, s | peer, s | ratio | silhouettes differ by |\n" + "| --- " * 5 + "|"
    )
    parts = {part.__name__: part for part in (silhouette, cuts, kdd, scale)}
    for name in sys.argv[1:] or parts:
        parts[name]()
