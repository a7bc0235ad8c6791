"""How many of the links from each row to its nearest rows stay within a cluster."""

import numpy as np
from scipy.sparse import csr_array

from dendroflow.core.indexes.partitions import LabelledRows
from dendroflow.core.neighbours import nearest_rows
from dendroflow.core.rows import Floats, Ints, distinct_rows
from dendroflow.core.runner import Runner
from dendroflow.core.tiles import Norm

LINKS = 10


def kept_links(rows: LabelledRows, norm: Norm, runner: Runner) -> list[Floats]:
    """For each partition, the share of each cluster's links that end in the same cluster.

    A row links to its nearest distinct rows, and its link to the j-th has strength 1 / j.
    """
    distinct = distinct_rows(rows.points, rows.weights)
    nearest = nearest_rows(distinct.points, LINKS, runner, norm)
    return link_shares(rows, nearest, distinct.inverse, distinct.weights)


def link_shares(rows: LabelledRows, nearest: Ints, inverse: Ints, weights: Floats) -> list[Floats]:
    """`kept_links`, from each distinct row's `nearest` and `weights`, and each row's place."""
    (count, links), ends = nearest.shape, nearest.ravel()
    if not links:
        return [np.full(codes.max() + 1, np.nan) for codes in rows.codes]
    starts = np.arange(count + 1) * links
    strength = 1 / np.arange(1, links + 1)
    strengths = np.tile(strength / strength.sum(), count)
    graph = csr_array((strengths / weights[ends], ends, starts), (count, count))
    shares = []
    for codes in rows.codes:
        # Copies of a row may lie in several clusters, so a link can end partly in each.
        members = csr_array((rows.weights, (inverse, codes)))
        shares.append((members * (graph @ members)).sum(axis=0) / members.sum(axis=0))
    return shares
