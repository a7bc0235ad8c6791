"""The facts behind the pairwise indexes, from a square matrix of distances."""

import numpy as np
from scipy.sparse import csr_array

from dendroflow.core.indexes.connectivity import LINKS, link_shares
from dendroflow.core.indexes.definitions import INDEXES, Facts, Needs
from dendroflow.core.indexes.partitions import LabelledRows, own_weight, totals
from dendroflow.core.indexes.silhouette import silhouettes
from dendroflow.core.indexes.sums import ClusterSums
from dendroflow.core.precomputed import PRECOMPUTED, row_blocks
from dendroflow.core.rows import Floats, Ints

_FROM_PAIRS = Needs.SILHOUETTES | Needs.PAIR_SUMS | Needs.EXTREMES | Needs.LINKS


def needs_coordinates(index: str) -> bool:
    return not INDEXES[index].needs & _FROM_PAIRS


def sizes_alone(weights: Floats, codes: Ints, metric: str) -> Facts:
    """The first facts about clusters that have no centroids."""
    sums = ClusterSums.of(np.empty((len(codes), 0)), weights, codes, codes.max() + 1, full=False)
    return Facts(sums, metric, scale=1.0)


def matrix_facts(rows: LabelledRows, needs: Needs) -> list[Facts]:
    """`rows.points` holds each row's distances to all rows."""
    facts = [_pair_facts(rows.points, rows.weights, codes) for codes in rows.codes]
    if Needs.LINKS in needs:
        for one, shares in zip(facts, _kept_links(rows), strict=True):
            one.kept_links = shares
    return facts


def _pair_facts(matrix: Floats, weights: Floats, codes: Ints) -> Facts:
    count = len(codes)
    facts = sizes_alone(weights, codes, PRECOMPUTED)
    members = csr_array((weights, (codes, np.arange(count))))
    summed = members @ matrix
    values = silhouettes(summed, codes, own_weight(weights), facts.sums.weight)
    facts.silhouette, facts.pair_sums = float(weights @ values) / facts.n, members @ summed.T
    facts.gap, facts.diameter = np.inf, 0.0
    for block in row_blocks(count):
        is_within = codes[block, None] == codes
        facts.gap = matrix[block].min(where=~is_within, initial=facts.gap)
        facts.diameter = matrix[block].max(where=is_within, initial=facts.diameter)
    return facts


def _kept_links(rows: LabelledRows) -> list[Floats]:
    # Rows at distance 0 are copies of the first of them.
    firsts, inverse = np.unique(rows.points.argmin(axis=1), return_inverse=True)
    nearest = np.empty((len(firsts), min(LINKS, len(firsts) - 1)), np.int64)
    for at, row in enumerate(firsts):
        distances = rows.points[row, firsts]
        distances[at] = np.inf
        near = np.argpartition(distances, nearest.shape[1])[: nearest.shape[1]]
        nearest[at] = near[np.argsort(distances[near], kind="stable")]
    return link_shares(rows, nearest, inverse, totals(inverse, rows.weights, len(firsts)))
