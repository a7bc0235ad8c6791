"""The rows on which candidates are fitted and judged."""

from typing import NamedTuple

import numpy as np

from dendroflow.core.columns import measured_features, rounding_cells
from dendroflow.core.neighbours import spacing
from dendroflow.core.rows import Floats, Ints, distinct_rows
from dendroflow.core.runner import Runner

FEW_DISTINCT = 20
_MOSTLY = 0.48
"""Not a half, which one of two equal columns would meet or miss by rounding."""


class EvaluationSample(NamedTuple):
    rows: Ints
    """Which input rows they are."""
    points: Floats
    """Their values, with coarse rounding undone."""
    measured: Ints
    """The features in which valleys count. Empty if the others outweigh them."""


def select_sample(
    points: Floats, limit: int, rng: np.random.Generator, runner: Runner, *, may_be_places: bool
) -> EvaluationSample:
    """At most `limit` rows, the same ones in whatever order they were given.

    Valleys are judged by counting rows, so two things that mimic them are removed: copying of
    the whole table, and rounding to a grid that is coarser than the rows' spacing. With
    `may_be_places`, a few distinct rows are taken as exact places, and not as rounded values.
    """
    distinct = distinct_rows(points, np.ones(len(points)))
    rows = np.argsort(distinct.inverse, kind="stable")
    is_few = len(distinct.points) <= FEW_DISTINCT
    if not is_few:
        copies = distinct.weights.astype(np.int64)
        usual = int(np.quantile(copies, 0.25, method="lower"))
        # Rows of a few categories repeat too, but some far more often than others.
        usual = usual if len(measured_features(distinct.points)) else 1
        rank = np.arange(len(rows)) - (np.cumsum(copies) - copies).repeat(copies)
        rows = rows[rank % usual == 0]
    if len(rows) > limit:
        rows = rows[np.sort(rng.choice(len(rows), limit, replace=False))]
    chosen = points[rows]
    if is_few and may_be_places:
        return EvaluationSample(rows, chosen, np.arange(points.shape[1]))
    measured, variances = measured_features(chosen), chosen.var(axis=0)
    is_mostly_measured = variances[measured].sum() >= _MOSTLY * variances.sum()
    if len(measured):
        chosen[:, measured] = _unrounded(chosen[:, measured], rng, runner)
    return EvaluationSample(rows, chosen, measured if is_mostly_measured else measured[:0])


def _unrounded(rows: Floats, rng: np.random.Generator, runner: Runner) -> Floats:
    below, above = np.array([rounding_cells(column) for column in rows.T]).transpose(1, 2, 0)
    if not above.any():
        return rows
    is_coarse = below + above > np.median(spacing(np.ascontiguousarray(rows), 3, runner))
    return np.asarray(rows + is_coarse * rng.uniform(-below, above))
