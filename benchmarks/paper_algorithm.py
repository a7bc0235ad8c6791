"""The baseline: Algorithm 1 of Martín-Fernández et al., step for step, beside our engine.

python -m benchmarks.paper_algorithm [--rows 60]
"""

import argparse
import tempfile
import time
from itertools import combinations

import numpy as np
from pyspark import RDD, SparkContext

import dendroflow
from dendroflow.sources.generator import Blobs
from dendroflow.spark.session import local_spark

CHECKPOINT_EVERY = 5
# The paper's best setting: 8 partitions on 4 cores.
PARTITIONS_PER_CORE = 2


def paper_linkage(
    context: SparkContext, points: np.ndarray, strategy: str = "avg", clusters: int = 1
) -> np.ndarray:
    """SciPy's linkage matrix, from an RDD of (distance, a, b). Needs a checkpoint folder."""
    count = len(points)
    partitions = PARTITIONS_PER_CORE * context.defaultParallelism
    pairs = [
        (float(np.linalg.norm(points[a] - points[b])), a, b)
        for a, b in combinations(range(count), 2)
    ]
    distances = context.parallelize(pairs, partitions).cache()
    sizes, model = [1] * count, []
    for step in range(count - clusters):
        height, a, b = distances.min()  # Line 2.
        sizes.append(sizes[a] + sizes[b])  # Lines 3 and 4.
        model.append((a, b, height, sizes[-1]))
        if step < count - clusters - 1:  # Line 5.
            share = sizes[a] / sizes[-1]
            merged = _merge(distances, a, b, count + step, strategy, share)
            distances = merged.coalesce(partitions).cache()
        if (step + 1) % CHECKPOINT_EVERY == 0:  # Line 13. Written by the next action.
            distances.checkpoint()
    return np.array(model, dtype=float)


def _merge(distances: RDD, a: int, b: int, new: int, strategy: str, share: float) -> RDD:
    combine = {"min": min, "max": max, "avg": lambda x, y: share * x + (1 - share) * y}[strategy]
    others = distances.filter(lambda row: row[1:] != (a, b))  # Line 6.

    def relations(cluster: int) -> RDD:
        rows = others.filter(lambda row: cluster in row[1:])
        return rows.map(lambda row: (row[1] + row[2] - cluster, row[0])).coalesce(1)

    first, second = relations(a), relations(b)  # Lines 7 and 8.
    rest = others.filter(lambda row: a not in row[1:] and b not in row[1:])  # Line 9.
    # Line 10. Collecting the two sides first is the paper's own advice.
    sides = [distances.context.parallelize(side.collect(), 1) for side in (first, second)]
    matches = sides[0].cartesian(sides[1]).filter(lambda pair: pair[0][0] == pair[1][0])
    added = matches.map(lambda pair: (combine(pair[0][1], pair[1][1]), pair[0][0], new))
    return rest.union(added)  # Line 11.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=60, help="the paper used 300, 500 and 700")
    blobs = Blobs(3, 20, seed=1, points_per_cluster=parser.parse_args().rows // 3)
    points, _ = blobs.block(0)

    dendroflow.linkage(points[::2])
    started = time.perf_counter()
    ours = dendroflow.linkage(points)
    our_seconds = time.perf_counter() - started

    with local_spark() as spark, tempfile.TemporaryDirectory() as folder:
        spark.sparkContext.setCheckpointDir(folder)
        paper_linkage(spark.sparkContext, points[:3])
        started = time.perf_counter()
        theirs = paper_linkage(spark.sparkContext, points)
        their_seconds = time.perf_counter() - started

    np.testing.assert_allclose(ours, theirs, rtol=1e-12)
    print(f"Average linkage on {len(points)} × 20, both warm. The trees are equal.")
    print(f"  the paper's Algorithm 1 on PySpark  {their_seconds:10.4f} s")
    print(f"  dendroflow.linkage                  {our_seconds:10.4f} s")
    print(f"  ratio                               {their_seconds / our_seconds:10,.0f}×")


if __name__ == "__main__":
    main()
