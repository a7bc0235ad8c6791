"""The graph that chains walk: each cluster's list of neighbours, kept valid through merges.

Every cluster has a list and a radius within which no unlisted cluster lies. A listed distance is
exact or a lower bound. The round's clusters are the first nodes, and each merge adds one.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dendroflow.core.lanes import inlined, kernel, routine
from dendroflow.core.rows import Floats, Ints
from dendroflow.core.trees.clusters import Clusters
from dendroflow.core.trees.methods import (
    COMPLETE,
    WARD,
    WEIGHTED,
    Rule,
    move_centre,
    share_of,
    union_term,
)
from dendroflow.core.trees.neighbours import Lists

_NODE = np.dtype(
    [
        ("parent", "i4"),
        ("slot", "i4"),  # Not in use, but part of saved checkpoints.
        ("share", "f8"),  # How much it counts in its parent, for weighted linkage.
        ("members", "i4"),  # The round's clusters within it: `head` to `tail` along `next`.
        ("head", "i4"),
        ("tail", "i4"),
        ("next", "i4"),
        ("points", "i4"),
        ("status", "i4"),
        ("start", "i8"),  # Its list in the pool.
        ("stop", "i8"),
        ("radius", "f8"),
        ("weight", "f8"),
        ("term", "f8"),
    ],
    align=True,
)
_ENTRY = np.dtype([("node", "i4"), ("exact", "i4"), ("distance", "f8")], align=True)
"""`exact` counts the neighbour's members whose distance is known: all of them, or it is a bound."""

NODES, POOL_END, DEPTH, NEXT_START, BUDGET = range(5)
"""The places in `counters`."""


class Graph(NamedTuple):
    """The whole state of the merge step."""

    nodes: NDArray[np.void]
    is_merged: NDArray[np.bool_]
    """Says what `parent` does, from an array small enough to stay in the cache."""
    pool: NDArray[np.void]
    centres: Floats
    """A node's centre is at its tail. Empty where distances come from points."""
    chain: Ints
    steps: Floats
    """The distance from each node of the chain to the one before it."""
    counters: Ints


class ListScratch(NamedTuple):
    """One thread's."""

    slots: NDArray[np.int32]
    """Each node's place in the list being written, plus 1; otherwise 0."""
    covered: Floats


class Neighbourhoods(NamedTuple):
    """What a pass found."""

    lists: Lists
    slots: Ints
    radii: Floats
    is_exact: bool
    """Otherwise the listed distances are lower bounds."""


def new_graph(rule: Rule, clusters: Clusters, found: Neighbourhoods, budget: int) -> Graph:
    """`budget` is how many pairs of points may go to measuring large clusters on one thread."""
    count, entries = len(clusters.rows), len(found.lists.distances)
    graph = Graph(
        nodes=np.zeros(2 * count, _NODE),
        is_merged=np.zeros(2 * count, bool),
        pool=np.zeros(entries + entries // 2 + 2 * count, _ENTRY),
        centres=clusters.centres[: 0 if rule.needs_points else count].copy(),
        chain=np.zeros(count, np.int64),
        steps=np.zeros(count),
        counters=np.array([count, entries, 0, 0, budget]),
    )
    _load(clusters, found, graph)
    return graph


@kernel
def _load(clusters: Clusters, found: Neighbourhoods, graph: Graph) -> None:
    lists, slots, radii, is_exact = found
    for at in range(len(lists.distances)):
        entry = graph.pool[at]
        entry.node, entry.distance = lists.neighbours[at], lists.distances[at]
        entry.exact = is_exact
    for at in range(len(clusters.rows)):
        node = graph.nodes[at]
        node.parent = node.head = node.tail = at
        node.share, node.members = 1.0, 1
        node.points = clusters.starts[at + 1] - clusters.starts[at]
        node.start, node.stop = slots[at], slots[at + 1]
        node.radius = radii[at]
        node.weight, node.term = clusters.weights[at], clusters.terms[at]


@inlined
def root_and_share(method: int, nodes: NDArray[np.void], first: int) -> tuple[int, float]:
    """The standing node that holds a node, and how much the node counts in it.

    Threads may shorten the same path at once, except under weighted linkage.
    """
    at, share = first, 1.0
    while nodes[at].parent != at:
        node = nodes[at]
        above = nodes[node.parent]
        if method == WEIGHTED:
            node.share *= above.share
            share *= node.share
        at = node.parent = above.parent
    return at, share if method == WEIGHTED else nodes[first].weight / nodes[at].weight


@routine
def refresh_list(rule: Rule, graph: Graph, scratch: ListScratch, owner: int) -> None:
    """Folds the entries of neighbours that have merged into one entry for each standing node."""
    nodes, radius, (slots, covered) = graph.nodes, graph.nodes[owner].radius, scratch
    listed = graph.pool[nodes[owner].start : nodes[owner].stop]
    length, whole = 0, 1.0 if rule.method == WARD else 1 - 1e-9
    for at in range(len(listed)):
        name, exact, distance = listed[at].node, listed[at].exact, listed[at].distance
        if not graph.is_merged[np.uintp(name)]:
            listed[length], covered[length] = listed[at], -1.0
            length += 1
            continue
        root, share = root_and_share(rule.method, nodes, np.int64(name))
        if root == owner:
            continue
        if not slots[root]:
            entry, covered[length] = listed[length], 0.0
            entry.node, entry.exact = root, 0
            entry.distance = np.inf if rule.method == WARD else 0.0
            slots[root] = length = length + 1
        entry = listed[slots[root] - 1]
        entry.distance = blend(rule, entry.distance, distance, share)
        entry.exact += 0 if rule.method == WARD else exact
        covered[slots[root] - 1] += share
    for at in range(length):
        if covered[at] < 0:
            continue
        entry = listed[at]
        slots[entry.node] = 0
        # What no entry covers lies beyond the radius. The margin keeps rounding out of the bound.
        if entry.exact < nodes[entry.node].members and covered[at] < whole:
            entry.distance = blend(rule, entry.distance, radius, 1 - covered[at])
    nodes[owner].stop = nodes[owner].start + length


@inlined
def blend(rule: Rule, so_far: float, distance: float, share: float) -> float:
    """Takes one more part of a cluster into a distance to it, or under Ward into a bound."""
    if rule.method == COMPLETE:
        return max(so_far, distance)
    return min(so_far, distance) if rule.method == WARD else so_far + share * distance


@routine
def join(rule: Rule, graph: Graph, scratch: ListScratch, first: int, second: int) -> None:
    """Adds the node of two nodes whose lists are fresh."""
    a, b, name = graph.nodes[first], graph.nodes[second], graph.counters[NODES]
    if graph.counters[POOL_END] + (a.stop - a.start) + (b.stop - b.start) > len(graph.pool):
        compact_pool(graph)
    graph.nodes[name].start = graph.counters[POOL_END]
    join_lists(rule, graph, scratch, first, second, name)
    graph.counters[POOL_END] = graph.nodes[name].stop
    add_union(rule, graph, first, second)


@routine
def add_union(rule: Rule, graph: Graph, first: int, second: int) -> None:
    nodes, name = graph.nodes, graph.counters[NODES]
    a, b, union = nodes[first], nodes[second], nodes[name]
    a.share = share_of(rule.method, a.weight, b.weight)
    b.share = share_of(rule.method, b.weight, a.weight)
    a.parent = b.parent = union.parent = name
    graph.is_merged[first] = graph.is_merged[second] = True
    union.share, union.weight = 1.0, a.weight + b.weight
    union.members, union.points = a.members + b.members, a.points + b.points
    union.head, union.tail, nodes[a.tail].next = a.head, b.tail, b.head
    graph.counters[NODES] += 1
    if len(graph.centres):
        squares = move_centre(graph.centres[b.tail], graph.centres[a.tail], a.share)
        union.term = union_term(rule.method, (a.weight, b.weight), (a.term, b.term), squares)


@routine
def join_lists(
    rule: Rule, graph: Graph, scratch: ListScratch, first: int, second: int, name: int
) -> None:
    """Writes the list of the future node `name`, from the `start` that it has been given."""
    nodes, pool, slots = graph.nodes, graph.pool, scratch.slots
    a, b, union = nodes[first], nodes[second], nodes[name]
    share_a, share_b = (
        share_of(rule.method, a.weight, b.weight),
        share_of(rule.method, b.weight, a.weight),
    )
    weight_a = 1.0 if rule.method in (COMPLETE, WARD) else share_a
    union.radius, end = blend(rule, weight_a * a.radius, b.radius, share_b), union.start
    for at in range(b.start, b.stop):
        slots[pool[at].node] = at - b.start + 1
    for at in range(a.start, a.stop):
        mine = pool[at]
        if mine.node != second:
            exact, distance = 0, b.radius
            if slots[mine.node]:
                theirs = pool[b.start + slots[mine.node] - 1]
                distance, slots[mine.node] = theirs.distance, 0
                if rule.method != WARD and mine.exact == theirs.exact == nodes[mine.node].members:
                    exact = mine.exact
            pool[end].node, pool[end].exact = mine.node, exact
            pool[end].distance = blend(rule, weight_a * mine.distance, distance, share_b)
            end += 1
    for at in range(b.start, b.stop):
        theirs = pool[at]
        if slots[theirs.node] and theirs.node != first:
            pool[end].node, pool[end].exact = theirs.node, 0
            pool[end].distance = blend(rule, weight_a * a.radius, theirs.distance, share_b)
            end += 1
        slots[theirs.node] = 0
    union.stop = end


@routine
def compact_pool(graph: Graph) -> None:
    """Closes the gaps that merged nodes left. Lists lie in the order of their nodes."""
    end = 0
    for name in range(graph.counters[NODES]):
        node = graph.nodes[name]
        if node.parent == name:
            start, node.start = node.start, end
            for at in range(start, node.stop):
                graph.pool[end] = graph.pool[at]
                end += 1
            node.stop = end
    graph.counters[POOL_END] = end


@kernel
def floor(graph: Graph) -> float:
    """A height below which no merge is left to make."""
    lowest = np.inf
    for name in range(graph.counters[NODES]):
        node = graph.nodes[name]
        if node.parent == name:
            lowest = min(lowest, node.radius)
            for entry in graph.pool[node.start : node.stop]:
                lowest = min(lowest, entry.distance)
    return lowest
