"""The rows on which candidates are fitted and judged."""

from typing import NamedTuple

import numpy as np

from dendroflow.core.neighbours import spacing
from dendroflow.core.rows import Floats, Ints, distinct_rows
from dendroflow.core.runner import Runner

_FEW_DISTINCT = 20
"""Up to this many distinct rows are taken as exact places, not as rounded measurements."""
_SCALE_LEVELS = 4


class EvaluationSample(NamedTuple):
    rows: Ints
    """Which input rows they are."""
    points: Floats
    """Their values, with coarse rounding undone."""


def select_sample(
    points: Floats, limit: int, rng: np.random.Generator, runner: Runner
) -> EvaluationSample:
    """At most `limit` rows, the same ones in whatever order they were given.

    Valleys are judged by counting rows, so two things that mimic them are removed: copying of
    the whole table, and rounding to a grid that is coarser than the rows' spacing.
    """
    distinct = distinct_rows(points, np.ones(len(points)))
    rows = np.argsort(distinct.inverse, kind="stable")
    is_measured = len(distinct.points) > _FEW_DISTINCT
    if is_measured:
        copies = distinct.weights.astype(np.int64)
        usual = np.quantile(copies, 0.25, method="lower")
        rank = np.arange(len(rows)) - (np.cumsum(copies) - copies).repeat(copies)
        rows = rows[rank % usual == 0]
    if len(rows) > limit:
        rows = rows[np.sort(rng.choice(len(rows), limit, replace=False))]
    chosen = points[rows]
    if is_measured:
        steps = np.array([_scale_step(column) for column in chosen.T])
        if steps.any():
            steps[steps <= np.median(spacing(chosen, 3, runner))] = 0
            chosen += steps * rng.uniform(-0.5, 0.5, chosen.shape)
    return EvaluationSample(rows, chosen)


def _scale_step(column: Floats) -> float:
    """The step that a column was rounded to, or 0 if it has too few even steps to be a scale."""
    steps = np.diff(np.unique(column))
    if len(steps) < _SCALE_LEVELS - 1:
        return 0.0
    least = steps.min()
    return float(least) if (steps < 1.01 * least).sum() >= _SCALE_LEVELS - 1 else 0.0
