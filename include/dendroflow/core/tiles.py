"""Distances from a panel of 32 rows to a range of rows.

Every distance is summed from float64 differences in column order, so a pair has the same
bits in any tile and in either direction. The matrix-product form would cancel badly.
"""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from dendroflow.core import formulas, screen, sparse_tiles
from dendroflow.core.formulas import Formula
from dendroflow.core.lanes import (
    LANES,
    PART_LANES,
    absolute,
    inlined,
    load,
    load_part,
    multiply_add,
    prefetch,
    routine,
    specialised,
    splat,
    splat_part,
    sqrt,
    store,
    total,
)
from dendroflow.core.rows import EUCLIDEAN, MANHATTAN, SQUARED, Floats
from dendroflow.core.screen import Screened
from dendroflow.core.sparse_tiles import SparseNorm

Norm = int | Formula | SparseNorm | Screened
"""What a kernel computes from two points. It is compiled apart for each of these types."""

TILE_ROWS = 64
"""Rows in a tile that stays in the first-level cache."""


def lane_buffer(*shape: int, dtype: DTypeLike = np.float64) -> Floats:
    """Zeros of shape (*shape, 32), aligned so that no load straddles two cache lines."""
    size = LANES
    for length in shape:
        size *= length
    raw = np.zeros(size + 16, dtype)
    skip = -raw.__array_interface__["data"][0] % 64 // raw.itemsize
    return raw[skip : skip + size].reshape(*shape, LANES)


@routine
def pack(points: Floats, start: int, stop: int, panel: Floats) -> None:
    """Transposes up to 32 rows into a (columns, 32) panel. Spare lanes repeat the last row."""
    for lane in range(LANES):
        row = np.uintp(min(start + lane, stop - 1))
        for column in range(points.shape[1]):
            panel[column, lane] = points[row, column]


def ranking_norm(norm: Norm) -> Norm:
    """The cheapest norm that puts pairs in the same order."""
    if isinstance(norm, SparseNorm):
        return norm._replace(kind=SQUARED) if norm.kind == EUCLIDEAN else norm
    return SQUARED if norm in (EUCLIDEAN, Formula(formulas.ARC)) else norm


def from_ranking(values: Floats, norm: Norm) -> Floats:
    """Distances under a norm, from those under a `ranking_norm` that differs from it."""
    roots = np.sqrt(np.maximum(values, 0.0))
    return formulas.arcs(roots) if isinstance(norm, Formula) else roots


def for_one_thread(norm: Norm) -> Norm:
    """A sparse norm holds scratch space, so each task needs its own."""
    if not isinstance(norm, SparseNorm):
        return norm
    return norm._replace(scratch=sparse_scratch(len(norm.scratch.lines), len(norm.scratch.line_of)))


def sparse_scratch(lines: int, width: int) -> sparse_tiles.Scratch:
    panel = lane_buffer(lines), np.zeros(width, np.uint32), lane_buffer(2)
    return sparse_tiles.Scratch(*panel, np.zeros(width), np.zeros(2))


def work_columns(norm: Norm, points: Floats) -> int:
    """How many columns of squared differences cost as much as one of these distances."""
    if isinstance(norm, SparseNorm):
        return 6 * norm.mean_length
    return int(points.shape[1]) * (3 if isinstance(norm, Formula) else 1)


@specialised({Formula: formulas.has_bounds, SparseNorm: sparse_tiles.has_bounds})
@inlined
def has_bounds(norm: Norm) -> bool:
    """Whether the distance to a box or between centres bounds the distances between points."""
    return True


@inlined
def _no_bound(gap: float, norm: Norm) -> float:
    return 0.0


@specialised({Formula: _no_bound, SparseNorm: _no_bound})
@inlined
def one_column_bound(gap: float, norm: Norm) -> float:
    """A lower bound of the distance between points that lie so far apart in one column."""
    return gap * gap if norm == SQUARED else gap


@specialised({Formula: formulas.accumulate})
@routine
def accumulate(sums: Any, difference: Any, norm: int) -> Any:
    """Adds one column's term to distances in the making."""
    if norm == MANHATTAN:
        return sums + absolute(difference)
    return multiply_add(difference, difference, sums)


@specialised({Formula: formulas.finish})
@routine
def finish(sums: Any, norm: int) -> Any:
    return sqrt(sums) if norm == EUCLIDEAN else sums


@specialised(
    {Formula: formulas.fill_tile, SparseNorm: sparse_tiles.fill_tile, Screened: screen.fill_tile}
)
@routine
def fill_tile(
    panel: Floats, points: Floats, start: int, stop: int, norm: int, tile: Floats
) -> None:
    """Sets tile[row - start, lane] to the distance from the panel's lane to points[row]."""
    columns = points.shape[1]
    while stop - start >= 4:  # Four rows hide a multiply-add's latency, and share each load.
        rows = points[start:]
        for part in range(0, LANES, PART_LANES):
            a = b = c = d = splat_part(0.0)
            for column in range(columns):
                prefetch(rows, 8 * columns + part // 8 * columns + PART_LANES // 8 * column)
                values = load_part(panel, column * LANES + part)
                a = accumulate(a, values - rows[0, column], norm)
                b = accumulate(b, values - rows[1, column], norm)
                c = accumulate(c, values - rows[2, column], norm)
                d = accumulate(d, values - rows[3, column], norm)
            store(tile, part, finish(a, norm))
            store(tile, LANES + part, finish(b, norm))
            store(tile, 2 * LANES + part, finish(c, norm))
            store(tile, 3 * LANES + part, finish(d, norm))
        tile = tile[4:]
        start += 4
    for row in range(stop - start):
        point = points[start + row]
        a = splat(0.0)
        for column in range(columns):
            a = accumulate(a, load(panel, column * LANES) - point[column], norm)
        store(tile, row * LANES, finish(a, norm))


@specialised({Formula: formulas.distances, SparseNorm: sparse_tiles.row_distance})
@inlined
def row_distance(a: Floats, b: Floats, norm: int) -> float:
    """One distance, with the lanes along the columns. Its last bit may differ from a tile's."""
    whole, rest = len(a) - len(a) % LANES, 0.0
    if whole:
        sums = splat(0.0)
        for column in range(0, whole, LANES):
            sums = accumulate(sums, load(a, column) - load(b, column), norm)
        rest = total(sums)
    for column in range(np.uintp(whole), np.uintp(len(a))):
        difference = a[column] - b[column]
        rest += abs(difference) if norm == MANHATTAN else difference * difference
    return np.sqrt(rest) if norm == EUCLIDEAN else rest
