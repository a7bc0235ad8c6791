"""Finishes a tree on a matrix, by merging the closest pair again and again."""

from typing import NamedTuple

import numpy as np

from dendroflow.core.lanes import (
    LANES,
    below,
    first_lane,
    inlined,
    kernel,
    load,
    routine,
    smallest,
    store,
    where_below,
)
from dendroflow.core.rows import Floats, Ints
from dendroflow.core.trees.matrix import line
from dendroflow.core.trees.merges import Merges, record
from dendroflow.core.trees.methods import lance_williams


class Dense(NamedTuple):
    """The state of the merge step, beside the matrix."""

    standing: Ints
    """The clusters left, ascending, at the front."""
    left: Ints
    gone: Floats
    """0 for a standing cluster and infinity for any other, to add to distances."""
    floors: Floats
    """A lower bound of each cluster's distances to earlier ones."""
    nearest: Ints
    """The earlier cluster that was at that distance."""
    weights: Floats
    to_a: Floats
    to_b: Floats


def padded(values: Floats) -> Floats:
    """Fills up the last group of lanes with infinity."""
    return np.concatenate([values, np.full(-len(values) % LANES, np.inf)])


def new_dense(weights: Floats) -> Dense:
    count, gone = len(weights), padded(np.zeros(len(weights)))
    floors = padded(np.full(count, -np.inf))  # Below any distance: each cluster gets a first scan.
    floors[0] = np.inf
    nearest, (to_a, to_b) = np.zeros(count, np.int64), np.zeros((2, len(gone)))
    return Dense(
        np.arange(count), np.array([count]), gone, floors, nearest, padded(weights), to_a, to_b
    )


@routine
def least(values: Floats) -> tuple[int, float]:
    """The first place and the value of the minimum of padded values."""
    best, chunk = np.inf, 0
    for at in range(0, len(values), LANES):
        if below(load(values, at), best):
            best, chunk = smallest(load(values, at)), at
    return chunk + first_lane(~below(best, load(values, chunk))), best


@kernel
def merge_closest(
    method: int, matrix: Floats, dense: Dense, rows: Ints, merges: Merges, quota: int
) -> bool:
    """Makes up to `quota` merges. Returns whether one cluster is left."""
    while quota and dense.left[0] > 1:
        quota -= merge_or_rescan(method, matrix, dense, rows, merges)
    return dense.left[0] == 1


@inlined
def closest_pair(matrix: Floats, dense: Dense) -> tuple[int, int, float, bool]:
    """The pair with the lowest floor, that floor, and whether it is still their distance."""
    b, height = least(dense.floors)
    a, count = dense.nearest[b], len(dense.nearest)
    is_current = not dense.gone[a] and matrix[line(count, a // LANES, b), a % LANES] == height
    return a, b, height, is_current


@inlined
def merge_or_rescan(method: int, matrix: Floats, dense: Dense, rows: Ints, merges: Merges) -> bool:
    """Merges `closest_pair` if it is current, and says so. Either way, renews its floor."""
    standing, left, gone, floors, nearest, weights, to_a, to_b = dense
    count = len(rows)
    a, b, height, is_current = closest_pair(matrix, dense)
    if is_current:
        record(merges, rows[a], rows[b], height)
        later = standing[_rank(standing[: left[0]], a) : left[0]]
        for at in range(len(later) - 1):
            later[at] = later[at + 1]
        left[0], gone[a], floors[a], later = left[0] - 1, np.inf, np.inf, later[:-1]
        _read_distances(matrix, count, a, later, to_a)
        later = later[_rank(later, b) + 1 :]
        _read_distances(matrix, count, b, later, to_b)
        for at in range(0, count, LANES):
            three = weights[a], weights[b], load(weights, at)
            merged = lance_williams(method, load(to_a, at), load(to_b, at), height, three)
            store(to_b, at, where_below(load(gone, at), 1.0, merged, 0.0))
            if at <= b:
                store(matrix, line(count, at // LANES, b) * LANES, load(to_b, at))
        lane = matrix[line(count, b // LANES, 0) :, b % LANES]
        for at in range(len(later)):
            other = np.uintp(later[at])
            lane[other] = distance = to_b[other]
            if distance < floors[other]:
                floors[other], nearest[other] = distance, b
        weights[b] += weights[a]
    else:
        _read_distances(matrix, count, b, standing[:0], to_b)
    end = (b // LANES + 1) * LANES
    for at in range(0, end, LANES):
        store(to_b, at, load(to_b, at) + load(gone, at))
    for at in range(b, end):
        to_b[at] = np.inf
    nearest[b], floors[b] = least(to_b[:end])
    return is_current


@routine
def _rank(standing: Ints, cluster: int) -> int:
    low, high = 0, len(standing)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if standing[middle] < cluster else (low, middle)
    return low


@routine
def _read_distances(matrix: Floats, count: int, cluster: int, later: Ints, out: Floats) -> None:
    """Copies a cluster's distances to all earlier clusters and to the given later ones."""
    for panel in range(cluster // LANES + 1):
        store(out, panel * LANES, load(matrix, line(count, panel, cluster) * LANES))
    lane = matrix[line(count, cluster // LANES, 0) :, cluster % LANES]
    for other in later:
        out[np.uintp(other)] = lane[np.uintp(other)]
