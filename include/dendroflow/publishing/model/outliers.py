"""Scores how unlike a model's fitted rows a row is, from 0 to 1."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dendroflow.core.rows import Floats, Ints
from dendroflow.preparation.apply import coded, logged, read_levels, read_numbers, soft_clip
from dendroflow.preparation.plan import (
    MISSING_LEVEL,
    Category,
    Feature,
    Number,
    Ordered,
    Plan,
    Vector,
)
from dendroflow.preparation.vector_features import kept_shares

ODD = 0.9
"""From this score, a row is counted as odd."""
# Distances are in radii: 1 is the edge of the fitted rows nearby.
_HALF_ODD, _UNSEEN, _RARE, _ALL_MISSING = 2.0, 3.6, 1.5, 2.0
_DEVIATIONS_A_RADIUS = 2
_LEAST_RADIUS = 0.5
_LEAST_KEPT_SPREAD = 0.05
_FARTHEST = 1e6


def in_radii(points: Floats, centres: Floats, radii: Floats, nearest: Ints) -> Floats:
    """Each point's distance from its centre. A ball of rows that are all alike counts as wider."""
    least = max(float(np.median(radii[np.isfinite(radii)])), _LEAST_RADIUS)
    return np.linalg.norm(points - centres[nearest], axis=1) / np.maximum(radii, least)[nearest]


def outlier_scores(plan: Plan, rows: pa.Table, points: Floats, distances: Floats) -> Floats:
    """Adds to the features' `distances` what the preparation hid: clipping, filling, new words."""
    squares = np.minimum(distances, _FARTHEST) ** 2
    for column in plan.features:
        squares += hidden_squares(plan, column, rows[column.name])
    for vector in plan.vectors:
        squares += _off_axes(vector, points[:, plan.feature_slices[vector.name]]) ** 2
    return (squares**2 / (squares**2 + _HALF_ODD**4)).round(4).astype(np.float32)


def hidden_squares(plan: Plan, column: Feature, cells: pa.ChunkedArray) -> Floats:
    """What one column's cells add to the squared distance."""
    if isinstance(column, Vector):
        return np.zeros(len(cells))
    words, width = plan.missing_words, len(plan.features)
    if isinstance(column, Number):
        return _hidden(column, read_numbers(cells, column, words).values, width)
    # The plan does not list rare values, so a new one cannot be told from them.
    squares = _is_no_level(column, cells, words) * (_RARE if column.others else _UNSEEN) ** 2
    if isinstance(column, Ordered):
        squares += _hidden(column.number, read_levels(cells, column, words), width)
    return squares


def _off_axes(column: Vector, features: Floats) -> Floats:
    """A vector unlike the fitted ones leaves their axes, and so its features seem central."""
    spread = max(column.usual_kept - column.least_kept, _LEAST_KEPT_SPREAD)
    return _HALF_ODD * (column.usual_kept - kept_shares(column, features)).clip(0) / spread


def _hidden(column: Number, values: Floats, columns: int) -> Floats:
    return _clipped_off(column, values) ** 2 + np.isnan(values) * _ALL_MISSING**2 / columns


def _clipped_off(column: Number, values: Floats) -> Floats:
    with np.errstate(over="ignore"):
        hidden = np.abs(logged(values, column.log_unit) - soft_clip(column, values)) / column.scale
    for group in column.far_groups:  # Their rows are not strange, but few.
        low, high = sorted([group.first, group.last])
        beyond = logged(values, column.log_unit) - logged(values.clip(low, high), column.log_unit)
        hidden = np.minimum(hidden, np.abs(beyond) / column.scale)
    return np.minimum(np.nan_to_num(hidden), _FARTHEST) / _DEVIATIONS_A_RADIUS


def _is_no_level(
    column: Ordered | Category, cells: pa.ChunkedArray, missing_words: list[str]
) -> np.ndarray:
    words, codes = coded(cells, missing_words, column)
    known = column.steps if isinstance(column, Ordered) else column.levels
    return ~np.asarray(pc.is_in(words, pa.array([*known, MISSING_LEVEL])))[codes]
