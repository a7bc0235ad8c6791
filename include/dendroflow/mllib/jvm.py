"""Passes rows to MLlib's RDD classes, and arrays back.

`pyspark.ml` wraps the same classes, but hides starting models and the bisecting tree, and sends
a query plan with each of a fit's jobs.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import numpy as np
from pyspark import RDD, SparkContext
from pyspark.mllib.common import _java2py, _py2java
from pyspark.mllib.linalg import DenseVector, SparseVector
from pyspark.serializers import CPickleSerializer
from scipy.sparse import csr_array, issparse

from dendroflow.core.rows import Floats

SPARSE_BELOW = 0.25
"""With fewer nonzero values than this share, MLlib is quicker on sparse vectors."""


def clustering(context: SparkContext) -> Any:
    """The package org.apache.spark.mllib.clustering."""
    jvm: Any = context._jvm
    return jvm.org.apache.spark.mllib.clustering


def cached(rows: RDD[Any]) -> Any:
    """A JavaRDD of `rows`, read once, so that no fit's time includes reading them."""
    jvm: Any = rows.context._jvm
    kept = _py2java(rows.context, rows)
    kept.persist(jvm.org.apache.spark.storage.StorageLevel.MEMORY_AND_DISK()).count()
    return kept


def from_driver(context: SparkContext, chunks: Sequence[Any]) -> RDD[Any]:
    """The vectors of some matrices. Without broadcasts, every task would carry its rows again."""
    sent = [context.broadcast(chunk) for chunk in chunks]
    numbers = context.parallelize(range(len(sent)), len(sent))
    return numbers.flatMap(lambda number: vectors(sent[number].value))


def vectors(points: Any) -> Iterator[Any]:
    """MLlib's vector for each row of an array or a sparse matrix."""
    if not issparse(points) and np.count_nonzero(points) >= SPARSE_BELOW * points.size:
        return (_Pickled(DenseVector, row.tobytes()) for row in points)
    sparse = csr_array(points, dtype=np.float64)
    sparse.sort_indices()
    width, columns, values = int(sparse.shape[1]), sparse.indices.astype(np.int32), sparse.data
    return (
        _Pickled(SparseVector, width, columns[start:stop].tobytes(), values[start:stop].tobytes())
        for start, stop in pairwise(sparse.indptr.tolist())
    )


class _Pickled:
    """Travels as a vector does, without the checks that PySpark makes on each value."""

    __slots__ = ("_arguments", "_kind")

    def __init__(self, kind: type, *arguments: Any) -> None:
        self._kind, self._arguments = kind, arguments

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return self._kind, self._arguments


def none(context: SparkContext) -> Any:
    jvm: Any = context._jvm
    return jvm.scala.Option.empty()


def to_java(context: SparkContext, value: Any) -> Any:
    """In one call, where PySpark would send a list an element at a time."""
    jvm: Any = context._jvm
    return jvm.org.apache.spark.mllib.api.python.SerDe.loads(CPickleSerializer().dumps(value))


def to_python(context: SparkContext, value: Any) -> Any:
    return _java2py(context, value)


def to_array(context: SparkContext, java_vectors: Any) -> Floats:
    """A JVM array of vectors, as rows."""
    return np.array([each.toArray() for each in to_python(context, java_vectors)])


@contextmanager
def leaving_nothing_cached(context: SparkContext) -> Iterator[None]:
    """GraphX caches each step's RDDs, and never lets go of them."""
    before = set(context._jsc.getPersistentRDDs())
    try:
        yield
    finally:
        for number, rdd in context._jsc.getPersistentRDDs().items():
            if number not in before:
                rdd.unpersist(False)
