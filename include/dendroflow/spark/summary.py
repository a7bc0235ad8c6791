"""Summarises any number of rows as weighted micro-clusters.

A micro-cluster is one of the rows, weighted by all the rows that lie nearest to it. Rows stand
in for their neighbours under any metric, which means do not, and need no sums whose last bits
would depend on the partitioning.
"""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from dendroflow.core.rows import Floats
from dendroflow.core.trees.nearest import NearestRows
from dendroflow.core.trees.sampling import HashSample, combine, draw

if TYPE_CHECKING:
    from pyspark import RDD

Result = TypeVar("Result")


class Rows(NamedTuple):
    points: Floats
    weights: Floats


def summarise(chunks: "RDD[Rows]", rows: int, metric: str, size: int) -> Rows:
    """At most `size` micro-clusters of `rows` rows, from three scans.

    Half are drawn evenly. The rest are drawn by their squared distance to those, so that a small,
    distant cluster gets micro-clusters of its own.
    """

    def first_half(chunk: Rows) -> tuple[HashSample, float]:
        return draw(chunk.points, size // 2), chunk.weights.max()

    even, heaviest = chunks.map(first_half).treeReduce(
        lambda a, b: (combine(a[0], b[0], size // 2), max(a[1], b[1]))
    )
    rest = size - len(even.rows)

    def second_half(nearest: NearestRows, chunk: Rows) -> HashSample:
        return draw(chunk.points, rest, odds=nearest.find(chunk.points)[1], salt=1)

    far = _scan(chunks, NearestRows(even.rows, metric), second_half, partial(combine, size=rest))
    points = np.concatenate([even.rows, far.rows])
    # Whole multiples of this add up without rounding, and so in any order.
    grain = 2.0 ** (math.frexp(heaviest * rows)[1] - 52)

    def weigh(nearest: NearestRows, chunk: Rows) -> Floats:
        grains = np.maximum(np.rint(chunk.weights / grain), 1)
        sums = np.bincount(nearest.find(chunk.points)[0], grains, len(points))
        return sums.astype(np.float64) * grain

    weights = _scan(chunks, NearestRows(points, metric), weigh, operator.add)
    # Under cosine, a row may lose even itself to an earlier one of the same direction.
    return Rows(points[weights > 0], weights[weights > 0])


def micro_cluster_of_each_row(chunks: "RDD[Rows]", summary: Rows, metric: str) -> NDArray[np.int32]:
    shared = chunks.context.broadcast(NearestRows(summary.points, metric))
    try:
        found = chunks.map(lambda chunk: shared.value.find(chunk.points)[0].astype(np.int32))
        return np.concatenate(found.collect())
    finally:
        shared.destroy()


def _scan(
    chunks: "RDD[Rows]",
    nearest: NearestRows,
    task: Callable[[NearestRows, Rows], Result],
    merge: Callable[[Result, Result], Result],
) -> Result:
    shared = chunks.context.broadcast(nearest)
    try:
        return chunks.map(lambda chunk: task(shared.value, chunk)).treeReduce(merge)
    finally:
        shared.destroy()
