"""Keeps the previous clusters of wide vectors, as `previous` does those of other tables.

No valley marks a new group here. Its sign is that the clusters which take its rows have swollen.
"""

import numpy as np

from dendroflow.core.algorithms import smoothing
from dendroflow.core.algorithms.fitter import Clustering
from dendroflow.core.choice.evaluation import Evaluation
from dendroflow.core.choice.partitions import contingency, numbered
from dendroflow.core.choice.previous import PreviousClusters, surviving
from dendroflow.core.choice.vectors import SCORE_ERROR, measure
from dendroflow.core.models.nearest import fill_unlabelled
from dendroflow.core.rows import Floats, Ints

_SWOLLEN = 16
"""A new group must explain this much of the χ² of the clusters' sizes."""


def update_vector_clusters(
    previous: PreviousClusters, found: Evaluation, rows: Floats, margin: float
) -> Clustering | None:
    """The earlier clusters brought up to date, or None if the new winner replaces them."""
    winner, kept = found.selection.winner, surviving(previous.labels, previous.shares)
    if not found.examined:
        return None
    if len(kept) == 1 or (not winner and previous.has_drifted):
        is_outweighed = found.selection.margin > margin or len(kept) < len(previous.shares)
        if is_outweighed or (len(kept) == 1 and len(found.ks) == 1):
            return None
    labels = fill_unlabelled(rows, np.where(np.isin(previous.labels, kept), previous.labels, -1))
    groups = found.model_of(found.winner).predict(rows)
    added = _new_groups(contingency(groups, numbered(labels)), previous.shares[kept])
    added = added[: max(found.ks[-1] - len(kept), 0)]
    labels = np.where(np.isin(groups, added), len(previous.shares) + groups, labels)
    labels = numbered(labels[found.used])
    if labels.any() and labels.max() + 1 not in found.ks:
        return None
    if winner and previous.has_drifted and labels.any():
        own = measure(found.fitter, "", smoothing.settled(found.fitter, labels))[0]
        # Both scores are uncertain, and the winner's is the best of many.
        if winner.support.score - own.support.score > 2 * margin * SCORE_ERROR:
            return None
    if previous.model and not added and len(kept) == len(previous.shares):
        return Clustering(previous.algorithm, labels, previous.model)
    return Clustering(previous.algorithm, labels, smoothing.centres_of(found.fitter, labels).model)


def _new_groups(cells: Ints, shares: Floats) -> list[int]:
    """`cells` counts the rows by their group in the new fit, and by their earlier cluster."""

    def expected(sizes: Ints) -> Floats:
        return np.asarray(shares / shares.sum() * max(sizes.sum(), 1))

    def misfit(sizes: Ints) -> float:
        return float((np.square(sizes - expected(sizes)) / expected(sizes)).sum())

    def gain(group: int) -> float:
        own, rest = cells[group], sizes - cells[group]
        is_surplus = np.minimum(own, sizes - expected(rest)).clip(0).sum() > own.sum() / 2
        # Otherwise it is an earlier cluster that has grown.
        leaves_home = (rest > expected(rest) / 2)[own.argmax()]
        return misfit(sizes) - misfit(rest) if is_surplus and leaves_home else 0

    sizes, added = cells.sum(axis=0), list[int]()
    while others := sorted({*range(len(cells))} - {*added}):
        if gain(best := max(others, key=gain)) <= _SWOLLEN:
            break
        sizes, added = sizes - cells[best], [*added, best]
    return added
