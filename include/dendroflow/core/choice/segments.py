"""Segments on request: the k-means partition that comes back best, within bounds on its shares."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from dendroflow.core.algorithms.fitter import Clustering, Fitter
from dendroflow.core.algorithms.kmeans import Centres, lloyd, means, spread_centres
from dendroflow.core.choice.confidence import RESAMPLED_SHARE, Recurrence
from dendroflow.core.models import ClusterModel, Gaussians, Nearest
from dendroflow.core.rows import Floats, Ints

_STARTS, _RIVALS, _RESAMPLES = 12, 3, 6
_AS_STEADY = 0.07
"""Within this ARI of the steadiest, chance would choose, so the fewest segments win."""
_BALANCING_ROUNDS = 30


class ShareBounds(NamedTuple):
    least: float = 0.02
    most: float = 0.6

    def excess(self, labels: Ints, k: int) -> float:
        """The share of the rows that would have to move."""
        shares = np.bincount(labels, minlength=k) / len(labels)
        return float(np.abs(shares - shares.clip(self.least, self.most)).sum())


class Segments(NamedTuple):
    fit: Clustering
    recurrence: Recurrence
    excess: float


def find_segments(fitter: Fitter, ks: Sequence[int], bounds: ShareBounds) -> Segments:
    """Where no partition fits the bounds, the one that comes nearest."""
    found = list(fitter.runner.map(_segments_of, (fitter, bounds), sorted(ks)))
    least = min(each.excess for each in found)
    found = [each for each in found if each.excess <= least + 1e-3]
    best = max(each.recurrence.ari for each in found)
    return next(each for each in found if each.recurrence.ari >= best - _AS_STEADY)


def _segments_of(shared: tuple[Fitter, ShareBounds], k: int) -> Segments:
    (fitter, bounds), origin = shared, shared[0].rows.mean(axis=0)
    rows, rng = np.ascontiguousarray(fitter.rows - origin), np.random.default_rng([fitter.seed, k])
    optima = [lloyd(rows, spread_centres(rows, k, rng)) for _ in range(_STARTS)]
    optima = sorted(
        {each.explained: each for each in optima}.values(), key=lambda it: -it.explained
    )
    allowed = [each for each in optima if not bounds.excess(each.labels, k)]
    rivals = [each.centres for each in (allowed or optima)[:_RIVALS]]

    def fitted(rows: Floats, optima: list[Centres]) -> ClusterModel:
        best = max(optima, key=lambda each: (not bounds.excess(each.labels, k), each.explained))
        if excess := bounds.excess(best.labels, k):
            # Rows that are all alike cannot be parted, and might all be moved instead.
            balanced = _balanced(rows, best.centres, bounds, origin)
            labels = balanced.predict(rows + origin)
            if bounds.excess(labels, k) < excess and len(np.unique(labels)) == k:
                return balanced
        return Nearest.of_centres(best.centres + origin)

    def refit(picks: Ints) -> tuple[Ints, Ints]:
        starts = *rivals, spread_centres(rows[picks], k, rng)
        model = fitted(rows[picks], [lloyd(rows[picks], start) for start in starts])
        return np.arange(len(rows)), model.predict(fitter.rows)

    model = fitted(rows, optima)
    labels, size = model.predict(fitter.rows), int(np.ceil(RESAMPLED_SHARE * len(rows)))
    refits = (refit(rng.permutation(len(rows))[:size]) for _ in range(_RESAMPLES))
    return Segments(
        Clustering("kmeans", labels, model), Recurrence.of(labels, refits), bounds.excess(labels, k)
    )


def _balanced(rows: Floats, centres: Floats, bounds: ShareBounds, origin: Floats) -> Gaussians:
    """k-means in which a centre's bonus or penalty keeps its share within the bounds."""
    k, columns = centres.shape
    # A little inside the bounds, so that they also hold for the rows outside the sample.
    least, most = min(1.25 * bounds.least, 1 / k), max(0.96 * bounds.most, 1 / k)
    bonuses = np.zeros(k)
    for step in range(_BALANCING_ROUNDS):
        closeness = rows @ centres.T - np.square(centres).sum(axis=1) / 2
        for cluster in np.tile(np.arange(k), 3):
            others = np.delete(closeness + bonuses, cluster, axis=1).max(axis=1)
            needed = others - closeness[:, cluster]
            bonuses[cluster] = np.clip(0, *np.quantile(needed, [least, most]))
        labels = (closeness + bonuses).argmax(axis=1)
        if step < _BALANCING_ROUNDS - 1:
            centres = centres.copy()
            centres[np.unique(labels)] = means(rows, labels)
    variance = max(np.square(rows - centres[labels]).mean(), np.ptp(bonuses) / 30, 1e-12)
    covariances = np.tile(variance * np.eye(columns), (k, 1, 1))
    return Gaussians.of(softmax(bonuses / variance), centres + origin, covariances)
