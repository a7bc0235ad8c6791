"""Merges reciprocal nearest neighbours for as long as a pass's lists can prove them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dendroflow.core.lanes import LANES, inlined, kernel, specialised
from dendroflow.core.rows import Ints
from dendroflow.core.sparse_tiles import SparseNorm
from dendroflow.core.tiles import Norm, row_distance
from dendroflow.core.trees import sparse_centroids
from dendroflow.core.trees.clusters import Clusters
from dendroflow.core.trees.graph import (
    BUDGET,
    DEPTH,
    NEXT_START,
    NODES,
    Graph,
    ListScratch,
    blend,
    join,
    refresh_list,
    root_and_share,
)
from dendroflow.core.trees.links import Block, link_block, new_block, pack_points
from dendroflow.core.trees.merges import Merges, record
from dendroflow.core.trees.methods import Rule, from_centres

FREE, _CHAINED, WAITING = range(3)
_ALWAYS_MEASURED_PAIRS = 2048
_FEW_POINTS = 8  # Too few to fill a panel.


class Scratch(NamedTuple):
    lists: ListScratch
    places: Ints
    pair: Clusters
    block: Block


def new_scratch(clusters: Clusters) -> Scratch:
    points, columns = clusters.points.shape
    pair = clusters._replace(
        starts=np.zeros(3, np.int64), points=np.empty((points, columns)), shares=np.empty(points)
    )
    return Scratch(
        ListScratch(np.zeros(2 * len(clusters.rows), np.int32), np.empty(len(clusters.rows))),
        np.empty(points, np.int64),
        pair,
        new_block(clusters.points, points // 2 + 1),
    )


@kernel
def follow_chains(
    rule: Rule, clusters: Clusters, graph: Graph, scratch: Scratch, merges: Merges, quota: int
) -> bool:
    """Makes up to `quota` merges. Returns whether the lists are used up."""
    nodes, chain, steps, counters = graph.nodes, graph.chain, graph.steps, graph.counters
    while quota:
        depth = counters[DEPTH]
        if depth == 0:
            top = counters[NEXT_START]
            if top == counters[NODES]:
                return True
            counters[NEXT_START] += 1
            if nodes[top].parent == top and nodes[top].status == FREE:
                chain[0], steps[0], counters[DEPTH], nodes[top].status = top, np.inf, 1, _CHAINED
            continue
        top, step = chain[depth - 1], steps[depth - 1]
        previous = chain[depth - 2] if depth > 1 else -1
        nearest, distance, spent = nearest_node(rule, clusters, graph, scratch, top, previous, step)
        counters[BUDGET] -= spent
        if nearest < 0 or nodes[nearest].status == WAITING:
            for waiting in chain[:depth]:
                nodes[waiting].status = WAITING
            counters[DEPTH] = 0
        elif nodes[nearest].status == FREE:
            chain[depth], steps[depth], nodes[nearest].status = nearest, distance, _CHAINED
            counters[DEPTH] += 1
        else:
            # The chain turns back. Only rounding can turn it to a node other than `previous`.
            rows = clusters.rows
            record(merges, rows[nodes[previous].tail], rows[nodes[top].tail], step)
            refresh_list(rule, graph, scratch.lists, previous)
            join(rule, graph, scratch.lists, previous, top)
            counters[DEPTH] -= 2
            quota -= 1
    return False


@inlined
def nearest_node(
    rule: Rule,
    clusters: Clusters,
    graph: Graph,
    scratch: Scratch,
    top: int,
    previous: int,
    step: float,
) -> tuple[int, float, int]:
    """A node's proven nearest neighbour or -1, its distance, and what that took of the budget.

    `previous`, at `step`, wins ties.
    """
    refresh_list(rule, graph, scratch.lists, top)
    nodes, spent = graph.nodes, 0
    listed = graph.pool[nodes[top].start : nodes[top].stop]
    while True:
        best, distance = -1, step
        for at in range(len(listed)):
            if listed[at].distance < distance and listed[at].node != previous:
                best, distance = at, listed[at].distance
        if distance > nodes[top].radius:
            return -1, distance, spent
        if best < 0:
            return previous, step, spent
        entry = listed[best]
        if entry.exact == nodes[entry.node].members:
            return entry.node, distance, spent
        if len(graph.centres):
            entry.distance = _between_centres(
                rule.method, rule.norm, clusters, graph, top, entry.node
            )
        else:
            pairs = np.int64(nodes[top].points) * nodes[entry.node].points
            if pairs > _ALWAYS_MEASURED_PAIRS:
                pairs += LANES * max(nodes[top].points, nodes[entry.node].points)
                # A large cluster that waits is the nearest of thousands, which must wait too.
                if spent + pairs > graph.counters[BUDGET] or nodes[entry.node].status == WAITING:
                    return -1, distance, spent
                spent += pairs
            entry.distance = _between_points(rule, clusters, nodes, scratch, top, entry.node)
        entry.exact = nodes[entry.node].members


@specialised({SparseNorm: sparse_centroids.between_centres})
@inlined
def _between_centres(
    method: int, norm: Norm, clusters: Clusters, graph: Graph, first: int, second: int
) -> float:
    a, b = graph.nodes[first], graph.nodes[second]
    squares = row_distance(graph.centres[a.tail], graph.centres[b.tail], norm)
    return from_centres(method, squares, a.term + b.term)


@inlined
def _between_points(
    rule: Rule,
    clusters: Clusters,
    nodes: NDArray[np.void],
    scratch: Scratch,
    first: int,
    second: int,
) -> float:
    if nodes[first].points > nodes[second].points:
        first, second = second, first
    pair, places, end = scratch.pair, scratch.places, 0
    for side in range(2):
        node = nodes[second if side else first]
        member = np.int64(node.head)
        for _ in range(node.members):
            _, share = root_and_share(rule.method, nodes, member)
            for point in range(clusters.starts[member], clusters.starts[member + 1]):
                places[end], pair.shares[end] = point, share * clusters.shares[point]
                end += 1
            member = np.int64(nodes[member].next)
        pair.starts[side + 1] = end
    split = pair.starts[1]
    if split < _FEW_POINTS:
        link = 0.0
        for b in range(split, end):
            for a in range(split):
                here, there = clusters.points[places[a]], clusters.points[places[b]]
                share = pair.shares[a] * pair.shares[b]
                link = blend(rule, link, row_distance(here, there, rule.norm), share)
        return link
    for at in range(end):
        for column in range(pair.points.shape[1]):
            pair.points[at, column] = clusters.points[places[at], column]
    zero = np.int64(0)  # A literal would compile these routines once more.
    pack_points(pair, zero, zero + 1, scratch.block)
    link_block(rule, pair, (zero, zero + 1), (zero + 1, zero + 2), scratch.block)
    return scratch.block.links[0, 0]
