"""A tree that has a given partition among its cuts."""

import numpy as np

from dendroflow.core.metrics import METRICS, embed, metric_name
from dendroflow.core.metrics.coordinates import latitudes_and_longitudes
from dendroflow.core.rows import Floats, Ints, as_weights
from dendroflow.core.trees.build import build_tree


def constrained_linkage(
    rows: Floats, labels: Ints, method: str, metric: str, weights: Floats | None = None
) -> Floats:
    """The exact tree of each cluster, under a tree of the clusters' centres.

    The merges of centres are raised above all the others, so that a cut by height finds the
    clusters too.
    """
    count, sizes, metric = len(rows), np.bincount(labels), metric_name(metric)
    weights = as_weights(weights, count)
    merges: list[Floats] = []
    roots, centres = [], []
    for cluster in range(len(sizes)):
        members = np.flatnonzero(labels == cluster)
        first = count + sum(map(len, merges))
        nodes = np.append(members, first + np.arange(len(members) - 1))
        own = build_tree(rows[members], method, metric, weights=weights[members])
        merges.append(_on_nodes(own.matrix, nodes))
        roots.append(nodes[-1])
        centres.append(_centre(rows[members], weights[members], metric))
    # A running maximum keeps a merge after its parts, where the method has inversions.
    levels = np.concatenate([np.maximum.accumulate(each[:, 2]) for each in merges])

    top = build_tree(np.array(centres), method, metric, weights=np.bincount(labels, weights)).matrix
    top[:, 2] = np.maximum(top[:, 2], 1.001 * levels.max(initial=0.0))
    for merge in top:
        merge[3] = sizes[merge[:2].astype(int)].sum()
        sizes = np.append(sizes, merge[3])
    merges.append(_on_nodes(top, np.append(roots, count + len(levels) + np.arange(len(top)))))

    order = np.append(np.argsort(levels, kind="stable"), np.arange(len(levels), count - 1))
    numbers = np.append(np.arange(count), count + np.argsort(order))
    return _on_nodes(np.concatenate(merges)[order], numbers)


def _on_nodes(matrix: Floats, nodes: Ints) -> Floats:
    children = np.sort(nodes[matrix[:, :2].astype(np.int64)], axis=1)
    return np.column_stack([children, matrix[:, 2:]])


def _centre(rows: Floats, weights: Floats, metric: str) -> Floats:
    if not METRICS[metric].is_spherical:
        return np.asarray(np.average(rows, axis=0, weights=weights))
    mean = np.average(embed(rows, metric).points, axis=0, weights=weights)
    if metric == "haversine":
        return np.asarray(latitudes_and_longitudes(mean)[0])
    return np.asarray(mean if mean.any() else rows[0])  # Opposite rows have no mean direction.
