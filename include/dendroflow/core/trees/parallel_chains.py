"""Follows thousands of chains at once, as ParChain does, so that threads share the merge step.

Each step walks the known nearest neighbours, which is cheap and serial. Threads then join the
lists of the reciprocal pairs, and search the lists of the nodes where a walk ended. A search
reads only what no thread writes, so the number of threads changes no bit.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dendroflow.core.lanes import inlined, kernel
from dendroflow.core.rows import Floats, Ints
from dendroflow.core.runner import Threads
from dendroflow.core.trees.chains import FREE, WAITING, Scratch, nearest_node, new_scratch
from dendroflow.core.trees.clusters import Clusters
from dendroflow.core.trees.graph import (
    BUDGET,
    NODES,
    POOL_END,
    Graph,
    add_union,
    compact_pool,
    join_lists,
    refresh_list,
)
from dendroflow.core.trees.merges import Merges, record
from dendroflow.core.trees.methods import Rule

CHAINS = 4096
FEWEST_CHAINS = 16
"""Fewer are not worth a step, and are left to the next lap, or to `follow_chains`."""

_STEP, _CURSOR, _ACTIVE, _LAP_SEARCHES, _IS_DONE = range(5)
"""The places in `counters`."""


class Chains(NamedTuple):
    """The state between steps, beside the graph."""

    nearest: NDArray[np.int32]
    """Each node's nearest neighbour, unless that has merged since. -1 where none is known."""
    distances: Floats
    """To that neighbour. It stays a lower bound, as no merge brings clusters nearer."""
    claimed: NDArray[np.int32]
    """The last step that gave the node to a thread."""
    starts: Ints
    counters: Ints


def new_chains(graph: Graph) -> Chains:
    nodes = len(graph.nodes)
    nearest, claimed = np.full(nodes, -1, np.int32), np.zeros(nodes, np.int32)
    starts, counters = np.zeros(CHAINS, np.int64), np.zeros(5, np.int64)
    return Chains(nearest, np.full(nodes, -np.inf), claimed, starts, counters)


class Stepper:
    def __init__(
        self, rule: Rule, clusters: Clusters, graph: Graph, chains: Chains, threads: Threads
    ) -> None:
        self._given, self._threads = (rule, clusters, graph, chains), threads
        self._scratches = [new_scratch(clusters) for _ in range(threads.slots)]

    def step(self, merges: Merges, _quota: int) -> bool:
        """Returns whether too few chains are left. A step is never cut short by the quota."""
        rule, clusters, graph, chains = self._given
        if not chains.counters[_IS_DONE]:
            searches, pairs = np.empty(CHAINS, np.int64), np.empty((CHAINS, 2), np.int64)
            searched, paired = _walk_all(graph, chains, FEWEST_CHAINS, searches, pairs)
            parts = range(min(len(self._scratches), (searched + paired) // FEWEST_CHAINS + 1))
            work = searches[:searched], pairs[:paired], len(parts)
            graph.counters[BUDGET] -= sum(self._threads.map(self._work, work, parts))
            _apply(rule, clusters.rows, graph, chains, *work[:2], merges)
        return bool(chains.counters[_IS_DONE])

    def _work(self, work: tuple[Ints, Ints, int], part: int) -> int:
        return int(_search_and_join(*self._given, self._scratches[part], *work, part))


@kernel
def _walk_all(
    graph: Graph, chains: Chains, fewest: int, searches: Ints, pairs: Ints
) -> tuple[int, int]:
    """Walks the active chains, and new ones from a cursor that makes laps of the nodes."""
    nodes, counters = graph.nodes, chains.counters
    counters[_STEP] += 1
    if len(graph.pool) - graph.counters[POOL_END] < len(graph.pool) // 16:
        compact_pool(graph)
    earlier, taken, searched, paired = counters[_ACTIVE], 0, 0, 0
    while searched + paired < len(searches):
        if taken < earlier:
            start, taken = chains.starts[taken], taken + 1
        elif counters[_CURSOR] < graph.counters[NODES]:
            start, counters[_CURSOR] = counters[_CURSOR], counters[_CURSOR] + 1
        else:
            break
        end, is_pair = _walk(graph, chains, start)
        if end < 0:
            continue
        if is_pair:
            other, union = chains.nearest[end], nodes[graph.counters[NODES] + paired]
            room = nodes[end].stop - nodes[end].start + nodes[other].stop - nodes[other].start
            if graph.counters[POOL_END] + room > len(graph.pool):
                continue
            union.start = graph.counters[POOL_END]
            graph.counters[POOL_END] += room
            pairs[paired, 0], pairs[paired, 1], paired = end, other, paired + 1
            chains.claimed[other] = counters[_STEP]
        else:
            searches[searched], searched = end, searched + 1
        chains.claimed[end], chains.starts[searched + paired - 1] = counters[_STEP], start
    counters[_ACTIVE] = searched + paired
    counters[_LAP_SEARCHES] += searched
    if counters[_ACTIVE] < fewest:
        # A lap visits every node, so it must find work for a fair share of them.
        counters[_IS_DONE] = counters[_LAP_SEARCHES] <= graph.counters[NODES] // 500
        counters[_CURSOR] = counters[_LAP_SEARCHES] = 0
    return searched, paired


@inlined
def _walk(graph: Graph, chains: Chains, start: Any) -> tuple[int, bool]:
    """The node that needs a search or that has met its pair, or -1 where the chain must wait."""
    nodes, at, step = graph.nodes, start, chains.counters[_STEP]
    if graph.is_merged[start]:
        return -1, False
    while nodes[at].status == FREE and chains.claimed[at] != step:
        ahead = np.int64(chains.nearest[at])
        if ahead < 0 or graph.is_merged[ahead]:
            return at, False
        is_pair = chains.nearest[ahead] == at or chains.distances[at] <= chains.distances[ahead]
        if is_pair and nodes[ahead].status == FREE and chains.claimed[ahead] != step:
            return at, True
        at = ahead
    while nodes[at].status == WAITING and start != at:
        nodes[start].status, start = WAITING, np.int64(chains.nearest[start])
    return -1, False


@kernel
def _search_and_join(
    rule: Rule,
    clusters: Clusters,
    graph: Graph,
    chains: Chains,
    scratch: Scratch,
    searches: Ints,
    pairs: Ints,
    parts: int,
    part: int,
) -> int:
    """One thread's share of a step. Returns what it spent of the budget."""
    spent = 0
    for at in range(part, len(searches), parts):
        node = searches[at]
        found, distance, cost = nearest_node(
            rule, clusters, graph, scratch, node, np.int64(-1), np.inf
        )
        chains.nearest[node], spent = found, spent + cost
        chains.distances[node] = distance
    for at in range(part, len(pairs), parts):
        refresh_list(rule, graph, scratch.lists, pairs[at, 0])
        refresh_list(rule, graph, scratch.lists, pairs[at, 1])
        join_lists(
            rule, graph, scratch.lists, pairs[at, 0], pairs[at, 1], graph.counters[NODES] + at
        )
    return spent


@kernel
def _apply(
    rule: Rule,
    rows: Ints,
    graph: Graph,
    chains: Chains,
    searches: Ints,
    pairs: Ints,
    merges: Merges,
) -> None:
    for node in searches:
        if chains.nearest[node] < 0:
            graph.nodes[node].status = WAITING
    for at in range(len(pairs)):
        first, second = pairs[at, 0], pairs[at, 1]
        tails = graph.nodes[first].tail, graph.nodes[second].tail
        record(merges, rows[tails[0]], rows[tails[1]], chains.distances[first])
        add_union(rule, graph, first, second)
