"""What kind of column each feature comes from: a category, a measure, rounded, or with a spike."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dendroflow.core.rows import Floats, Ints

_SPIKE_SHARE, _SPIKE_HEIGHT = 0.03, 3
_CHANCE_HEAP = 10
"""So many more rows may share a value in the middle of a column by chance."""
_SMALL_SHARE = 0.2
_FAR = 4
"""In standard deviations of the other rows."""
_EVEN_STEP = 1.8


class FeatureGroup(NamedTuple):
    features: slice
    values: Floats
    """For each row, the feature's value, or the number of a category's level."""
    is_category: bool


def feature_groups(points: Floats) -> list[FeatureGroup]:
    """A run of one-hot features is one category, and so is a flag. Constants are left out."""
    low, high = points.min(axis=0), points.max(axis=0)
    groups: list[FeatureGroup] = []
    for at in np.flatnonzero(low < high).tolist():
        values, own = points[:, at], slice(at, at + 1)
        is_set = values == high[at]
        last = groups[-1] if groups else None
        if not (is_set | (values == low[at])).all():
            groups.append(FeatureGroup(own, values, False))
        elif last and last.is_category and not last.values[is_set].any():
            levels = np.where(is_set, last.values.max() + 1, last.values)
            groups[-1] = FeatureGroup(slice(last.features.start, at + 1), levels, True)
        else:
            groups.append(FeatureGroup(own, is_set.astype(float), True))
    return groups


def measured_features(points: Floats) -> Ints:
    """The features in which a density means something: no categories, and none with a spike."""
    groups = (each for each in feature_groups(points) if not each.is_category)
    return np.array([each.features.start for each in groups if not spikes(each.values).any()], int)


def spikes(values: Floats) -> NDArray[np.bool_]:
    """Which rows hold a value, such as zero, that is far commoner than the values next to it.

    A small group that is far from all other rows is no spike, but may be a cluster.
    """
    distinct, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    beside = np.maximum(np.append(counts[1:], 0), np.append(0, counts[:-1]))
    bars = _SPIKE_HEIGHT * (beside + 1)
    bars[1:-1] += _CHANCE_HEAP
    is_spike = (counts >= _SPIKE_SHARE * len(values)) & (counts > bars)
    for at in np.flatnonzero(is_spike & (counts < _SMALL_SHARE * len(values))):
        others = values[codes != at]
        is_spike[at] = np.abs(others - distinct[at]).min() < _FAR * others.std()
    return np.asarray(is_spike[codes])


def rounding_cells(values: Floats) -> tuple[Floats, Floats]:
    """How far below and above its value each row may have been before it was rounded.

    Steps may vary smoothly, as after a logarithm. A step much longer than both of its neighbours
    is a real gap.
    """
    distinct, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    steps = np.pad(np.diff(distinct), 1, constant_values=np.nan)
    beside = np.fmin(np.roll(steps, 1), np.roll(steps, -1))
    steps = np.nan_to_num(np.where(steps <= _EVEN_STEP * beside, steps, beside))
    # Values that hardly repeat have not been rounded, or too finely to matter.
    is_rounded = np.convolve(counts > 1, np.ones(3))[1:-1] >= 2
    return (steps[:-1] * is_rounded / 2)[codes], (steps[1:] * is_rounded / 2)[codes]
