"""Checks the caller's rows and weights, and puts them in the form that the kernels take."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

SQUARED, EUCLIDEAN, MANHATTAN = range(3)
"""What a kernel can compute from two rows."""

WEIGHT_LIMIT = 1e100  # Keeps sums and products of weights finite.

_CHUNK_ROWS = 1024  # Temporary copies of so many rows stay in the cache.


class Distinct(NamedTuple):
    """The distinct rows in lexicographic order, which is the canonical order."""

    points: Floats
    weights: Floats
    first: Ints
    """An input row that holds each distinct row."""
    inverse: Ints
    """The distinct row of each input row."""


def one_of(given: Any, what: str, names: tuple[str, ...], aliases: dict[str, str]) -> str:
    """The canonical spelling of a name."""
    name = str(given).lower()
    if (name := aliases.get(name, name)) not in names:
        raise ValueError(f"unknown {what} {given!r}: choose one of {', '.join(names)}")
    return name


def as_floats(values: ArrayLike, name: str) -> Floats:
    """A C-ordered float64 array. May be the caller's own."""
    if hasattr(values, "toarray"):
        raise TypeError(f"{name} is a sparse matrix: pass {name}.toarray()")
    if np.ma.is_masked(values):
        raise ValueError(f"{name} has masked values: impute or drop them first")
    try:
        if np.iscomplexobj(values):
            raise TypeError("it holds complex numbers")
        return np.asarray(values, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold real numbers only: {error}") from error


def as_numbers(values: ArrayLike, name: str) -> Floats:
    """`as_floats`, all finite."""
    array = as_floats(values, name)
    # The extremes show any NaN or infinity without a mask the size of the input.
    if array.size and not np.isfinite([array.min(), array.max()]).all():
        place = np.unravel_index(np.isfinite(array).argmin(), array.shape)
        where = "row {}, column {}".format(*place) if array.ndim == 2 else f"position {place[0]}"
        raise ValueError(f"{name} has {array[place]} at {where}: every value must be finite")
    return array


def as_rows(X: ArrayLike) -> Floats:
    rows = as_numbers(X, "X")
    if rows.ndim != 2 or rows.size == 0:
        raise ValueError(f"X must be a table with rows and columns, but has shape {rows.shape}")
    return rows


def as_weights(weights: ArrayLike | None, count: int) -> Floats:
    if weights is None:
        return np.ones(count)
    array = as_numbers(weights, "weights")
    if array.shape != (count,):
        raise ValueError(f"weights has shape {array.shape}: give one for each of {count} rows")
    if array.min() <= 0:
        raise ValueError(f"row {array.argmin()} has weight {array.min()}: weights must be positive")
    if not 1 / WEIGHT_LIMIT <= array.min() <= array.max() <= WEIGHT_LIMIT:
        raise ValueError(
            f"weights must lie from {1 / WEIGHT_LIMIT} to {WEIGHT_LIMIT}: rescale them"
        )
    return array.copy()


def power_of_two(size: float) -> float:
    """A unit near `size`. Dividing by it is exact."""
    return 2.0 ** min(max(math.frexp(size)[1], -1000), 1000)


def unit_rows(rows: Floats) -> Floats:
    largest = np.abs(rows).max(axis=1, keepdims=True)
    if not largest.all():
        raise ValueError(f"row {largest.argmin()} is all zeros, so it has no cosine distance")
    points = rows / largest
    points /= np.sqrt(np.square(points).sum(axis=1, keepdims=True))
    return points


def distinct_rows(points: Floats, weights: Floats) -> Distinct:
    """Collapses equal rows into one, with the sum of their weights."""
    order = np.argsort(points[:, 0])
    is_new = np.ones(len(points), dtype=bool)
    is_new[1:] = np.diff(points[order, 0]) != 0
    # Only rows that tie on the first column need the slower comparison of whole rows.
    tied = np.flatnonzero(~(is_new & np.roll(is_new, -1)))
    if tied.size:
        rows = np.sort(order[tied])
        rows = rows[np.argsort(weights[rows], kind="stable")]  # Fixes the order of their sum.
        keys = _byte_keys(points, rows)
        ranking = np.argsort(keys, kind="stable")
        order[tied] = rows[ranking]
        for at in range(0, len(tied) - 1, _CHUNK_ROWS):
            chunk = slice(at, at + _CHUNK_ROWS + 1)
            ranked = keys[ranking[chunk]]
            is_new[tied[chunk][1:]] = ranked[1:] != ranked[:-1]
    starts = np.flatnonzero(is_new)
    inverse = np.empty(len(points), dtype=np.int64)
    inverse[order] = np.cumsum(is_new) - 1
    first = order[starts]
    return Distinct(points.take(first, 0), np.add.reduceat(weights[order], starts), first, inverse)


def _byte_keys(points: Floats, rows: Ints) -> NDArray[np.void]:
    """Byte strings that sort as these rows of the points do."""
    keys = np.empty((len(rows), points.shape[1]), ">i8")
    for at in range(0, len(rows), _CHUNK_ROWS):
        chunk = slice(at, at + _CHUNK_ROWS)
        bits = (points.take(rows[chunk], axis=0) + 0.0).view(np.int64)  # -0.0 becomes 0.0.
        keys[chunk] = bits ^ ((bits >> 63) | np.int64(-(2**63)))
    return keys.view(f"V{points.shape[1] * 8}")[:, 0]
