"""The last pass: fills a matrix with the distances between all clusters.

The matrix is a triangle of panels. Panel p has a lane for each of the clusters 32p to 32p + 31,
and a line for each cluster from 32p on. A cluster's distances to earlier clusters are thus whole
lines, and those to later ones lie 256 bytes apart. In a condensed matrix they lie a row apart,
and nearly every read misses the address cache.
"""

from typing import NamedTuple

import numpy as np

from dendroflow.core.lanes import LANES, kernel, load, routine, store
from dendroflow.core.rows import Floats, Ints
from dendroflow.core.tiles import lane_buffer
from dendroflow.core.trees.clusters import Clusters, offsets
from dendroflow.core.trees.links import Block, block_for, link_panel, pack_panel
from dendroflow.core.trees.methods import WARD, Rule

_POINTS_FOR_A_STRIP_ALONE = 512


class Matrix(NamedTuple):
    lines: Floats


class Fill(NamedTuple):
    """All that a task reads. Strip s is the lines starts[s]:stops[s] of the panel at firsts[s]."""

    rule: Rule
    clusters: Clusters
    firsts: Ints
    starts: Ints
    stops: Ints


def new_matrix(count: int) -> Floats:
    panels = -(-count // LANES)
    return lane_buffer(panels * count - LANES * panels * (panels - 1) // 2)


@routine
def line(count: int, panel: int, cluster: int) -> int:
    return panel * (count - LANES // 2 * (panel + 1)) + cluster


@routine
def condensed_place(count: int, row: int, column: int) -> np.uintp:
    return np.uintp((row * (2 * count - row - 3) >> 1) + column - 1)


def plan_fill(rule: Rule, clusters: Clusters) -> tuple[Fill, Ints, Floats]:
    """The strips in the matrix's order, the line where each begins, and its pairs of points."""
    count, sizes = len(clusters.rows), np.diff(clusters.starts)
    is_edge = sizes >= _POINTS_FOR_A_STRIP_ALONE
    is_edge[::LANES] = True
    edges = np.append(np.flatnonzero(is_edge), count)
    panels, strips = np.nonzero(edges[:-1] >= np.arange(0, count, LANES)[:, None])
    fill = Fill(rule, clusters, panels * LANES, edges[strips], edges[strips + 1])
    before = clusters.starts
    own = before[np.minimum(fill.firsts + LANES, fill.stops - 1)] - before[fill.firsts]
    pairs = (own + 1.0) * (before[fill.stops] - before[fill.starts])
    return fill, offsets(fill.stops - fill.starts), pairs


def fill_strips(fill: Fill, strips: range) -> tuple[Floats, int]:
    """A task: the lines of some strips, and how many distances they took."""
    clusters = fill.clusters
    firsts, starts, stops = (field[strips.start : strips.stop] for field in fill[2:])
    lines, block = np.empty(((stops - starts).sum(), LANES)), block_for(clusters, firsts)
    return lines, _fill(Fill(fill.rule, clusters, firsts, starts, stops), block, lines)


@kernel
def _fill(fill: Fill, block: Block, lines: Floats) -> int:
    pairs = filled = 0
    for strip, first in enumerate(fill.firsts):
        last = min(first + LANES, len(fill.clusters.rows))
        start, stop = fill.starts[strip], fill.stops[strip]
        if strip == 0 or first != fill.firsts[strip - 1]:
            pack_panel(fill.clusters, first, last, block)
        pairs += link_panel(fill.rule, fill.clusters, (first, last), (start, stop), block)
        for row in range(stop - start):
            store(lines, filled * LANES, load(block.links, row * LANES))
            filled += 1
    return pairs


@kernel
def copy_condensed(
    method: int, condensed: Floats, count: int, terms: Floats, unit: float, matrix: Floats
) -> None:
    """Fills the matrix from given distances. From Ward on, it holds their squares in `unit`s."""
    for first in range(0, count, LANES):
        for start in range(first, count, 2 * LANES):
            for row in range(first, min(first + LANES, count)):
                low, high = max(start, row + 1), min(start + 2 * LANES, count)
                given = condensed[condensed_place(count, row, low) :]
                lane = matrix[line(count, first // LANES, low) :, row - first]
                for other in range(high - low):
                    lane[other] = given[other]
            if method >= WARD:
                for other in range(start, min(start + 2 * LANES, count)):
                    at = line(count, first // LANES, other) * LANES
                    distances = load(matrix, at) * (1 / unit)
                    distances *= distances
                    if method == WARD:
                        distances /= load(terms, first) + terms[other]
                    store(matrix, at, distances)
