"""Fits MLlib's bisecting k-means, and reads a model for every smaller k from its tree."""

import heapq
from collections.abc import Callable

import numpy as np

from dendroflow.spark.jvm.fits import TreeNode, bisecting_tree
from dendroflow.spark.mllib.models import Splits
from dendroflow.spark.mllib.points import Points


def bisect(points: Points, k: int, iterations: int, seed: int, collapsed: bool) -> TreeNode:
    shift = points.once("shift", lambda: _shift(points))
    return bisecting_tree(points.instances(collapsed, shift), k, iterations, seed, shift)


def _shift(points: Points) -> float:
    """MLlib starts a split 1e-4 of the centre's length apart, so it cannot split centred rows."""
    found = points.map(lambda rows: (rows.sum(axis=0), np.abs(rows).max()))
    sums, extents = zip(*found, strict=True)
    is_centred = np.linalg.norm(sum(sums)) / points.rows < 1e-6 * max(extents)
    return float(max(extents)) if is_centred else 0.0


def by_level(root: TreeNode) -> Splits:
    """MLlib's own order: level by level, and the largest clusters of a level first.

    So the first splits are those of a fit with a smaller k, which could differ only in the random
    starts on its last level.
    """
    return _ordered(root, lambda node, depth: (depth, -node.size))


def by_gain(root: TreeNode) -> Splits:
    """Always the split that lowers the sum of squares most."""
    return _ordered(root, lambda node, _: (sum(each.cost for each in node.children) - node.cost,))


def _ordered(root: TreeNode, rank: Callable[[TreeNode, int], tuple[float, ...]]) -> Splits:
    centres, parents, found = [], [], 0
    queue = [(rank(root, 0), found, root, 0, 0)]
    while queue:
        *_, node, depth, cluster = heapq.heappop(queue)
        # A split that left one side empty has one child, and makes no cluster.
        if len(node.children) == 2:
            centres.append([child.centre for child in node.children])
            parents.append(cluster)
        for child, label in zip(node.children, (cluster, len(parents)), strict=False):
            found += 1
            heapq.heappush(queue, (rank(child, depth + 1), found, child, depth + 1, label))
    shape = len(parents), 2, len(root.centre)
    return Splits(np.array(centres).reshape(shape), np.array(parents, np.int64))
