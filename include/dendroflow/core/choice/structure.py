"""Whether a table has any clusters, beyond what its columns' own shapes would give."""

import numpy as np

from dendroflow.core.algorithms.kmeans import lloyd, spread_centres
from dendroflow.core.choice.dips import DipScorer
from dendroflow.core.choice.unclustered import Unclustered
from dendroflow.core.columns import feature_groups, rounding_cells, spikes
from dendroflow.core.rows import Floats, Ints

_KS = 2, 3, 5, 8
_ROWS, _MOST_CELLS, _REFERENCES, _STARTS = 1500, 150_000, 6, 3
_LEAST_GAP = 0.02
"""The reference is never quite like the table, so a smaller gain proves nothing."""
_SHAPE_ERROR, _CHANCE_ERROR, _LEAST_ERROR = 0.03, 1.0, 0.002
"""Giving a column one peak also smooths its chance lumps. More columns average that out."""
_BEYOND_CHANCE = 1.2
_GAP_BAR, _DIP_BAR = 1.4, 2.5


def gap_lead(rows: Floats, rng: np.random.Generator) -> float:
    """Above 0 if k-means is tighter than on tables without clusters, in standard errors."""
    rows = rows[rng.permutation(len(rows))[: np.clip(_MOST_CELLS // rows.shape[1], 300, _ROWS)]]
    if len(groups := feature_groups(rows)) < 2:
        return -np.inf  # One column has clusters only if it dips.
    reference = Unclustered(rows, rng)
    spreads = np.array([_log_spreads(reference.draw(), rng) for _ in range(_REFERENCES)])
    gaps = spreads.mean(axis=0) - _log_spreads(rows - rows.mean(axis=0), rng)
    variances = np.array([rows[:, group.features].var(axis=0).sum() for group in groups])
    columns = variances.sum() ** 2 / np.square(variances).sum()
    of_shapes = (_SHAPE_ERROR + _CHANCE_ERROR / np.sqrt(len(rows))) / columns
    errors = np.hypot(spreads.std(axis=0, ddof=1), of_shapes + _LEAST_ERROR)
    return float(((gaps - _LEAST_GAP) / errors).max() - _GAP_BAR)


def dip_lead(rows: Floats, labels: Ints, rng: np.random.Generator) -> float:
    """Above 0 if the rows thin out between all clusters, even with each column's steps filled."""
    columns = []
    for group in feature_groups(rows):
        values = group.values
        if group.is_category and len(np.unique(values)) == 2:
            columns.append((values == values.max()) + rng.random(len(rows)))
        elif not group.is_category and not spikes(values).any():
            below, above = rounding_cells(values)
            columns.append(values + rng.uniform(-below, above))
    if not columns or not labels.any():
        return -np.inf
    return float(DipScorer(np.column_stack(columns)).dips(labels).depth.min() - _DIP_BAR)


def vary_together(rows: Floats) -> bool:
    """Whether the columns share more variance along one direction than chance would give them."""
    values = np.array([group.values for group in feature_groups(rows)])
    if len(values) < 2:
        return False
    by_chance = (1 + np.sqrt(len(values) / len(rows))) ** 2  # Marchenko and Pastur's bound.
    values = (values - values.mean(axis=1, keepdims=True)) / values.std(axis=1, keepdims=True)
    return bool(np.linalg.norm(values, 2) ** 2 / len(rows) > _BEYOND_CHANCE * by_chance)


def _log_spreads(rows: Floats, rng: np.random.Generator) -> Floats:
    """For each k, the share of the variance that is left within the clusters."""
    explained = [
        max(lloyd(rows, spread_centres(rows, k, rng)).explained for _ in range(_STARTS))
        for k in _KS
    ]
    return np.log(np.maximum(1 - np.array(explained) / np.square(rows).sum(), 1e-3))
