"""Swaps a tree's branches so that the distances between successive leaves have the least sum.

This is the dynamic programme of Bar-Joseph, Gifford and Jaakkola. In the tree's present order each
node is a range of leaves, and each pair of leaves first meets in one node. So one square matrix
holds the distances below its diagonal, and above it the shortest path through that node's leaves
from one of the pair to the other.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dendroflow.core.distance_blocks import distance_blocks
from dendroflow.core.lanes import LANES, kernel, load, minimum, store
from dendroflow.core.metrics import Embedding
from dendroflow.core.rows import Floats, Ints
from dendroflow.core.runner import Threads
from dendroflow.core.tiles import lane_buffer

MAX_ORDERED_ROWS = 25_000  # 5 GB.
_PANEL_COLUMNS = 96  # Stay in the first-level cache.
_PART_ROWS = 256


class _Node(NamedTuple):
    """Its children hold the leaves start:middle and middle:stop. A leaf has no second."""

    start: int
    middle: int
    stop: int

    def ends(self) -> list[tuple[slice, slice]]:
        """Where a path through its leaves may start, each with where it then ends."""
        first, second = slice(self.start, self.middle), slice(self.middle, self.stop)
        return [(first, second), (second, first)] if self.middle < self.stop else [(first, first)]

    def opposite(self, leaf: int) -> slice:
        return self.ends()[leaf >= self.middle][1]


def check_orderable(rows: int, stop_at: int) -> None:
    if stop_at != 1:
        raise ValueError("optimal_ordering needs the whole tree: leave out stop_at")
    if rows > MAX_ORDERED_ROWS:
        raise ValueError(
            f"optimal_ordering needs a matrix of all distances, so it takes at most "
            f"{MAX_ORDERED_ROWS:,} rows, not {rows:,}"
        )


def with_ordered_leaves(tree: Floats, source: Embedding | Floats, threads: Threads) -> Floats:
    """`source` is the tree's rows, or their condensed distances."""
    if len(tree) < 2:
        return tree
    children, count = tree[:, :2].astype(np.int64).tolist(), len(tree) + 1
    nodes = _ranges(children, tree[:, 3])
    matrix = np.zeros((count, count))
    order = np.argsort([leaf.start for leaf in nodes[:count]])
    for place, distances in enumerate(_distances_in_order(source, order)):
        matrix[place, :place] = distances[:place]
    for left, right in children:
        _join_paths(matrix, nodes[left], nodes[right], threads)

    _, middle, _ = nodes[-1]
    first, last = divmod(int(matrix[:middle, middle:].argmin()), count - middle)
    ordered, pending = tree.copy(), [(len(nodes) - 1, first, middle + last)]
    while pending:
        node, first, last = pending.pop()
        if node >= count:
            a, b = children[node - count][:: 1 if first < last else -1]
            ordered[node - count, :2] = a, b
            a_last, b_first = _inner_ends(matrix, nodes[a], first, nodes[b], last)
            pending += (a, first, a_last), (b, b_first, last)
    return ordered


def _ranges(children: list[list[int]], sizes: Floats) -> list[_Node]:
    count = len(children) + 1
    lengths, starts = [1] * count + sizes.astype(np.int64).tolist(), [0] * (2 * count - 1)
    for node, (left, right) in reversed(list(enumerate(children, count))):
        starts[left], starts[right] = starts[node], starts[node] + lengths[left]
    firsts = [1] * count + [lengths[left] for left, _ in children]
    spans = zip(starts, firsts, lengths, strict=True)
    return [_Node(start, start + first, start + length) for start, first, length in spans]


def _distances_in_order(source: Embedding | Floats, order: Ints) -> Iterator[Floats]:
    if isinstance(source, Embedding):
        points = source.points.take(order, axis=0)
        for block in distance_blocks(points, points, source.norm):
            yield from block
        return
    for place, row in enumerate(order):
        low, high = np.minimum(order[:place], row), np.maximum(order[:place], row)
        yield source[low * (2 * len(order) - low - 3) // 2 + high - 1]


def _paths(matrix: Floats, firsts: slice, lasts: slice) -> Floats:
    return matrix[firsts, lasts] if firsts.start <= lasts.start else matrix[lasts, firsts].T


def _gaps(matrix: Floats, these: slice, those: slice) -> Floats:
    return matrix[these, those] if these.start > those.start else matrix[those, these].T


def _join_paths(matrix: Floats, left: _Node, right: _Node, threads: Threads) -> None:
    for firsts, left_lasts in left.ends():
        through_left = _paths(matrix, firsts, left_lasts)
        for lasts, right_firsts in right.ends():
            to_right = _min_plus(through_left, _gaps(matrix, left_lasts, right_firsts), threads)
            matrix[firsts, lasts] = _min_plus(
                to_right, _paths(matrix, right_firsts, lasts), threads
            )


def _inner_ends(matrix: Floats, a: _Node, first: int, b: _Node, last: int) -> tuple[int, int]:
    """Where the shortest path from `first` to `last` leaves one node and enters the other."""
    exits, entries = a.opposite(first), b.opposite(last)
    lengths = _paths(matrix, exits, slice(first, first + 1)) + _gaps(matrix, exits, entries)
    lengths += _paths(matrix, slice(last, last + 1), entries)
    row, column = divmod(int(lengths.argmin()), lengths.shape[1])
    return exits.start + row, entries.start + column


def _min_plus(a: Floats, b: Floats, threads: Threads) -> Floats:
    """The matrix product with min for the sum and + for the product."""
    if len(b) == 1:
        return a + b
    if len(a) > b.shape[1]:  # The lanes go along the longer side.
        return _min_plus(b.T, a.T, threads).T
    parts = [slice(start, start + _PART_ROWS) for start in range(0, b.shape[1], _PART_ROWS)]
    return np.hstack(list(threads.map(_min_plus_part, (np.ascontiguousarray(a), b), parts)))


def _min_plus_part(factors: tuple[Floats, Floats], part: slice) -> Floats:
    a, b = factors[0], np.ascontiguousarray(factors[1][:, part])
    least = np.full((len(a), b.shape[1] + -b.shape[1] % LANES), np.inf)
    _take_least(a, b, lane_buffer(_PANEL_COLUMNS), least)
    return least[:, : b.shape[1]]


@kernel
def _take_least(a: Floats, b: Floats, panel: Floats, least: Floats) -> None:
    for start in range(0, len(b), len(panel)):
        steps = min(len(panel), len(b) - start)
        for first in range(0, b.shape[1], LANES):
            for step in range(steps):
                for lane, value in enumerate(b[start + step, first : first + LANES]):
                    panel[step, lane] = value
            for row in range(len(a)):
                best, lengths = load(least[row], first), a[row, start:]
                for step in range(steps):
                    best = minimum(best, load(panel, step * LANES) + lengths[step])
                store(least[row], first, best)
