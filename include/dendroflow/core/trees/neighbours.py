"""The pass: lists the nearest few clusters of each cluster, skipping what a bound rules out."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dendroflow.core.lanes import (
    LANES,
    below,
    first_lane,
    inlined,
    kernel,
    load,
    routine,
    splat,
    store,
    where_below,
)
from dendroflow.core.rows import Floats, Ints
from dendroflow.core.tiles import TILE_ROWS, fill_tile, has_bounds, lane_buffer
from dendroflow.core.trees.clusters import Clusters, offsets
from dendroflow.core.trees.kdtree import (
    LEFT,
    MAX_DEPTH,
    START,
    STOP,
    KdTree,
    box_distance,
    push_children,
)
from dendroflow.core.trees.links import Block, link_block, new_block, pack_points
from dendroflow.core.trees.methods import Rule, from_centres, is_within, loosest_term


class Search(NamedTuple):
    """All that a task reads. The clusters are in the tree's order."""

    rule: Rule
    clusters: Clusters
    tree: KdTree
    groups: Ints
    """A cluster lists no cluster of its own group."""
    node_groups: Ints
    """The group that fills each node of the tree, or -1."""
    queries: Ints
    """The clusters that want lists, ascending. With several points to a cluster, all of them."""
    caps: Floats
    """For each query, a distance from which on neighbours are of no interest."""
    slots: Ints
    """Query q's list is slots[q]:slots[q + 1], nearest first. Spare slots hold -1 and the cap."""
    bounds: Ints
    """Block b holds queries[bounds[b]:bounds[b + 1]]."""


class Lists(NamedTuple):
    neighbours: NDArray[np.int32]
    distances: Floats


class _Shortlists(NamedTuple):
    """A block's lists in the making. A lane's list starts at column 8, after a -inf."""

    distances: Floats
    neighbours: Floats
    lengths: Ints
    radii: Floats
    groups: Ints


_MARGIN = 8
_FEW_COLUMNS = 8
_SMALL_BOX = 256
_BOX_COST = 4  # In rows of a tile.
_PAIRS_WORTH_A_BOUND = 12


def search_all(rule: Rule, clusters: Clusters, tree: KdTree, lengths: Ints, bounds: Ints) -> Search:
    """The search in which every cluster lists any others."""
    everyone = np.arange(len(lengths))
    mixed, caps = np.full(len(tree.nodes), -1), np.full(len(lengths), np.inf)
    return Search(rule, clusters, tree, everyone, mixed, everyone, caps, offsets(lengths), bounds)


def list_neighbours(search: Search, blocks: range) -> tuple[Lists, int]:
    """A task of the pass: the lists of some blocks, and how many distances they took."""
    bounds = search.bounds[blocks.start : blocks.stop + 1]
    slots = search.slots[bounds[0] : bounds[-1] + 1]
    clusters = search.clusters
    from_points = len(clusters.points) > len(clusters.rows)
    most_points = np.diff(clusters.starts[bounds]).max() if from_points else 0
    width = _MARGIN + -(-np.diff(slots).max() // LANES) * LANES
    lengths, groups = np.zeros((2, LANES), np.int64)
    distances, neighbours = lane_buffer(2, width).reshape(2, LANES, width)
    shortlists = _Shortlists(distances, neighbours, lengths, lane_buffer(), groups)
    lists = Lists(np.empty(slots[-1] - slots[0], np.int32), np.empty(slots[-1] - slots[0]))
    block = new_block(clusters.points, most_points)
    loosest = loosest_term(search.rule.method, clusters.terms)
    stack = np.empty(MAX_DEPTH + 2, np.int64)
    return lists, _list_blocks(search, bounds, loosest, block, shortlists, stack, lists)


@kernel
def _list_blocks(
    search: Search,
    bounds: Ints,
    loosest: float,
    block: Block,
    short: _Shortlists,
    stack: Ints,
    lists: Lists,
) -> int:
    rule, tree = search.rule, search.tree
    pairs = filled = 0
    for at in range(len(bounds) - 1):
        queries = search.queries[bounds[at] : bounds[at + 1]]
        first, last = queries[0], queries[-1] + 1
        group = _open_block(search, bounds[at], queries, block, short)
        terms = load(block.terms, 0) + loosest
        credit = 32 * _BOX_COST if len(block.centres) > _FEW_COLUMNS else 1 << 60
        # The block's own leaves come first, so that every lane has a tight radius early.
        for visit in range(2):
            stack[0], depth = 0, 1
            while depth:
                depth -= 1
                index = stack[depth]
                node = tree.nodes[index]
                is_own = node[START] < last and node[STOP] > first
                if search.node_groups[index] == group:
                    continue
                if (is_own and not node[LEFT]) if visit else not is_own:
                    continue
                # With many columns small boxes rule out nothing: stop testing them.
                size = node[STOP] - node[START]
                if credit > 0 or size > _SMALL_BOX:
                    low, high = tree.lows[index], tree.highs[index]
                    gaps = box_distance(block.centres, low, high, rule.norm)
                    is_far = not below(from_centres(rule.method, gaps, terms), load(short.radii, 0))
                    credit += (size * is_far - _BOX_COST) * (size <= _SMALL_BOX)
                    if is_far:
                        continue
                if node[LEFT] and credit <= 0:  # Then the order of memory is the quickest.
                    stack[depth], stack[depth + 1], depth = node[LEFT] + 1, node[LEFT], depth + 2
                elif node[LEFT]:
                    middle = block.centres[:, len(queries) // 2]
                    depth = push_children(tree, index, middle, stack, depth)
                else:
                    pairs += _scan_leaf(
                        search, (first, last), node[START], node[STOP], block, short
                    )
        for lane in range(len(queries)):
            for place in range(_MARGIN, _MARGIN + short.lengths[lane]):
                lists.neighbours[filled] = short.neighbours[lane, place]
                lists.distances[filled] = short.distances[lane, place]
                filled += 1
    return pairs


@routine
def _open_block(search: Search, at: int, queries: Ints, block: Block, short: _Shortlists) -> int:
    """Packs the queries and empties their lists. Returns their common group, or -2."""
    clusters = search.clusters
    group = search.groups[queries[0]]
    store(short.radii, 0, splat(-np.inf))
    store(block.terms, 0, splat(1.0))
    for lane, query in enumerate(queries):
        for column in range(clusters.centres.shape[1]):
            block.centres[column, lane] = clusters.centres[query, column]
        block.terms[lane] = clusters.terms[query]
        short.lengths[lane] = search.slots[at + lane + 1] - search.slots[at + lane]
        short.radii[lane] = search.caps[at + lane]
        short.groups[lane] = search.groups[query]
        short.distances[lane, _MARGIN - 1] = -np.inf
        for place in range(_MARGIN, _MARGIN + short.lengths[lane], LANES):
            store(short.distances[lane], place, splat(short.radii[lane]))
            store(short.neighbours[lane], place, splat(-1.0))
        if search.groups[query] != group:
            group = -2
    if len(block.panels):
        pack_points(clusters, queries[0], queries[-1] + 1, block)
    return group


@routine
def _scan_leaf(
    search: Search, own: tuple[int, int], start: int, stop: int, block: Block, short: _Shortlists
) -> int:
    rule, clusters = search.rule, search.clusters
    before = clusters.starts
    points, panels = before[stop] - before[start], -(-(before[own[1]] - before[own[0]]) // LANES)
    is_cheap = points * panels < _PAIRS_WORTH_A_BOUND * (stop - start)
    if len(block.panels) and (is_cheap or not has_bounds(rule.norm)):
        pairs, wanted = 0, ~(-2 << (stop - start - 1))  # A bit for every cluster.
    else:
        fill_tile(block.centres, clusters.centres, start, stop, rule.norm, block.tile)
        pairs, terms, wanted = (stop - start) * LANES, load(block.terms, 0), 0
        for row, term in enumerate(clusters.terms[start:stop]):
            distances = load(block.tile, row * LANES)
            if is_within(rule.method, distances, terms + term, load(short.radii, 0)):
                distances = from_centres(rule.method, distances, terms + term)
                if len(block.panels):
                    wanted |= 1 << row
                else:
                    _offer(distances, start + row, search.groups[start + row], block.spill, short)
    # Centres only bound a distance between points. Measure each run of clusters not ruled out.
    while wanted:
        low = high = first_lane(wanted)
        while high < TILE_ROWS and wanted >> high & 1:
            wanted ^= 1 << high
            high += 1
        pairs += link_block(rule, clusters, own, (start + low, start + high), block)
        for row in range(high - low):
            other = start + low + row
            _offer(load(block.links, row * LANES), other, search.groups[other], block.spill, short)
    return pairs


@inlined
def _offer(distances: Any, other: int, group: int, spill: Floats, short: _Shortlists) -> None:
    """Inserts a cluster into the list of each lane whose radius it lies within."""
    store(spill, 0, distances)
    lanes = below(distances, load(short.radii, 0))
    while lanes:
        lane = np.uintp(first_lane(lanes))
        lanes &= lanes - 1
        if short.groups[lane] == group:
            continue
        new, listed, names = spill[lane], short.distances[lane], short.neighbours[lane]
        last = _MARGIN + short.lengths[lane] - 1
        short.radii[lane] = max(new, listed[np.uintp(last - 1)])
        # Shifts 32 entries at a time from the far end, without a branch for each.
        place = last - (last - _MARGIN) % LANES
        while True:
            here, before = load(listed, place), load(listed, place - 1)
            is_done = listed[np.uintp(place - 1)] <= new
            kept = where_below(new, here, other, load(names, place))
            store(names, place, where_below(new, before, load(names, place - 1), kept))
            store(
                listed, place, where_below(new, before, before, where_below(new, here, new, here))
            )
            if is_done:
                break
            place -= LANES
