"""How well an answer comes back: on other rows and seeds, and by other methods."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, softmax

from dendroflow.core.algorithms import ALGORITHMS
from dendroflow.core.algorithms.fitter import Fitter, model_row_limit
from dendroflow.core.choice.partitions import contingency
from dendroflow.core.indexes.rand import rand_indexes
from dendroflow.core.rows import Floats, Ints

RESAMPLED_SHARE = 0.8
_SCORE_ERROR = 0.03
"""About how far a candidate's score moves on other rows."""


class Recurrence(NamedTuple):
    """How a partition compares with its refits. NaN where there were none."""

    ari: float
    stability: Floats
    """Each cluster's mean Jaccard overlap with its best match."""

    @classmethod
    def of(cls, labels: Ints, refits: Iterable[tuple[Ints, Ints | None]]) -> "Recurrence":
        """A refit gives its rows and their labels, or None if it failed."""
        k, aris = labels.max() + 1, []
        summed, trials = np.zeros(k), np.zeros(k)
        for rows, again in refits:
            trials += np.bincount(labels[rows], minlength=k) > 0
            aris.append(
                0 if again is None else rand_indexes(labels[None, rows], again[None]).item()
            )
            if again is not None:
                shared = contingency(labels[rows], again)
                either = shared.sum(axis=0) + shared.sum(axis=1)[:, None] - shared
                summed[: len(shared)] += (shared / np.maximum(either, 1)).max(axis=1)
        stability = np.divide(summed, trials, out=np.full(k, np.nan), where=trials > 0)
        return cls(float(np.mean(aris)) if aris else np.nan, stability)


class Resamples:
    """Fitters of other rows, each with another seed."""

    def __init__(self, fitter: Fitter, count: int) -> None:
        rng, (rows, columns) = np.random.default_rng(fitter.seed), fitter.points.shape
        size = min(int(np.ceil(RESAMPLED_SHARE * rows)), model_row_limit(columns))
        self._runner = fitter.runner
        self._picks = [np.sort(rng.choice(rows, size, replace=False)) for _ in range(count)]
        self._fitters = [
            fitter.of_rows(picks, fitter.seed + 1 + at) for at, picks in enumerate(self._picks)
        ]

    def recurrence(self, labels: Ints, algorithm: str, k: int) -> Recurrence:
        """Of `labels` in the algorithm's fits of k clusters."""
        is_repeatable = algorithm in ALGORITHMS and ALGORITHMS[algorithm].takes == "fitter"
        fitters = [each for each in self._fitters if is_repeatable and len(each.points) >= k > 1]
        refits = self._runner.map(_refit, (algorithm, k), fitters)
        return Recurrence.of(labels, zip(self._picks, refits, strict=False))


def _refit(wanted: tuple[str, int], fitter: Fitter) -> Ints | None:
    algorithm, k = wanted
    # On fewer rows, a mixture's smallest component may have too few.
    fit = fitter.fit(algorithm, k) or fitter.fit("kmeans", k)
    return fit.labels if fit else None


def among_scores(scores: Floats, likeness: Floats, error: float = _SCORE_ERROR) -> float:
    """The expected ARI with whichever candidate would have the best score on other rows."""
    return float(softmax(scores / error) @ likeness)


def against_rival(margin: float, likeness: float) -> float:
    """The expected ARI, where a rival of this likeness is `margin` standard errors behind."""
    return float(1 - ndtr(-margin) * (1 - likeness))


def confidence(recurrence: Recurrence, choice: float, agreement: float) -> float:
    """An answer is as sure as the weakest of these: its refits, its choice, and other methods."""
    figures = [recurrence.ari, choice, agreement]
    if not np.isnan(recurrence.stability).all():
        figures.append(float(np.nanmean(recurrence.stability)))
    return float(np.clip(np.nanmin(figures), 0, 1))
