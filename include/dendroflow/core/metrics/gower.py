"""Gower's distance, of rows that `ColumnCodes` has read."""

import numpy as np

from dendroflow.core.formulas import GOWER, MISSING, Formula
from dendroflow.core.metrics.embedding import Embedding
from dendroflow.core.rows import Floats


def gower(rows: Floats) -> Embedding:
    is_missing = np.isnan(rows)
    if (is_empty := is_missing.all(axis=1)).any():
        raise ValueError(f"row {is_empty.argmax()} has no value, so it has no Gower distance")
    has_gaps = is_missing.any(axis=0)
    points = np.where(is_missing, MISSING, rows).take(np.argsort(has_gaps, kind="stable"), axis=1)
    return Embedding(np.ascontiguousarray(points), Formula(GOWER, int((~has_gaps).sum())), 1.0)
