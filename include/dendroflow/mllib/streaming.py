"""The decaying mini-batch update of streaming k-means, as `StreamingKMeansModel` makes it."""

import numpy as np

from dendroflow.core.rows import Floats, Ints

_DYING = 1e-8
_NUDGE = 1e-14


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
    pulls = np.column_stack([np.bincount(labels, column, k) for column in steps.T])
    centres = centres + pulls / np.where(counts, weights, 1)[:, None]
    heaviest, lightest = weights.argmax(), weights.argmin()
    if weights[lightest] < _DYING * weights[heaviest]:
        pair = [heaviest, lightest]
        nudge = _NUDGE * np.maximum(np.abs(centres[heaviest]), 1)
        centres[pair] = centres[heaviest] + [nudge, -nudge]
        weights[pair] = weights[pair].mean()
    return centres, weights
