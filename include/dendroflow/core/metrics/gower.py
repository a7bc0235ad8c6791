"""Gower's distance, of rows that `ColumnCodes` has read."""

import numpy as np

from dendroflow.core.formulas import GOWER, Formula
from dendroflow.core.metrics.bits import jaccard
from dendroflow.core.metrics.embedding import Embedding
from dendroflow.core.rows import Floats

_MISSING = -2.0  # All other values are -1 or more.


def gower(rows: Floats) -> Embedding:
    is_missing = np.isnan(rows)
    if (is_empty := is_missing.all(axis=1)).any():
        raise ValueError(f"row {is_empty.argmax()} has no value, so it has no Gower distance")
    points = np.where(is_missing, _MISSING, rows)
    if is_missing.any():
        points = np.hstack([points, jaccard(~is_missing).points])
    return Embedding(np.ascontiguousarray(points), Formula(GOWER, rows.shape[1]), 1.0)
