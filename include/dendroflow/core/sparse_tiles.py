"""Distances between sparse rows, in the tiles that dense rows fill.

A point only says where its row is stored. A distance is what the two rows would have if they
shared no column, less what the shared columns take off. Where that cancels, it is summed again
from differences. Either way a pair has the same bits in any tile and in either direction.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dendroflow.core.lanes import (
    LANES,
    absolute,
    below,
    first_lane,
    inlined,
    load,
    maximum,
    minimum,
    multiply_add,
    routine,
    splat,
    sqrt,
    store,
    where_below,
)
from dendroflow.core.rows import EUCLIDEAN, MANHATTAN, Floats

GREATEST, DIFFERING, SHARE_DIFFERING = range(MANHATTAN + 1, MANHATTAN + 4)
"""The kinds of Chebyshev, Hamming and Jaccard, beside the three of dense rows."""

START, STOP, SIZE, MEAN = range(4)
"""A point's columns: its entries, the sum of their terms, and a mean that it is taken less.

The mean is multiplied by the root of the number of columns, and serves squared distances only.
"""

_CANCELLED = 2.0**-10
"""A distance below this share of the rows' sizes has lost ten bits or more."""


class SparseNorm(NamedTuple):
    kind: int
    columns: NDArray[np.uint32]
    """Each entry's, ascending within a row, and numbered among the columns in use."""
    values: Floats
    mean_length: int
    lines: Floats
    """Scratch: the last panel's values, a line for each column that it uses. Line 0 is zeros."""
    line_of: NDArray[np.uint32]
    """Scratch: each column's line."""
    spread: Floats
    """Scratch: the starts and stops of that panel's rows."""


def sparse_norm(
    kind: int, columns: NDArray[np.uint32], values: Floats, points: Floats
) -> SparseNorm:
    width = int(columns.max(initial=0)) + 1
    lengths = (points[:, STOP] - points[:, START]).astype(np.int64)
    longest, mean = int(lengths.max()), len(columns) // len(np.unique(points[:, STOP]))
    lines, line_of = np.zeros((min(LANES * longest, width) + 1, LANES)), np.zeros(width, np.uint32)
    return SparseNorm(kind, columns, values, mean, lines, line_of, np.zeros((2, LANES)))


@inlined
def has_bounds(norm: SparseNorm) -> bool:
    return False


@routine
def fill_tile(
    panel: Floats, points: Floats, start: int, stop: int, norm: SparseNorm, tile: Floats
) -> None:
    _spread(panel, norm)
    for row in range(stop - start):
        point = points[start + row]
        sizes = load(panel, SIZE * LANES) + point[SIZE]
        sums = sizes - _shared(point, norm)
        store(tile, row * LANES, sums)
        doubtful = 2**LANES - 1 if norm.kind == GREATEST else below(sums, sizes * _CANCELLED)
        while doubtful:
            lane = first_lane(doubtful)
            doubtful &= doubtful - 1
            tile[row, lane] = _of_differences(panel[:, lane], point, norm)
        means = load(panel, MEAN * LANES) - point[MEAN]
        store(tile, row * LANES, _finish(load(tile, row * LANES), sizes, means, norm.kind))


@inlined
def row_distance(a: Floats, b: Floats, norm: SparseNorm) -> Any:
    return _finish(_of_differences(a, b, norm), a[SIZE] + b[SIZE], a[MEAN] - b[MEAN], norm.kind)


@inlined
def _entries(point: Floats) -> range:
    return range(np.uintp(point[START]), np.uintp(point[STOP]))


@inlined
def _spread(panel: Floats, norm: SparseNorm) -> None:
    """Lays the panel's rows out in lines, unless they are there already."""
    changes = absolute(load(panel, 0) - load(norm.spread, 0))
    if not below(0.0, changes + absolute(load(panel, LANES) - load(norm.spread, LANES))):
        return
    for lane in range(LANES):
        for entry in _entries(norm.spread[:, lane]):
            norm.line_of[norm.columns[entry]] = 0
        norm.spread[START, lane], norm.spread[STOP, lane] = panel[START, lane], panel[STOP, lane]
    used = 0
    for lane in range(LANES):
        for entry in _entries(panel[:, lane]):
            column = norm.columns[entry]
            if not norm.line_of[column]:
                used = norm.line_of[column] = used + 1
                store(norm.lines, used * LANES, splat(0.0))
            norm.lines[norm.line_of[column], lane] = norm.values[entry]


@inlined
def _shared(point: Floats, norm: SparseNorm) -> Any:
    """What the columns that a lane shares with the point take off the sum of their sizes."""
    sums = splat(0.0)
    if norm.kind == MANHATTAN:
        for entry in _entries(point):
            values, value = _line(norm, entry), norm.values[entry]
            sums += minimum(maximum(values * np.sign(value), 0.0), abs(value))
    elif norm.kind == DIFFERING:
        for entry in _entries(point):
            values, value = _line(norm, entry), norm.values[entry]
            unless_equal = where_below(0.0, absolute(values), 0.5, 0.0)
            sums += where_below(0.0, absolute(values - value), unless_equal, 1.0)
    elif norm.kind != GREATEST:
        for entry in _entries(point):
            sums = multiply_add(_line(norm, entry), norm.values[entry], sums)
    return 2.0 * sums


@inlined
def _line(norm: SparseNorm, entry: int) -> Any:
    return load(norm.lines, norm.line_of[norm.columns[entry]] * LANES)


@routine
def _of_differences(a: Floats, b: Floats, norm: SparseNorm) -> float:
    i, j, result = np.int64(a[START]), np.int64(b[START]), 0.0
    while i < a[STOP] or j < b[STOP]:
        left = np.int64(norm.columns[i]) if i < a[STOP] else 2**32
        right = np.int64(norm.columns[j]) if j < b[STOP] else 2**32
        difference = abs(
            (norm.values[i] if left <= right else 0.0) - (norm.values[j] if right <= left else 0.0)
        )
        i, j = i + (left <= right), j + (right <= left)
        if norm.kind == GREATEST:
            result = max(result, difference)
        elif norm.kind == DIFFERING:
            result += difference > 0
        else:
            result += difference if norm.kind == MANHATTAN else difference * difference
    return result


@inlined
def _finish(sums: Any, sizes: Any, means: Any, kind: int) -> Any:
    if kind == SHARE_DIFFERING:
        return 2.0 * sums / maximum(sizes + sums, 1.0)
    sums = maximum(sums - means * means, 0.0)
    return sqrt(sums) if kind == EUCLIDEAN else sums
