"""Finishes complete linkage on a matrix of float32 bounds, measuring only the pairs that merge.

The greater of two lower bounds is one of their union, so the matrix stays valid. Its closest pair
is measured before it merges. Two clusters' farthest points lie in members whose first bound is
within the screen's slack of the greatest, and those are few.
"""

from typing import NamedTuple

import numpy as np

from dendroflow.core.lanes import LANES, kernel, routine
from dendroflow.core.rows import SQUARED, Floats, Ints
from dendroflow.core.screen import Singles
from dendroflow.core.tiles import row_distance
from dendroflow.core.trees.clusters import Clusters
from dendroflow.core.trees.dense import Dense, closest_pair, merge_or_rescan
from dendroflow.core.trees.matrix import line
from dendroflow.core.trees.merges import Merges
from dendroflow.core.trees.methods import COMPLETE

_MEASUREMENTS, _PAIRS, _FIRST, _SECOND = range(4)
"""The places in `counters`: what is left of two budgets, and the pair that was measured last."""


class Bounded(NamedTuple):
    """The state of the merge step, beside the matrix and `Dense`."""

    first_bounds: Singles
    """The matrix as it was filled."""
    following: Ints
    """A cluster's members are itself and those that follow, up to a -1."""
    last: Ints
    counters: Ints


def new_bounded(matrix: Floats, clusters: Clusters) -> Bounded:
    count, points = len(clusters.rows), len(clusters.points)
    counters = np.array([4 * count, points**2 // 16, -1, -1])
    return Bounded(matrix.astype(np.float32), np.full(count, -1), np.arange(count), counters)


@kernel
def merge_closest(
    matrix: Floats,
    dense: Dense,
    state: Bounded,
    clusters: Clusters,
    slack: float,
    merges: Merges,
    quota: int,
) -> bool:
    """Returns whether one cluster is left, or ties and loose bounds have used up a budget."""
    count, counters = len(clusters.rows), state.counters
    while quota and dense.left[0] > 1:
        a, b, height, is_current = closest_pair(matrix, dense)
        if is_current and (a, b) != (counters[_FIRST], counters[_SECOND]):
            if min(counters[_MEASUREMENTS], counters[_PAIRS]) <= 0:
                return True
            exact = _farthest(state, clusters, a, b, height - slack)
            matrix[line(count, a // LANES, b), a % LANES] = exact
            counters[_MEASUREMENTS] -= 1
            counters[_FIRST], counters[_SECOND] = a, b
        if merge_or_rescan(COMPLETE, matrix, dense, clusters.rows, merges):
            state.following[state.last[b]], state.last[b] = a, state.last[a]
            quota -= 1
    return dense.left[0] == 1


@routine
def _farthest(state: Bounded, clusters: Clusters, a: int, b: int, least_bound: float) -> float:
    count, points, starts, farthest = len(clusters.rows), clusters.points, clusters.starts, 0.0
    while a >= 0:
        other = b
        while other >= 0:
            low, high = min(a, other), max(a, other)
            if state.first_bounds[line(count, low // LANES, high), low % LANES] >= least_bound:
                own = range(starts[a], starts[a + 1])
                others = range(starts[other], starts[other + 1])
                state.counters[_PAIRS] -= len(own) * len(others)
                for near in own:
                    for far in others:
                        farthest = max(farthest, row_distance(points[near], points[far], SQUARED))
            other = state.following[other]
        a = state.following[a]
    return farthest
