"""Tables like a given one, but without clusters.

Each column keeps its skew, tails, spikes and steps, but has one peak. The columns keep their
rank correlations, through a Gaussian copula.
"""

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import ndtri

from dendroflow.core.columns import feature_groups, rounding_cells, spikes
from dendroflow.core.rows import Floats, Ints

_FEW_VALUES = 10
"""A column of no more values is a scale or a count, and is kept as it is."""
_CORRECTIONS = 3


class Unclustered:
    def __init__(self, points: Floats, rng: np.random.Generator) -> None:
        self._rng, self._groups = rng, feature_groups(points)
        self._sorted = points - points.mean(axis=0)
        scores = []
        for group in self._groups:
            keys = group.values
            self._sorted[:, group.features] = self._sorted[np.argsort(keys), group.features]
            if not group.is_category:
                self._sorted[:, group.features.start] = _with_one_peak(np.sort(keys) - keys.mean())
            # Levels without an order have no rank correlation, so any link to them is a finding.
            is_unordered = group.is_category and len(np.unique(keys)) > 2
            scores.append(_normal_scores(rng.permutation(keys) if is_unordered else keys))
        self._mixing = self._matching(np.array(scores))

    def draw(self) -> Floats:
        rows, ranks = self._sorted.copy(), self._ranks(self._mixing)
        for group, own in zip(self._groups, ranks, strict=True):
            rows[:, group.features] = self._sorted[own, group.features]
        return rows - rows.mean(axis=0)

    def _ranks(self, mixing: Floats) -> Ints:
        noise = self._rng.normal(size=(len(self._sorted), mixing.shape[1]))
        if len(noise) > noise.shape[1]:
            # Chance correlations would add to the table's own, which hold some already.
            noise = np.linalg.qr(noise - noise.mean(axis=0))[0]
        return np.argsort(np.argsort(mixing @ noise.T, axis=1), axis=1)

    def _matching(self, scores: Floats) -> Floats:
        """Ties weaken correlations, so those of the copula must be stronger than the table's."""
        if len(scores) >= scores.shape[1]:
            return scores
        latent = wanted = scores @ scores.T
        ascending = np.sort(scores, axis=1)
        for _ in range(_CORRECTIONS):
            drawn = np.take_along_axis(ascending, self._ranks(_root(latent)), axis=1)
            latent = np.clip(latent + wanted - drawn @ drawn.T, -1, 1)
        return _root(latent)


def _root(correlations: Floats) -> Floats:
    values, vectors = np.linalg.eigh(correlations)
    return np.asarray(vectors * np.sqrt(np.maximum(values, 0)))


def _normal_scores(values: Floats) -> Floats:
    """With mean 0 and length 1."""
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    scores = ndtri((np.cumsum(counts) - counts / 2) / len(values))[codes]
    scores -= scores.mean()
    return np.asarray(scores / np.linalg.norm(scores))


def _with_one_peak(ascending: Floats) -> Floats:
    """The gaps between values shrink towards the densest place, and grow after it."""
    is_free = ~spikes(ascending)
    values = ascending[is_free]
    distinct = np.unique(values)
    if len(distinct) <= _FEW_VALUES:
        return ascending
    below, above = rounding_cells(values)
    first, last = np.searchsorted(values, values), np.searchsorted(values, values, "right")
    within = (np.arange(len(values)) - first + 0.5) / (last - first)
    spread = values - below + within * (below + above)
    window, gaps = max(len(values) // 5, 1), np.diff(spread)
    peak = int(np.argmin(spread[window:] - spread[:-window])) + window // 2
    # An isotonic fit overshoots at its end, which would sharpen the peak.
    around = slice(peak - window // 2, peak - window // 2 + window)
    gaps[around] = gaps[around].mean()
    left, right = (
        isotonic_regression(gaps[:peak], increasing=False),
        isotonic_regression(gaps[peak:]),
    )
    smooth = spread[0] + np.concatenate([[0], left.x, right.x]).cumsum()
    # Back on the column's own steps, except inside a gap that has been filled.
    nearest = np.searchsorted((values[1:] + values[:-1]) / 2, smooth)
    is_on_step = np.abs(smooth - values[nearest]) <= np.maximum(below, above)[nearest] * 1.001
    result = ascending.copy()
    result[is_free] = np.where(is_on_step, values[nearest], smooth)
    return np.sort(result)
