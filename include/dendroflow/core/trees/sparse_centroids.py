"""Ward's method on sparse rows: each round works on the centroids, which are sparse rows too.

Together they never hold more values than the rows do.
"""

from typing import Any

import numpy as np

from dendroflow.core.lanes import inlined, routine
from dendroflow.core.metrics.sparse import scaled_as_given
from dendroflow.core.rows import Floats, Ints
from dendroflow.core.sparse_tiles import STOP, SparseNorm, entries
from dendroflow.core.trees.clusters import Clusters, clusters_after
from dendroflow.core.trees.graph import Graph, root_and_share
from dendroflow.core.trees.methods import AVERAGE, WARD, Rule, from_centres


def round_after(rule: Rule, points: Floats, weights: Floats, pairs: Ints) -> tuple[Rule, Clusters]:
    """`clusters_after`, with the rule whose norm holds their rows."""
    norm = rule.norm
    if rule.method != WARD or not isinstance(norm, SparseNorm) or not len(pairs):
        return rule, clusters_after(rule, points, weights, pairs)
    from scipy.sparse import csr_array

    groups = clusters_after(Rule(AVERAGE, norm), points, weights, pairs)
    rows = csr_array((norm.values, norm.columns, np.append(0, points[:, STOP]).astype(np.int64)))
    means = csr_array((groups.shares, groups.members, groups.starts)) @ rows
    (centres, norm, _), count = scaled_as_given(means.sorted_indices()), len(groups.rows)
    return Rule(WARD, norm), groups._replace(
        centres=centres,
        terms=0.5 / groups.weights,
        starts=np.arange(count + 1),
        points=centres,
        shares=np.ones(count),
        members=groups.members[:0],
    )


@routine
def between_centres(
    method: int, norm: SparseNorm, clusters: Clusters, graph: Graph, first: int, second: int
) -> Any:
    """Adds up the difference of two nodes' centroids, and then clears it as it sums the squares."""
    nodes, difference, squares = graph.nodes, norm.scratch.row_values, 0.0
    for step in range(4):
        node, sign = nodes[second if step % 2 else first], -1.0 if step % 2 else 1.0
        member = np.int64(node.head)
        for _ in range(node.members):
            if step < 2:
                share = sign * root_and_share(method, nodes, member)[1]
                for entry in entries(clusters.centres[member]):
                    difference[norm.columns[entry]] += share * norm.values[entry]
            else:
                squares += _take_squares(difference, norm, clusters.centres[member])
            member = np.int64(nodes[member].next)
    return from_centres(method, squares, nodes[first].term + nodes[second].term)


@inlined
def _take_squares(difference: Floats, norm: SparseNorm, point: Floats) -> float:
    squares = 0.0
    for entry in entries(point):
        squares += difference[norm.columns[entry]] ** 2
        difference[norm.columns[entry]] = 0.0
    return squares
