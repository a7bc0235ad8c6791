"""Average and complete linkage between blocks of clusters, from their points."""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from dendroflow.core.lanes import (
    LANES,
    inlined,
    kernel,
    largest,
    load,
    maximum,
    multiply_add,
    routine,
    splat,
    store,
    total,
)
from dendroflow.core.rows import Floats, Ints
from dendroflow.core.tiles import TILE_ROWS, fill_tile, lane_buffer, pack
from dendroflow.core.trees.clusters import Clusters
from dendroflow.core.trees.methods import COMPLETE, Rule, from_centres
from dendroflow.core.trees.plane import mean_by_series

_BLOCK_POINTS = 256
_SERIES_COST = 12  # In distances.


class Block(NamedTuple):
    """A task's scratch space for a block of up to 32 clusters, a cluster a lane."""

    centres: Floats
    terms: Floats
    panels: Floats
    """The block's points, 32 to a panel."""
    shares: Floats
    tile: Floats
    links: Floats
    """The result: a row for each of up to 64 other clusters."""
    spill: Floats
    depth: Ints
    """One number: 0, or the panels in use where a cluster's points share one lane."""


def new_block(points: Floats, most_points: int) -> Block:
    """For blocks of up to `most_points` of these points, or for centres alone where that is 0."""
    panels, columns = most_points and _most_panels(most_points), points.shape[1]
    rest = lane_buffer(2 * TILE_ROWS + 2)
    return Block(
        centres=lane_buffer(columns, dtype=points.dtype),
        terms=rest[-1],
        panels=lane_buffer(panels, columns, dtype=points.dtype),
        shares=lane_buffer(panels),
        tile=rest[:TILE_ROWS],
        links=rest[TILE_ROWS:-2],
        spill=rest[-2],
        depth=np.zeros(1, np.int64),
    )


def block_for(clusters: Clusters, firsts: Ints) -> Block:
    """For the panels of 32 clusters that start at these."""
    starts, count = clusters.starts, len(clusters.rows)
    most_points = (starts[np.minimum(firsts + LANES, count)] - starts[firsts]).max()
    return new_block(clusters.points, most_points if len(clusters.points) > count else 0)


@register_jitable
def _most_panels(points: int) -> int:
    """Room for the points with a fifth of the lanes idle."""
    return (points + points // 4) // LANES + 1


def block_bounds(starts: Ints) -> Ints:
    """Splits clusters into blocks of up to 32, or fewer where they hold many points."""
    bounds = np.zeros(len(starts), np.int64)
    return bounds[: _fill_bounds(starts, bounds)]


@kernel
def _fill_bounds(starts: Ints, bounds: Ints) -> int:
    count, used = len(starts) - 1, 1
    while bounds[used - 1] < count:
        first = bounds[used - 1]
        last = first + 1
        while (
            last < min(count, first + LANES) and starts[last + 1] - starts[first] <= _BLOCK_POINTS
        ):
            last += 1
        # Leave the clusters of a half-empty last panel to the next block.
        whole_panels = (starts[last] - starts[first]) // LANES * LANES
        if starts[first + 1] - starts[first] <= whole_panels:
            while starts[last] - starts[first] > whole_panels:
                last -= 1
        bounds[used] = last
        used += 1
    return used


@routine
def pack_points(clusters: Clusters, first: int, last: int, block: Block) -> None:
    starts, depth = clusters.starts, 0
    start, stop = starts[first], starts[last]
    for cluster in range(first, last):
        depth = max(depth, starts[cluster + 1] - starts[cluster])
    # Small clusters of like size get a lane each, which spares all sums across lanes.
    # A series serves a panel only if all its points are far, so there they stay together.
    is_even = depth <= min(_most_panels(stop - start), LANES) and not len(clusters.series)
    block.depth[0] = depth = depth * is_even
    for panel in range(depth or -((start - stop) // LANES)):
        for lane in range(LANES):
            if depth:
                cluster = min(first + lane, last - 1)
                at, end = starts[cluster] + panel, starts[cluster + 1]
            else:
                at, end = start + panel * LANES + lane, stop
            point = clusters.points[min(at, end - 1)]  # A spare lane repeats a point.
            block.shares[panel, lane] = clusters.shares[at] if at < end else 0.0
            for column in range(len(point)):
                block.panels[panel, column, lane] = point[column]


@routine
def pack_panel(clusters: Clusters, first: int, last: int, block: Block) -> None:
    if len(block.panels):
        pack_points(clusters, first, last, block)
    else:
        pack(clusters.centres, first, last, block.centres)
        for lane in range(LANES):
            block.terms[lane] = clusters.terms[min(first + lane, last - 1)]


@routine
def link_panel(
    rule: Rule, clusters: Clusters, own: tuple[int, int], others: tuple[int, int], block: Block
) -> int:
    """`link_block` under any rule. Within the panel, only lanes of earlier clusters are valid."""
    start, stop = others
    if not len(block.panels):
        fill_tile(block.centres, clusters.centres, start, stop, rule.norm, block.tile)
        for row, term in enumerate(clusters.terms[start:stop]):
            distances, terms = load(block.tile, row * LANES), load(block.terms, 0) + term
            store(block.links, row * LANES, from_centres(rule.method, distances, terms))
        return (stop - start) * LANES
    if block.depth[0] or not own[0] <= start < own[1]:
        return link_block(rule, clusters, own, others, block)
    pairs = 0
    for other in range(stop - 1, start - 1, -1):  # Later clusters would be measured twice.
        pairs += link_block(rule, clusters, (own[0], other), (other, other + 1), block)
        store(block.links, (other - start) * LANES, load(block.links, 0))
    return pairs


@routine
def link_block(
    rule: Rule, clusters: Clusters, own: tuple[int, int], others: tuple[int, int], block: Block
) -> int:
    """Sets block.links[o, c] to the distance from the c-th packed cluster to the o-th other.

    `own` and `others` are ranges of clusters. Returns the work, in distances.
    """
    starts, cluster, rows = clusters.starts, own[0], 0
    for other in range(others[1] - others[0]):
        store(block.links, other * LANES, splat(0.0))
    depth, first = block.depth[0], starts[own[0]]
    for panel in range(depth or -((first - starts[own[1]]) // LANES)):
        at = first if depth else first + panel * LANES
        while starts[cluster + 1] <= at:
            cluster += 1
        packed, owners, start, stop = block.panels[panel], starts[cluster : own[1] + 1], 0, 0
        for other in range(others[0], others[1]):
            low, high, is_done = starts[other], starts[other + 1], False
            if len(clusters.series):
                series = clusters.series[other]
                is_done, reduced = mean_by_series(
                    packed, clusters.centres[other], series, high - low
                )
            rows += _SERIES_COST if is_done else high - low
            if not is_done:
                reduced = splat(0.0)
                for row in range(low, high):
                    if row >= stop:  # A tile runs on into the next clusters, as most are small.
                        start, stop = row, min(row + TILE_ROWS, starts[others[1]])
                        fill_tile(packed, clusters.points, start, stop, rule.norm, block.tile)
                    distances = load(block.tile, (row - start) * LANES)
                    if rule.method == COMPLETE:
                        reduced = maximum(reduced, distances)
                    else:
                        reduced = multiply_add(distances, clusters.shares[row], reduced)
            if rule.method != COMPLETE:
                reduced *= load(block.shares, panel * LANES)
            links = block.links[other - others[0], cluster - own[0] :]
            if depth:
                so_far = load(links, 0)
                is_maximum = rule.method == COMPLETE
                store(links, 0, maximum(so_far, reduced) if is_maximum else so_far + reduced)
            else:
                store(block.spill, 0, reduced)
                _fold_lanes(rule, block.spill, owners, at, links)
    return rows * LANES


@inlined
def _fold_lanes(rule: Rule, lanes: Floats, own: Ints, at: int, links: Floats) -> None:
    """Adds the lanes of the panel that starts at point `at` to the clusters that own them."""
    if own[1] >= at + LANES:
        if rule.method == COMPLETE:
            links[0] = max(links[0], largest(load(lanes, 0)))
        else:
            links[0] += total(load(lanes, 0))
        return
    lane = 0
    for cluster in range(len(own) - 1):
        link, stop = links[cluster], min(own[cluster + 1] - at, LANES)
        while lane < stop:
            value = lanes[np.uintp(lane)]
            link = max(link, value) if rule.method == COMPLETE else link + value
            lane += 1
        links[cluster] = link
        if lane == LANES:
            break
