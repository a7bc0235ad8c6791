"""Caches rows in the JVM as MLlib's vectors, for all the fits that read them."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from pyspark import RDD, SparkContext, StorageLevel
from pyspark.mllib.common import _py2java
from pyspark.mllib.linalg import DenseVector, SparseVector
from scipy.sparse import csr_array, issparse

from dendroflow.spark.jvm import Handle

SPARSE_BELOW = 0.25
"""With fewer nonzero values than this share, MLlib is quicker on sparse vectors."""


def cache(rows: RDD[Any]) -> Handle:
    """`rows` in the JVM, read once, so that no fit's time includes reading them."""
    cached = _py2java(rows.context, rows)
    cached.persist(rows.context._getJavaStorageLevel(StorageLevel.MEMORY_AND_DISK_DESER)).count()
    return cached


def uncache(rows: Handle) -> None:
    rows.unpersist()


def from_driver(context: SparkContext, matrix: Any, parts: int) -> RDD[Any]:
    """The vectors of a matrix. Without broadcasts, every task would carry its rows again."""
    indices = np.array_split(np.arange(matrix.shape[0]), parts)
    sent = [context.broadcast(matrix[rows]) for rows in indices]
    numbers = context.parallelize(range(parts), parts)
    return numbers.flatMap(lambda number: as_vectors(sent[number].value))


def as_vectors(points: Any) -> Iterator[Any]:
    """MLlib's vector for each row of an array or a sparse matrix."""
    if not issparse(points) and np.count_nonzero(points) >= SPARSE_BELOW * points.size:
        return map(DenseVector, points)
    sparse = csr_array(points, dtype=np.float64)
    sparse.sort_indices()
    width, columns, values = int(sparse.shape[1]), sparse.indices.astype(np.int32), sparse.data
    return (
        SparseVector(width, columns[start:stop], values[start:stop])
        for start, stop in pairwise(sparse.indptr.tolist())
    )
