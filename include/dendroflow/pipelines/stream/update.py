"""The decaying mini-batch update of streaming k-means, as `StreamingKMeansModel` makes it."""

import numpy as np

from dendroflow.core.rows import Floats, Ints

_LEAST_WEIGHT_SHARE = 1e-8
_PERTURBATION = 1e-14


def updated(
    centres: Floats, weights: Floats, points: Floats, labels: Ints, discount: float
) -> tuple[Floats, Floats]:
    """The centres and weights after a batch, whose rows are labelled by their nearest centre.

    A centre c of weight n that gets m rows of mean x moves to (a n c + m x) / (a n + m), where a
    is the discount. One whose weight has all but vanished takes over half of the heaviest.
    """
    k = len(centres)
    counts = np.bincount(labels, minlength=k)
    weights = weights * discount + counts
    steps = points - centres[labels]
    sums = np.column_stack([np.bincount(labels, column, k) for column in steps.T])
    centres = centres + sums / np.where(counts, weights, 1)[:, None]
    heaviest, lightest = weights.argmax(), weights.argmin()
    if weights[lightest] < _LEAST_WEIGHT_SHARE * weights[heaviest]:
        pair = [heaviest, lightest]
        offset = _PERTURBATION * np.maximum(np.abs(centres[heaviest]), 1)
        centres[pair] = centres[heaviest] + [offset, -offset]
        weights[pair] = weights[pair].mean()
    return centres, weights
