"""The norms of dense points that are not plain sums of differences or of their squares.

Each formula is written once, for a panel of 32 points or for a single point, against a point.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from dendroflow.core.lanes import (
    LANES,
    absolute,
    add_set_bits,
    bits_or,
    bits_xor,
    inlined,
    load,
    maximum,
    minimum,
    multiply_add,
    routine,
    sqrt,
    store,
    where_below,
)
from dendroflow.core.rows import Floats

CHEBYSHEV, ARC, GOWER, HAMMING, JACCARD = range(5)

_WHOLE = 2.0**52  # See `add_set_bits`.
# The series of asin(x) / x in x², highest power first. Up to x = 1/2 it is exact to the last bit.
_ARCSINE = tuple(math.comb(2 * n, n) / 4**n / (2 * n + 1) for n in reversed(range(24)))


class Formula(NamedTuple):
    """
    CHEBYSHEV: the greatest difference.
    ARC: the angle between two points of the unit sphere.
    GOWER: the mean of min(|difference|, 1) over those of the first `size` columns that both
        points have. If any may be missing, the rest say which are there, in JACCARD's form.
    HAMMING: how many codes differ. A run of `size` words holds a bit of each code in each word.
    JACCARD: the share of the set bits that differ. The last column counts a point's set bits.
    """

    kind: int
    size: int = 0


def arcs(chords: Floats) -> Floats:
    return np.asarray(2 * np.arcsin(np.minimum(chords / 2, 1.0)))


@inlined
def has_bounds(norm: Formula) -> bool:
    return norm.kind <= ARC


@inlined
def accumulate(sums: Any, difference: Any, norm: Formula) -> Any:
    """For the formulas that have bounds, as `finish` is."""
    if norm.kind == CHEBYSHEV:
        return maximum(sums, absolute(difference))
    return multiply_add(difference, difference, sums)


@inlined
def finish(sums: Any, norm: Formula) -> Any:
    return sums if norm.kind == CHEBYSHEV else _arc(sums)


@routine
def fill_tile(
    panel: Floats, points: Floats, start: int, stop: int, norm: Formula, tile: Floats
) -> None:
    for row in range(stop - start):
        store(tile, row * LANES, distances(panel, points[start + row], norm))


@inlined
def distances(panel: Floats, point: Floats, norm: Formula) -> Any:
    """From each lane of a panel, or from a single point in its place."""
    zero = absolute(_column(panel, 0) * 0.0)
    if norm.kind == GOWER:
        return _gower(panel, point, norm.size, zero)
    if norm.kind == HAMMING:
        return _differing_codes(panel, point, norm.size, zero)
    if norm.kind == JACCARD:
        differing, sizes = _compare_sets(panel, point, zero)
        return 2.0 * differing / maximum(sizes + differing, 1.0)
    sums = zero
    for column in range(len(point)):
        sums = accumulate(sums, _column(panel, column) - point[column], norm)
    return finish(sums, norm)


@inlined
def _column(panel: Floats, column: int) -> Any:
    if panel.ndim == 1:
        return panel[np.uintp(column)]
    return load(panel, column * LANES)


@inlined
def _gower(panel: Floats, point: Floats, size: int, zero: Any) -> Any:
    sums = zero
    for column in range(size):
        sums += minimum(absolute(_column(panel, column) - point[column]), 1.0)
    if size == len(point):
        return sums * (1 / size)
    # A missing value lies far from all others, so it has added 1 where only one point has it.
    unmatched, sizes = _compare_sets(panel[size:], point[size:], zero)
    shared = (sizes - unmatched) * 0.5
    return where_below(0.0, shared, (sums - unmatched) / shared, 1.0)


@inlined
def _compare_sets(panel: Floats, point: Floats, zero: Any) -> tuple[Any, Any]:
    """How many bits differ, and how many are set in the two together."""
    last = len(point) - 1
    return _differing_codes(panel, point[:last], 1, zero), _column(panel, last) + point[last]


@inlined
def _differing_codes(panel: Floats, words: Floats, planes: int, zero: Any) -> Any:
    counts = zero + _WHOLE
    if planes == 1:
        for word in range(len(words)):
            counts = add_set_bits(counts, bits_xor(_column(panel, word), words[word]))
    else:
        for first in range(0, len(words), planes):
            differing = zero
            for word in range(np.uintp(first), np.uintp(first + planes)):
                differing = bits_or(differing, bits_xor(_column(panel, word), words[word]))
            counts = add_set_bits(counts, differing)
    return counts - _WHOLE


@inlined
def _arc(squared_chord: Any) -> Any:
    """2 asin(chord / 2). Past a chord of 1, asin(x) = π/2 - 2 asin(√((1 - x) / 2))."""
    half = minimum(sqrt(squared_chord) * 0.5, 1.0)
    square = where_below(half, 0.5, half * half, 0.5 - 0.5 * half)
    series = square * 0.0
    for coefficient in _ARCSINE:
        series = multiply_add(series, square, coefficient)
    return where_below(half, 0.5, 2.0 * half * series, np.pi - 4.0 * sqrt(square) * series)
