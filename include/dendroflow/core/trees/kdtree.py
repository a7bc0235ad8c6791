"""A space partition whose boxes let a pass skip distant rows."""

from typing import Any, NamedTuple

import numpy as np

from dendroflow.core.lanes import LANES, inlined, kernel, load, maximum, routine, specialised, splat
from dendroflow.core.rows import Floats, Ints
from dendroflow.core.sparse_tiles import SparseNorm
from dendroflow.core.tiles import TILE_ROWS, Norm, accumulate, finish, has_bounds
from dendroflow.core.trees.clusters import Clusters

START, STOP, LEFT, COLUMN, DEPTH = range(5)
"""A node's fields. LEFT is 0 in a leaf, and the right child follows the left."""

_SPLIT_BY_SPACE_DEPTH = 160
MAX_DEPTH = _SPLIT_BY_SPACE_DEPTH + 64


class KdTree(NamedTuple):
    nodes: Ints
    lows: Floats
    highs: Floats


def build_kdtree(points: Floats) -> tuple[KdTree, Ints]:
    """The tree, and the order of the rows in which each node is a range."""
    count, columns = points.shape
    leaf_size = TILE_ROWS if columns > 4 else 24
    room, used = count // 4 + 1, 0
    while not used:
        lows, highs = np.empty((2, room, columns))
        tree, order = KdTree(np.zeros((room, 5), np.int64), lows, highs), np.arange(count)
        used, room = _split_all(points, leaf_size, tree, order), 3 * room
    return KdTree(tree.nodes[:used].copy(), lows[:used].copy(), highs[:used].copy()), order


def in_space_order(clusters: Clusters) -> tuple[KdTree, Clusters]:
    tree, order = build_kdtree(clusters.centres)
    return tree, clusters.reordered(order)


@kernel
def _split_all(points: Floats, leaf_size: int, tree: KdTree, order: Ints) -> int:
    """Returns the number of nodes, or 0 where the tree has no room for them."""
    nodes = tree.nodes
    nodes[0, STOP] = len(points)
    node, used = 0, 1
    while node < used:
        start, stop = nodes[node, START], nodes[node, STOP]
        low, high = tree.lows[node], tree.highs[node]
        widest = _fit_box(points, order[start:stop], low, high)
        if stop - start > leaf_size:
            if used + 2 > len(nodes):
                return 0
            # The middle of the box, unlike the median, tends to fall between clusters.
            middle = start
            if nodes[node, DEPTH] < _SPLIT_BY_SPACE_DEPTH:
                cut = (low[widest] + high[widest]) / 2
                for at in range(start, stop):
                    row = order[at]
                    order[at], order[middle] = order[middle], row
                    middle += points[row, widest] < cut
            if middle == start:
                middle = (start + stop) // 2
            nodes[node, LEFT], nodes[node, COLUMN] = used, widest
            nodes[used, START], nodes[used, STOP] = start, middle
            nodes[used + 1, START], nodes[used + 1, STOP] = middle, stop
            nodes[used, DEPTH] = nodes[used + 1, DEPTH] = nodes[node, DEPTH] + 1
            used += 2
        node += 1
    return used


@routine
def _fit_box(points: Floats, rows: Ints, low: Floats, high: Floats) -> int:
    """Fits the box to the rows and returns its widest column."""
    columns = points.shape[1]
    if columns < 8:  # Too short a row for vector code: keep the extremes in registers.
        for column in range(columns):
            least, greatest = np.inf, -np.inf
            for row in rows:
                value = points[np.uintp(row), column]
                least, greatest = min(least, value), max(greatest, value)
            low[column], high[column] = least, greatest
    else:
        for column in range(columns):
            low[column], high[column] = np.inf, -np.inf
        for row in rows:
            point = points[row]
            for column in range(columns):
                low[column] = min(low[column], point[column])
                high[column] = max(high[column], point[column])
    widest = 0
    for column in range(columns):
        if high[column] - low[column] > high[widest] - low[widest]:
            widest = column
    return widest


@routine
def _no_bound(panel: Floats, low: Floats, high: Floats, norm: Norm) -> Any:
    return splat(0.0)


@specialised({SparseNorm: _no_bound})
@routine
def box_distance(panel: Floats, low: Floats, high: Floats, norm: Norm) -> Any:
    """The distance from each lane of a panel to the nearest spot of a box, or 0 if undefined."""
    sums = splat(0.0)
    if not has_bounds(norm):
        return sums
    for column in range(len(low)):
        values = load(panel, column * LANES)
        gap = maximum(maximum(low[column] - values, values - high[column]), 0.0)
        sums = accumulate(sums, gap, norm)
    return finish(sums, norm)


@inlined
def push_children(tree: KdTree, index: int, point: Floats, stack: Ints, depth: int) -> int:
    """Stacks a node's children, with the one on the point's side on top. Returns the new depth."""
    left, column = tree.nodes[index, LEFT], tree.nodes[index, COLUMN]
    on_right = point[column] > (tree.highs[left, column] + tree.lows[left + 1, column]) / 2
    stack[depth], stack[depth + 1] = left + 1 - on_right, left + on_right
    return depth + 2
