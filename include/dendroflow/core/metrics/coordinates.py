"""The metrics whose points are coordinates, so that clusters have centroids."""

import numpy as np

from dendroflow.core.formulas import ARC, Formula
from dendroflow.core.metrics.embedding import Embedding
from dendroflow.core.rows import SQUARED, Floats, power_of_two, unit_rows
from dendroflow.core.tiles import Norm

_ANGLE_LIMITS = np.array([np.pi / 2, 2 * np.pi]) * (1 + 1e-6)  # With room for float32's π.


def shifted(norm: Norm, rows: Floats) -> Embedding:
    """A copy of the rows, moved and scaled without rounding.

    Squares then neither overflow nor vanish, and centroids lose nothing to a large offset.
    """
    columns = rows.T.copy() if rows.shape[1] < 8 else rows.T  # NumPy is slow along short rows.
    low, high = columns.min(axis=1), columns.max(axis=1)
    # Subtraction is exact within a factor of two; any other column has no offset to speak of.
    offset = np.where((low > 0) & (high / 2 <= low), low, 0.0)
    offset = np.where((high < 0) & (low / 2 >= high), high, offset)
    reach = max(np.abs(low - offset).max(), np.abs(high - offset).max())
    scale = power_of_two(reach)
    points = rows - offset
    points *= 1 / scale
    return Embedding(points, norm, scale * scale if norm == SQUARED else scale)


def cosine(rows: Floats) -> Embedding:
    return Embedding(unit_rows(rows), SQUARED, 0.5)


def correlation(rows: Floats) -> Embedding:
    low, high = rows.min(axis=1), rows.max(axis=1)
    refuse_constant_rows(low, high)
    # A power of two keeps sums finite, and rounds nothing before the offset is gone.
    centred = np.ldexp(rows, -np.frexp(np.maximum(high, -low))[1][:, None])
    centred -= centred[:, :1].copy()
    centred -= centred.mean(axis=1, keepdims=True)
    return cosine(centred)


def refuse_constant_rows(low: Floats, high: Floats) -> None:
    if (is_constant := low == high).any():
        raise ValueError(
            f"row {is_constant.argmax()} is constant, so it has no correlation with other rows: "
            "drop such rows first"
        )


def haversine(rows: Floats) -> Embedding:
    if rows.shape[1] != 2:
        raise ValueError(
            f"haversine takes two columns, latitude and longitude, but X has {rows.shape[1]}"
        )
    if (is_beyond := np.abs(rows) > _ANGLE_LIMITS).any():
        row, column = divmod(int(is_beyond.argmax()), 2)
        raise ValueError(
            f"row {row} has {('latitude', 'longitude')[column]} {rows[row, column]}, but haversine "
            "takes radians, latitude first: for degrees, pass np.radians(X)"
        )
    latitude, longitude = rows.T.copy()
    radius = np.cos(latitude)
    points = [radius * np.cos(longitude), radius * np.sin(longitude), np.sin(latitude)]
    return Embedding(np.column_stack(points), Formula(ARC), 1.0)


def latitudes_and_longitudes(points: Floats) -> Floats:
    """The reverse of `haversine`, for points of any length."""
    x, y, z = points.T
    return np.column_stack([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)])
