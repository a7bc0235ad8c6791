"""Scores a partition by how far other families of algorithms find it, and by its boundaries."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import entr

from dendroflow.core.algorithms import ALGORITHMS
from dendroflow.core.algorithms.fitter import Clustering, Fitter
from dendroflow.core.choice.dips import DipScorer
from dendroflow.core.indexes.rand import rand_indexes
from dendroflow.core.rows import Floats, Ints

_ENTROPY_WORTH, _EVEN_RATIO = 0.28, 0.75
"""Detail counts for a partition whose dips are deeper than this ratio, and else against it."""
_CUT_COST = 0.75
_WEAKEST_COST, _WEAK_RATIO = 0.4, 0.6
_HIGHEST_RATIO = 1.5
_LINKS = 10
_EVERY_K = 26


class Support(NamedTuple):
    matches: Floats
    """For each voting family, the best ARI with any of its partitions. NaN for the own family."""
    agreement: float
    """Their mean."""
    ratios: Floats
    """For each cluster, the ratio of its shallowest dip."""
    dip: float
    """Their mean over the rows."""
    entropy: float
    score: float


class Ensemble:
    """Every candidate's labels of the model rows, against which any partition can be scored."""

    def __init__(self, fitter: Fitter, fits: Sequence[Clustering]) -> None:
        self._picks, self._dips = fitter.model_picks, DipScorer(fitter.model_rows)
        self._nearest = fitter.model_neighbours[:, :_LINKS]
        strengths = 1 / np.arange(1, self._nearest.shape[1] + 1)
        self._strengths = strengths / strengths.sum()
        self.labels = np.array([fit.labels[self._picks] for fit in fits])
        self._algorithms = np.array([fit.algorithm for fit in fits])
        names = [name for name, entry in ALGORITHMS.items() if entry.votes]
        # Partitions into many clusters differ little from one k to the next.
        ks = self.labels.max(axis=1) + 1
        is_kept = (ks % (ks // _EVERY_K + 1) == 0) | (len(set(ks)) <= _EVERY_K)
        self._votes = np.flatnonzero(is_kept & np.isin(self._algorithms, names))
        self._voters = [name for name in names if name in self._algorithms[self._votes]]

    def likeness(self, labels: Ints) -> Floats:
        """The ARI of a partition of all points with each candidate."""
        return rand_indexes(labels[None, self._picks], self.labels)[0]

    def supports(self, fits: Sequence[Clustering]) -> list[Support]:
        labels = np.array([fit.labels[self._picks] for fit in fits])
        matches = np.ones((len(fits), max(len(self._voters), 1)))
        if self._voters:
            likeness, voters = (
                rand_indexes(labels, self.labels[self._votes]),
                self._algorithms[self._votes],
            )
            matches = np.column_stack(
                [likeness[:, voters == name].max(axis=1) for name in self._voters]
            )
        if len(self._voters) > 1:
            matches[np.equal.outer([fit.algorithm for fit in fits], self._voters)] = np.nan
        return list(map(self._support, labels, matches))

    def _support(self, labels: Ints, matches: Floats) -> Support:
        present, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        shares, agreement = sizes / len(labels), float(np.nanmean(matches))
        ratios = np.zeros(labels.max() + 1)
        ratios[present] = self._dips.dips(codes).ratio.max(axis=1).clip(max=_HIGHEST_RATIO)
        dip, entropy = float(shares @ ratios[present]), float(entr(shares).sum())
        cut = ((labels[self._nearest] != labels[:, None]) @ self._strengths).mean()
        score = (
            agreement
            + _ENTROPY_WORTH * entropy * (_EVEN_RATIO - min(dip, 1))
            - _CUT_COST * cut
            - _WEAKEST_COST * max(ratios.max() - _WEAK_RATIO, 0)
        )
        return Support(matches, agreement, ratios, dip, entropy, float(score))


def lead(first: Support, second: Support) -> float:
    """How far one score is ahead of another, in standard errors over the families."""
    differences = np.nan_to_num(first.matches - second.matches)
    error = np.hypot(differences.std() / np.sqrt(len(differences)), 0.03)
    return float((first.score - second.score) / error)
