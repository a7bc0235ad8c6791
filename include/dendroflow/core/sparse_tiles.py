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
    prefetch,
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


class Scratch(NamedTuple):
    """The last panel, and the last single row, laid out so that a column is quick to look up."""

    lines: Floats
    """A line for each column that the panel uses. Line 0, and all not in use, are zeros."""
    line_of: NDArray[np.uint32]
    panel: Floats
    """Its rows' START and STOP."""
    row_values: Floats
    row: Floats


class SparseNorm(NamedTuple):
    kind: int
    columns: NDArray[np.uint32]
    """Each entry's, ascending within a row."""
    values: Floats
    mean_length: int
    scratch: Scratch


@inlined
def has_bounds(norm: SparseNorm) -> bool:
    return False


@routine
def fill_tile(
    panel: Floats, points: Floats, start: int, stop: int, norm: SparseNorm, tile: Floats
) -> None:
    _lay_out_panel(panel, norm)
    for row in range(stop - start):
        point = points[start + row]
        _fetch(points[min(start + row + 2, stop - 1)], norm)  # Later rows may be unwritten.
        sizes = load(panel, SIZE * LANES) + point[SIZE]
        sums = sizes - _shared(point, norm, norm.scratch.lines, splat(0.0))
        store(tile, row * LANES, sums)
        doubtful = 2**LANES - 1 if norm.kind == GREATEST else below(sums, sizes * _CANCELLED)
        while doubtful:
            lane = first_lane(doubtful)
            doubtful &= doubtful - 1
            tile[row, lane] = _of_differences(panel[:, lane], point, norm)
        means = load(panel, MEAN * LANES) - point[MEAN]
        store(tile, row * LANES, _finish(load(tile, row * LANES), sizes, means, norm.kind))


@routine
def row_distance(a: Floats, b: Floats, norm: SparseNorm) -> Any:
    """Quickest where `b` is that of the call before."""
    values, last = norm.scratch.row_values, norm.scratch.row
    if last[START] != b[START] or last[STOP] != b[STOP]:
        for entry in entries(last):
            values[norm.columns[entry]] = 0.0
        for entry in entries(b):
            values[norm.columns[entry]] = norm.values[entry]
        last[START], last[STOP] = b[START], b[STOP]
    sizes = a[SIZE] + b[SIZE]
    sums = sizes - _shared(a, norm, values, 0.0)
    if norm.kind == GREATEST or sums < sizes * _CANCELLED:
        sums = _of_differences(a, b, norm)
    return _finish(sums, sizes, a[MEAN] - b[MEAN], norm.kind)


@inlined
def entries(point: Floats) -> range:
    return range(np.uintp(point[START]), np.uintp(point[STOP]))


@inlined
def _fetch(point: Floats, norm: SparseNorm) -> None:
    """Rows come in no order of memory."""
    for entry in range(np.int64(point[START]), np.int64(point[STOP]), 8):
        prefetch(norm.columns, entry)
        prefetch(norm.values, entry)


@inlined
def _lay_out_panel(panel: Floats, norm: SparseNorm) -> None:
    lines, line_of, last, _, _ = norm.scratch
    changes = absolute(load(panel, START * LANES) - load(last, START * LANES))
    if not below(0.0, changes + absolute(load(panel, STOP * LANES) - load(last, STOP * LANES))):
        return
    used = np.uint32(0)
    for lane in range(LANES):
        for entry in entries(last[:, lane]):
            used = max(used, line_of[norm.columns[entry]])
            line_of[norm.columns[entry]] = 0
        last[START, lane], last[STOP, lane] = panel[START, lane], panel[STOP, lane]
    for line in range(used + 1):
        store(lines, line * LANES, splat(0.0))
    fresh = np.uintp(1)
    for lane in range(LANES):
        for entry in entries(panel[:, lane]):
            column = norm.columns[entry]
            is_new = np.uintp(line_of[column] == 0)  # Too hard to predict for a branch.
            line_of[column] = own = line_of[column] + is_new * fresh
            lines[own, lane] = norm.values[entry]
            fresh += is_new


@inlined
def _shared(point: Floats, norm: SparseNorm, laid_out: Floats, sums: Any) -> Any:
    """What the columns that the point shares with a row take off the sum of their sizes."""
    if norm.kind == MANHATTAN:
        for entry in entries(point):
            values, value = _look_up(laid_out, norm, entry), norm.values[entry]
            sums += minimum(maximum(values * np.sign(value), 0.0), abs(value))
    elif norm.kind == DIFFERING:
        for entry in entries(point):
            values, value = _look_up(laid_out, norm, entry), norm.values[entry]
            unless_equal = where_below(0.0, absolute(values), 0.5, 0.0)
            sums += where_below(0.0, absolute(values - value), unless_equal, 1.0)
    elif norm.kind != GREATEST:
        for entry in entries(point):
            sums = multiply_add(_look_up(laid_out, norm, entry), norm.values[entry], sums)
    return 2.0 * sums


@inlined
def _look_up(laid_out: Floats, norm: SparseNorm, entry: int) -> Any:
    if laid_out.ndim == 1:
        return laid_out[norm.columns[entry]]
    return load(laid_out, norm.scratch.line_of[norm.columns[entry]] * LANES)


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
