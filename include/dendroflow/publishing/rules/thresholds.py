"""The round numbers at which a rule may cut a column."""

import math
from itertools import pairwise

import numpy as np

from dendroflow.core.decision_list import BINS
from dendroflow.core.rows import Floats, Ints

_SHARES = np.r_[0, 0.003, 0.01, np.linspace(0.02, 0.98, 44), 0.99, 0.997, 1]


def round_thresholds(values: Floats, labels: Ints) -> Floats:
    """One between each two values. Of many values: between quantiles, and between clusters."""
    is_given = ~np.isnan(values)
    values, labels = values[is_given], labels[is_given]
    edges, gaps = np.unique(values), []
    if len(edges) > len(_SHARES):
        edges = np.unique(np.quantile(values, _SHARES, method="lower"))
        gaps = _gaps(values, labels)[: BINS - len(_SHARES) - 1]
    found = [roundest(*span) for span in pairwise(edges.tolist())]
    for low, high in gaps:
        margin = (high - low) / 4 if (values % 1).any() else (high - low) // 4
        found = [each for each in found if not low <= each < high]
        found.append(roundest(low + margin, high - margin) if low else 0.0)
    return np.unique(found)


def _gaps(values: Floats, labels: Ints) -> list[tuple[float, float]]:
    """From each cluster's greatest value to the least of the next one that lies wholly above."""
    lows, highs = np.full((2, labels.max() + 1), [[np.inf], [-np.inf]])
    np.minimum.at(lows, labels, values)
    np.maximum.at(highs, labels, values)
    starts = {lows[lows > high].min(initial=np.inf): high for high in np.sort(highs).tolist()}
    return [(low, float(high)) for high, low in starts.items() if np.isfinite([low, high]).all()]


def roundest(low: float, high: float) -> float:
    """The number with the fewest digits from `low` to just under `high`, the most central first."""
    if low <= 0 < high:
        return 0.0
    largest = math.floor(math.log10(max(abs(low), abs(high))))
    for power in range(largest, max(largest - 16, -300), -1):
        for digit in 10, 5:
            step = digit * 10.0 ** (power - 1)
            middle = (low / 2 + high / 2) / step
            for steps in round(middle), math.floor(middle):
                if low <= (found := float(f"{steps * digit}e{power - 1}")) < high:
                    return found
    return low
