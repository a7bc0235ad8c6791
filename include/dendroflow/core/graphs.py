"""Undirected graphs as symmetric sparse matrices: from edges or near rows, and their modularity."""

import numpy as np
from scipy.sparse import csr_array

from dendroflow.core.rows import SQUARED, Floats, Ints
from dendroflow.core.runner import PARTS_PER_SLOT, Runner
from dendroflow.core.trees.clusters import clusters_after
from dendroflow.core.trees.kdtree import in_space_order
from dendroflow.core.trees.links import block_bounds
from dendroflow.core.trees.methods import rule_for
from dendroflow.core.trees.neighbours import list_neighbours, search_all

MOST_EDGES = 5_000_000
_LEAST_SIMILARITY = 1e-9  # An outlier keeps its links, however weak.


def undirected(first: Ints, second: Ints, weights: Floats, nodes: int) -> csr_array:
    """Without self-loops or weights of 0. Of a pair's repeats, the heaviest counts."""
    order = np.argsort(-weights, kind="stable")
    order = order[((first != second) & (weights > 0))[order]]
    low, high = np.sort([first[order], second[order]], axis=0).astype(np.int64)
    kept = np.unique(low * nodes + high, return_index=True)[1]
    upper = csr_array((weights[order][kept], (low[kept], high[kept])), (nodes, nodes))
    return upper + upper.T


def neighbour_graph(
    points: Floats, neighbours: int, sigma: float | None, runner: Runner
) -> tuple[csr_array, float]:
    """Links distinct rows to their nearest by exp(-d² / 2σ²), in linear memory. Also gives σ."""
    # The k-d tree is several times quicker than `nearest_rows` on many rows of few columns. It
    # breaks ties otherwise, so the indexes and `choose_k` would change if they used it.
    rows, rule = len(points), rule_for("single", SQUARED)
    length = min(neighbours, rows - 1)
    singles = clusters_after(rule, points, np.ones(rows), np.zeros((0, 2), np.int64))
    tree, singles = in_space_order(singles)
    bounds = block_bounds(singles.starts)
    search = search_all(rule, singles, tree, np.full(rows, length), bounds)
    blocks = range(len(bounds) - 1)
    size = -(-len(blocks) // (PARTS_PER_SLOT * runner.slots))
    parts = [blocks[start : start + size] for start in blocks[::size]]
    lists = [found for found, _ in runner.map(list_neighbours, search, parts)]
    ends, squares = (np.concatenate(each) for each in zip(*lists, strict=True))
    sigma = sigma or float(np.sqrt(squares[length - 1 :: length]).mean())
    weights = np.maximum(np.exp(-squares / (2 * sigma**2)), _LEAST_SIMILARITY)
    return undirected(np.repeat(singles.rows, length), singles.rows[ends], weights, rows), sigma


def modularity(graph: csr_array, labels: Ints) -> float:
    """The share of the weight that lies within clusters, less that share under random rewiring."""
    edges = graph.tocoo()
    inside = edges.data[labels[edges.row] == labels[edges.col]].sum()
    volumes, total = np.bincount(labels[edges.row], edges.data), edges.data.sum()
    return float(inside / total - np.square(volumes / total).sum())
