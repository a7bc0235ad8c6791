"""Fits MLlib's bisecting k-means, and reads a model for every smaller k from its tree."""

import heapq
from collections.abc import Callable
from functools import cached_property

import numpy as np

from dendroflow.core.models import Descent
from dendroflow.spark.jvm.fits import TreeNode, bisecting_tree
from dendroflow.spark.mllib.algorithm import MllibAlgorithm, Request


class MllibBisectingKMeans(MllibAlgorithm):
    def plain(self, request: Request) -> Descent:
        return by_level(self._tree(request.k, request.iterations, request.seed, collapsed=False))

    def quick(self, request: Request) -> Descent:
        """One tree, which is cut at each k."""
        # A level costs the same passes whether all its clusters are split or only the largest.
        leaves = 1 << (request.greatest_k - 1).bit_length()
        shared = leaves, request.iterations, request.seed
        tree = self.points.once(shared, lambda: by_gain(self._tree(*shared, collapsed=True)))
        return tree.first(request.k)

    def _tree(self, k: int, iterations: int, seed: int, collapsed: bool) -> TreeNode:
        rows = self.points.instances(collapsed, self._shift)
        return bisecting_tree(rows, k, iterations, seed, self._shift)

    @cached_property
    def _shift(self) -> float:
        """MLlib starts a split 1e-4 of the centre's length apart, so cannot split centred rows."""
        found = self.points.map(lambda rows: (rows.sum(axis=0), np.abs(rows).max()))
        sums, extents = zip(*found, strict=True)
        is_centred = np.linalg.norm(sum(sums)) / self.points.rows < 1e-6 * max(extents)
        return float(max(extents)) if is_centred else 0.0


def by_level(root: TreeNode) -> Descent:
    """MLlib's own order: level by level, and the largest clusters of a level first.

    So the first splits are those of a fit with a smaller k, which could differ only in the random
    starts on its last level.
    """
    return _ordered(root, lambda node, depth: (depth, -node.size))


def by_gain(root: TreeNode) -> Descent:
    """Always the split that lowers the sum of squares most."""
    return _ordered(root, lambda node, _: (sum(each.cost for each in node.children) - node.cost,))


def _ordered(root: TreeNode, rank: Callable[[TreeNode, int], tuple[float, ...]]) -> Descent:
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
    return Descent.of_splits(np.array(centres).reshape(shape), np.array(parents, np.int64))
