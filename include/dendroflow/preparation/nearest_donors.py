"""The inner loop of the imputation."""

import numpy as np

from dendroflow.core.lanes import kernel

_UNKNOWN = 2.0
"""The mean squared difference of two standard scores stands in where a donor lacks one."""


@kernel
def nearest_donors(
    rows: np.ndarray,
    starts: np.ndarray,
    donors: np.ndarray,
    weights: np.ndarray,
    caps: np.ndarray,
    distances: np.ndarray,
    nearest: np.ndarray,
) -> None:
    """For each row, the `nearest` in a window of donors from its start, on the cells it has."""
    window = len(distances)
    for row in range(len(rows)):
        for at in range(window):
            distances[at] = 0
        for column in range(len(weights)):
            value, weight, cap = rows[row, column], weights[column], caps[column]
            if np.isnan(value):
                continue
            cells = donors[column, starts[row] : starts[row] + window]
            for at in range(window):
                gap = cells[at] - value
                square = np.float32(_UNKNOWN) if np.isnan(gap) else gap * gap
                distances[at] += weight * (square if square < cap else cap)
        best, least = 0, distances[0]
        for at in range(1, window):
            if distances[at] < least:
                best, least = at, distances[at]
        nearest[row] = starts[row] + best
