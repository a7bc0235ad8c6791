"""Fits MLlib's bisecting k-means, and reads a model for every smaller k from its tree."""

import heapq
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from dendroflow.core.rows import Floats
from dendroflow.mllib import jvm
from dendroflow.mllib.models import Splits
from dendroflow.mllib.points import Points


@dataclass(frozen=True)
class Node:
    centre: Floats
    size: int
    cost: float
    """The summed squared distance of its rows to the centre."""
    children: tuple["Node", ...]


def bisect(points: Points, k: int, iterations: int, seed: int, collapsed: bool) -> Node:
    shift = points.once("shift", lambda: _shift(points))
    algorithm = jvm.clustering(points.context).BisectingKMeans()
    algorithm.setK(k).setMaxIterations(iterations).setSeed(seed)
    model = points.run(algorithm, collapsed, shift)
    return _copy(model.root(), shift)


def _shift(points: Points) -> float:
    """MLlib starts a split 1e-4 of the centre's length apart, so it cannot split centred rows."""
    found = points.map(lambda rows: (rows.sum(axis=0), np.abs(rows).max()))
    sums, reaches = zip(*found, strict=True)
    is_centred = np.linalg.norm(sum(sums)) / points.rows < 1e-6 * max(reaches)
    return float(max(reaches)) if is_centred else 0.0


def _copy(node: Any, shift: float) -> Node:
    # One call for the whole vector: Py4J fetches an array an element at a time.
    centre = np.array(node.center().toString()[1:-1].split(","), dtype=float)
    centre[0] -= shift
    children = tuple(_copy(child, shift) for child in node.children())
    return Node(centre, node.size(), node.cost(), children)


def by_level(root: Node) -> Splits:
    """MLlib's own order: level by level, and the largest clusters of a level first.

    So the first splits are those of a fit with a smaller k, which could differ only in the random
    starts on its last level.
    """
    return _ordered(root, lambda node, depth: (depth, -node.size))


def by_gain(root: Node) -> Splits:
    """Always the split that lowers the sum of squares most."""
    return _ordered(root, lambda node, _: (sum(each.cost for each in node.children) - node.cost,))


def _ordered(root: Node, rank: Callable[[Node, int], tuple[float, ...]]) -> Splits:
    centres, parents, found = [], [], 0
    waiting = [(rank(root, 0), found, root, 0, 0)]
    while waiting:
        *_, node, depth, cluster = heapq.heappop(waiting)
        # A split that left one side empty has one child, and makes no cluster.
        if len(node.children) == 2:
            centres.append([child.centre for child in node.children])
            parents.append(cluster)
        for child, label in zip(node.children, (cluster, len(parents)), strict=False):
            found += 1
            heapq.heappush(waiting, (rank(child, depth + 1), found, child, depth + 1, label))
    shape = len(parents), 2, len(root.centre)
    return Splits(np.array(centres).reshape(shape), np.array(parents, np.int64))
