"""Checks distances that the caller computed, and tells a square matrix of them from a table."""

import math

import numpy as np
from numpy.typing import ArrayLike

from dendroflow.core.rows import Floats, as_floats, as_numbers

PRECOMPUTED = "precomputed"
MAX_PRECOMPUTED_ROWS = 50_000

_ROUNDING = 1e-5
"""The share of the greatest distance by which a computed matrix may err, also in float32."""
_BLOCK_CELLS = 2**20


def is_precomputed(metric: str) -> bool:
    return str(metric).lower() == PRECOMPUTED


def precomputed_rows(shape: tuple[int, ...]) -> int:
    """How many rows a condensed vector or a square matrix of this shape compares."""
    if len(shape) == 1:
        count = (1 + math.isqrt(1 + 8 * shape[0])) // 2
        if count * (count - 1) // 2 != shape[0] or count < 2:
            raise ValueError(
                f"a vector is read as condensed distances, but {shape[0]} is not n(n - 1) / 2 for "
                "any n above 1: for one column of values, pass X.reshape(-1, 1)"
            )
    elif len(shape) == 2 and shape[0] == shape[1] > 1:
        count = shape[0]
    else:
        raise ValueError(
            "precomputed distances must be a square matrix or a condensed vector of two rows or "
            f"more, but have shape {shape}"
        )
    check_precomputed_rows(count)
    return count


def check_precomputed_rows(count: int) -> None:
    if count > MAX_PRECOMPUTED_ROWS:
        raise ValueError(
            f"precomputed distances take at most {MAX_PRECOMPUTED_ROWS:,} rows, not {count:,}: "
            "pass the rows themselves, which need no matrix"
        )


def as_condensed(X: ArrayLike) -> Floats:
    """The distances above the diagonal. A vector is taken as it is."""
    count = precomputed_rows(np.shape(X))
    if np.ndim(X) == 1:
        return as_floats(X, "X")
    matrix = as_numbers(X, "X")
    if flaw := _flaw(matrix):
        raise ValueError(f"X is not a matrix of distances: {flaw}")
    condensed = np.concatenate([matrix[row, row + 1 :] for row in range(count)])
    return np.maximum(condensed, 0.0, out=condensed)


def greatest_distance(distances: Floats) -> float:
    """Of a condensed vector, which must hold finite numbers from 0."""
    # Read as unsigned integers, NaN, infinity and negative numbers all rank above the rest.
    greatest = float(distances.view(np.uint64).max().view(np.float64))
    if np.isfinite(greatest) and not np.signbit(greatest):
        return greatest
    if distances[at := as_numbers(distances, "X").argmin()] < 0:
        raise ValueError(f"X has a negative distance at position {at}")
    return float(distances.max())  # The sign was that of a zero.


def refuse_distance_matrix(X: ArrayLike, advice: str = 'pass metric="precomputed"') -> None:
    """Read as a table, a matrix of distances would give a plausible and wrong answer."""
    shape = np.shape(X)
    if len(shape) != 2 or not shape[0] == shape[1] > 2:
        return
    try:
        matrix = as_numbers(X, "X")
    except (TypeError, ValueError):
        return  # Sparse, or with words or gaps: whether that will do is up to the metric.
    if not _flaw(matrix) and _zeros_join_like_rows(matrix):
        raise ValueError(
            f"X looks like a square matrix of distances: {advice}. If it is a table of "
            "features, add a column of zeros, which changes no distance"
        )


def row_blocks(count: int, width: int | None = None) -> list[slice]:
    """Runs of a matrix's rows that keep temporary arrays small. By default it is square."""
    height = max(_BLOCK_CELLS // (width or count), 1)
    return [slice(start, start + height) for start in range(0, count, height)]


def _flaw(matrix: Floats) -> str | None:
    slack = _ROUNDING * max(matrix.max(), 0.0)
    if abs(matrix[(row := np.abs(matrix.diagonal()).argmax()), row]) > slack:
        return f"row {row} is at {matrix[row, row]} from itself, not 0"
    if matrix.min() < -slack:
        return "row {}, column {} is negative".format(*divmod(matrix.argmin(), len(matrix)))
    for block in row_blocks(len(matrix)):
        if (gaps := np.abs(matrix[block] - matrix[:, block].T)).max() > slack:
            row, column = divmod(block.start * len(matrix) + gaps.argmax(), len(matrix))
            return f"it is not symmetric at row {row}, column {column}"
    return None


def _zeros_join_like_rows(matrix: Floats) -> bool:
    """True of distances, but not of a graph's adjacency matrix, which may serve as features."""
    half = matrix.max() / 2
    return all(
        np.abs(matrix[block] - matrix[matrix[block].argmin(axis=1)]).max() < half
        for block in row_blocks(len(matrix))
    )
