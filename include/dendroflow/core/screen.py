"""Lower bounds of Euclidean distances from a float32 matrix product, at a quarter of their cost.

With y a point less any fixed centre, |a - b|² = |ya|² + |yb|² - 2 ya·yb. Let u = 2⁻²⁴, and d be
the number of columns. Rounding y to float32 and summing d products, fused or not, moves ya·yb by
at most (d + 2) u |ya| |yb| to first order, which is no more than (d + 2) u (|ya|² + |yb|²) / 2.
Rounding the squared lengths, two additions and a root cost another 8 u (|ya|² + |yb|²) at most.
So with each squared length cut by a share of 1.01 (d + 16) u, the result never exceeds the true
distance, nor the one that float64 differences give. The 1.01 covers the higher orders up to
MAX_COLUMNS. A bound only rules pairs out: every decision and height comes from float64.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dendroflow.core.lanes import (
    LANES,
    PART_SINGLES,
    inlined,
    kernel,
    load_part,
    maximum,
    multiply_add,
    prefetch,
    routine,
    splat_singles,
    sqrt,
    store,
)
from dendroflow.core.rows import EUCLIDEAN, SQUARED, Floats

Singles = NDArray[Any]  # float32, in the fields and arguments that otherwise hold float64.

MAX_COLUMNS = 100_000
SPEED = 4
"""A product takes half the operations of a squared difference, on twice the lanes."""
_NEGLIGIBLE = 2.0**-60
"""Smaller values count as 0, so that no product is subnormal, which would be slow and inexact."""
_TOO_LONG = 2.0**100  # Past this squared length sums could overflow, so the bound is 0.
_CENTRE_ROWS = 63
_FEWEST_SEARCHED_COLUMNS, _FEWEST_SEARCHED_ROWS = 64, 1000


class Screened(NamedTuple):
    """The norm under which `screen_rows` give lower bounds of SQUARED or EUCLIDEAN distances."""

    kind: Any


SQUARES = Screened(SQUARED)
NOT_SCREENED = np.empty((0, 0), np.float32)


def screen_centre(points: Floats) -> Floats:
    """Bounds are tightest near the centre, and far outliers do not move a median."""
    return np.asarray(np.median(points[:: len(points) // _CENTRE_ROWS + 1], axis=0))


def screen_rows(points: Floats, centre: Floats) -> Singles:
    """The points less the centre, and then their cut squared length."""
    rows = np.empty((len(points), points.shape[1] + 1), np.float32)
    _round_rows(points, centre, rows)
    return rows


def greatest_slack(rows: Singles) -> float:
    """By how much a squared distance between these `screen_rows` can exceed its bound."""
    longest, columns = float(np.abs(rows[:, -1]).max()), rows.shape[1] - 1
    # Twice the cut, of two lengths that were themselves cut.
    return 4.1 * (columns + 16) * 2.0**-24 * longest + 64 * columns * _NEGLIGIBLE


def suits_search(points: Floats, norm: Any) -> bool:
    """Whether a search among these points for the nearest gains from bounds."""
    count, columns = points.shape
    is_wide = _FEWEST_SEARCHED_COLUMNS <= columns <= MAX_COLUMNS
    return bool(norm == SQUARED and is_wide and count >= _FEWEST_SEARCHED_ROWS)


@kernel
def _round_rows(points: Floats, centre: Floats, rows: Singles) -> None:
    columns = len(centre)
    kept, lost = 1 - 1.01 * (columns + 16) * 2.0**-24, 8 * columns * _NEGLIGIBLE
    for at in range(len(points)):
        point, row, squares = points[at], rows[at], 0.0
        for column in range(columns):
            value = point[column] - centre[column]
            row[column] = value if abs(value) > _NEGLIGIBLE else 0.0
            squares += value * value
        row[columns] = squares * kept - lost
        if squares > _TOO_LONG:
            row[:columns], row[columns] = 0.0, -np.inf


@routine
def fill_tile(
    panel: Singles, points: Singles, start: int, stop: int, norm: Screened, tile: Floats
) -> None:
    """Goes by fours, and so may write up to three spare rows of the tile."""
    columns = points.shape[1] - 1
    for top in range(start, stop, 4):
        w, x = points[top], points[min(top + 1, stop - 1)]
        y, z = points[min(top + 2, stop - 1)], points[min(top + 3, stop - 1)]
        for part in range(0, LANES, PART_SINGLES):
            a = b = c = d = splat_singles(0.0)
            for column in range(columns):
                prefetch(w, (8 + part // 8) * (columns + 1) + PART_SINGLES // 8 * column)
                values = load_part(panel, column * LANES + part)
                a, b = multiply_add(values, w[column], a), multiply_add(values, x[column], b)
                c, d = multiply_add(values, y[column], c), multiply_add(values, z[column], d)
            lengths, at = load_part(panel, columns * LANES + part), (top - start) * LANES + part
            store(tile, at, _bound(a, lengths + w[columns], norm))
            store(tile, at + LANES, _bound(b, lengths + x[columns], norm))
            store(tile, at + 2 * LANES, _bound(c, lengths + y[columns], norm))
            store(tile, at + 3 * LANES, _bound(d, lengths + z[columns], norm))


@inlined
def exact_square(a: Floats, b: Floats) -> float:
    """The squared distance of a pair that its bound left in doubt, with the bits of a tile."""
    squares = 0.0
    for column in range(len(a)):
        squares = multiply_add(a[column] - b[column], a[column] - b[column], squares)
    return squares


@inlined
def _bound(products: Any, lengths: Any, norm: Screened) -> Any:
    squares = maximum(multiply_add(products, -2.0, lengths), 0.0)
    return sqrt(squares) if norm.kind == EUCLIDEAN else squares
