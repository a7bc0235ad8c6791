"""Flat clusters from a linkage matrix."""

import operator

import numpy as np
from numpy.typing import ArrayLike

from dendroflow.core.lanes import kernel
from dendroflow.core.rows import Floats, Ints, as_numbers, as_weights

UNCLUSTERED = -1


def cut(
    Z: ArrayLike,
    k: int | None = None,
    *,
    height: float | None = None,
    min_size: float = 0,
    weights: ArrayLike | None = None,
    rows: int | None = None,
) -> Ints:
    """Labels the rows of a tree from 0, in the order in which their clusters first appear.

    Args:
        Z: A linkage matrix.
        k: Gives exactly this many clusters, by undoing the last merges.
        height: In place of k: keeps each cluster that holds no merge above this height.
        min_size: A smaller cluster does not count, and its rows get -1. With k, the cut is the
            highest that has k clusters of this size.
        weights: The rows' weights, where they should count towards `min_size`.
        rows: The number of rows, for a tree that stopped above one cluster.

    Example:
        >>> from dendroflow import linkage
        >>> cut(linkage([[0], [1], [5], [6]]), 2).tolist()
        [0, 0, 1, 1]
    """
    if (k is None) == (height is None):
        raise ValueError("give either k or height")
    matrix = as_numbers(Z, "Z")
    children, count = _children(matrix, rows)
    sizes = np.concatenate([as_weights(weights, count), np.zeros(len(matrix))])
    tops = np.concatenate([np.full(count, -np.inf), matrix[:, 2]])
    _gather_upwards(children, sizes, tops)
    counts = sizes >= min_size
    if k is not None:
        is_kept = np.arange(len(matrix)) < _merges_to_keep(children, counts, operator.index(k))
    elif height is None or np.isnan(height):
        raise ValueError("height must be a number, not nan")
    else:
        is_kept = tops[count:] <= height
    labels = np.empty(count, np.int64)
    _label_rows(
        children, is_kept, counts, np.arange(len(sizes)), np.full(len(sizes), UNCLUSTERED), labels
    )
    return labels


def _children(matrix: Floats, rows: int | None) -> tuple[Ints, int]:
    if matrix.ndim != 2 or matrix.shape[1] != 4:
        raise ValueError(f"Z must be a linkage matrix with 4 columns, but has shape {matrix.shape}")
    count = len(matrix) + 1 if rows is None else rows
    children = matrix[:, :2].astype(np.int64)
    is_known = (children >= 0) & (children < count + np.arange(len(matrix))[:, None])
    if not is_known.all() or np.bincount(children.ravel(), minlength=1).max() > 1:
        raise ValueError(f"Z is not a tree of {count} rows: if it stopped early, pass rows=")
    return children, count


def _merges_to_keep(children: Ints, counts: np.ndarray, k: int) -> int:
    rows = len(counts) - len(children)
    changes = counts[rows:].astype(np.int64) - counts[children[:, 0]] - counts[children[:, 1]]
    clusters = np.cumsum(np.concatenate([[counts[:rows].sum()], changes]))
    fitting = np.flatnonzero(clusters == k)
    if k < 1 or not fitting.size:
        size = "" if counts.all() else " of min_size"
        low, high = max(clusters.min(), 1), clusters.max()
        offer = f"from {low} to {high} clusters" if high else "no cluster"
        raise ValueError(f"k is {k}, but the cuts of this tree have {offer}{size}")
    return int(fitting[-1])


@kernel
def _gather_upwards(children: Ints, sizes: Floats, tops: Floats) -> None:
    rows = len(sizes) - len(children)
    for at in range(len(children)):
        a, b = children[at, 0], children[at, 1]
        sizes[rows + at] = sizes[a] + sizes[b]
        tops[rows + at] = max(tops[rows + at], tops[a], tops[b])


@kernel
def _label_rows(
    children: Ints, is_kept: np.ndarray, counts: np.ndarray, roots: Ints, names: Ints, labels: Ints
) -> None:
    for at in range(len(children) - 1, -1, -1):
        if is_kept[at]:
            roots[children[at, 0]] = roots[children[at, 1]] = roots[len(labels) + at]
    named = 0
    for row in range(len(labels)):
        root = roots[row]
        if counts[root] and names[root] == UNCLUSTERED:
            names[root] = named
            named += 1
        labels[row] = names[root]
