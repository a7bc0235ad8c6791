"""How much the rows thin out along the line between each two clusters' centres.

A projection pools a whole boundary and sheds irrelevant columns, so it finds valleys that balls
miss. It cannot see those between curved clusters.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist

from dendroflow.core.algorithms.rescaling import MAX_COLUMNS, principal_axes
from dendroflow.core.choice.valleys import shortfall
from dendroflow.core.rows import Floats, Ints

_SHALLOW_DIP = 0.8
"""Slices of one curved shape dip to about this share of their centres' density."""
# The centres are 10 bins apart, with 3 more bins beyond each. A window is 4 bins wide.
_BINS, _BETWEEN, _WINDOW = 16, 10, 4


class Dips(NamedTuple):
    """Shape (k, k). Each compares the emptiest window between two centres with the lighter one."""

    ratio: Floats
    """Of their rows. From about 1 up, there is no dip."""
    depth: Floats
    """In standard errors."""


class DipScorer:
    def __init__(self, rows: Floats) -> None:
        rows = rows - rows.mean(axis=0)
        if rows.shape[1] > MAX_COLUMNS:
            rows = rows @ principal_axes(rows, min(MAX_COLUMNS, max(len(rows) // 5, 1)))
        spread = rows.std(axis=0)
        self._rows = rows / np.where(spread > 0, spread, 1)
        self._scatter = self._rows.T @ self._rows / len(rows)

    def dips(self, labels: Ints) -> Dips:
        """Along Fisher's discriminants. Every cluster from 0 up must have a row."""
        k, along = labels.max() + 1, self._along(labels)
        bins = np.clip(along * _BETWEEN + (_BINS - _BETWEEN) // 2, 0, _BINS - 1).astype(np.int64)
        cells = (labels[:, None] * k + np.arange(k)) * _BINS + bins
        counts = np.bincount(cells.ravel(), minlength=k * k * _BINS).reshape(k, k, _BINS)
        running = np.cumsum(counts + counts.transpose(1, 0, 2)[:, :, ::-1], axis=2)
        windows = running[:, :, _WINDOW:] - running[:, :, :-_WINDOW]
        centre, between = windows[:, :, [0, _BETWEEN]].min(axis=2), windows[:, :, 3:8].min(axis=2)
        ratio, depth = (between + 1) / (centre + 1), shortfall(_SHALLOW_DIP * centre, between)
        np.fill_diagonal(ratio, 0)
        np.fill_diagonal(depth, np.inf)
        return Dips(ratio, depth)

    def _along(self, labels: Ints) -> Floats:
        """How far each row lies from its own centre, at 0, towards each other, at 1."""
        (count, columns), members = self._rows.shape, labels == np.arange(labels.max() + 1)[:, None]
        sizes = members.sum(axis=1)
        means = members @ self._rows / sizes[:, None]
        within = self._scatter - (means.T * sizes) @ means / count
        # Shrunk where rows are few beside columns.
        ridge = (np.maximum(within.diagonal(), 0) + 1e-3) * columns / count + 1e-6
        directions = np.linalg.solve(within + np.diag(ridge), means.T)
        products = means @ directions
        squares = products.diagonal()[:, None] + products.diagonal() - 2 * products
        scores = self._rows @ directions - products[labels]
        own = scores[np.arange(count), labels]
        return np.asarray((scores - own[:, None]) / np.maximum(squares, 1e-12)[labels])


def linking_dips(rows: Floats, labels: Ints, pairs: Ints) -> Floats:
    """The depths of the k - 1 shallowest dips between these pairs that link all clusters.

    There would also be a dip between two arcs of a ring, so a hollow cluster has none.
    """
    k = labels.max() + 1
    depths = np.array([_pair_depth(rows, labels, pair) for pair in pairs])
    is_hollow = np.array([_is_hollow(rows[labels == cluster]) for cluster in range(k)])
    depths = np.where(is_hollow[pairs].any(axis=1), np.minimum(depths, 0), depths)
    lift = 1 - depths.min()  # The spanning tree reads a zero as no edge.
    tree = minimum_spanning_tree(coo_array((depths + lift, tuple(pairs.T)), (k, k)))
    return np.sort(tree.data - lift)


def _pair_depth(rows: Floats, labels: Ints, pair: Ints) -> float:
    """By the covariance of these two alone, as a mixture's components may differ in theirs."""
    is_second = labels == pair[1]
    is_either = is_second | (labels == pair[0])
    return float(DipScorer(rows[is_either]).dips(is_second[is_either].astype(np.int64)).depth[0, 1])


def _is_hollow(cluster: Floats) -> bool:
    """Whether rows are sparser around the cluster's centre than around a typical one of them."""
    count = min(max(len(cluster) // 10, 5), len(cluster) - 1)
    places = np.vstack([cluster.mean(axis=0), cluster[:: max(len(cluster) // 50, 1)]])
    radii = np.partition(cdist(places, cluster), count, axis=1)[:, count]
    return bool(radii[0] > np.median(radii[1:]))
