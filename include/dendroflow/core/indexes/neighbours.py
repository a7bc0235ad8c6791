"""Each row's nearest rows, and how many of those links stay within a cluster."""

import numpy as np
from scipy.sparse import csr_array

from dendroflow.core.indexes.partitions import Labelled
from dendroflow.core.lanes import LANES, below, first_lane, kernel, largest, load
from dendroflow.core.rows import EUCLIDEAN, MANHATTAN, SQUARED, Floats, Ints, distinct_rows
from dendroflow.core.runner import Runner
from dendroflow.core.tiles import TILE_ROWS, fill_tile, lane_buffer, pack

LINKS = 10
_STRIP_ROWS = 32 * LANES


def kept_links(rows: Labelled, norm: int, runner: Runner) -> list[Floats]:
    """For each partition, the share of each cluster's links that end in the same cluster.

    A row links to its nearest distinct rows, and its link to the j-th has strength 1 / j.
    """
    distinct = distinct_rows(rows.points, rows.weights)
    links = min(LINKS, len(distinct.points) - 1)
    nearest = nearest_rows(distinct.points, links, norm, runner) if links else np.empty((1, 0), int)
    return link_shares(rows, nearest, distinct.inverse, distinct.weights)


def link_shares(rows: Labelled, nearest: Ints, inverse: Ints, weights: Floats) -> list[Floats]:
    """`kept_links`, from each distinct row's `nearest` and `weights`, and each row's place."""
    (count, links), ends = nearest.shape, nearest.ravel()
    if not links:
        return [np.full(codes.max() + 1, np.nan) for codes in rows.codes]
    starts = np.arange(count + 1) * links
    strength = 1 / np.arange(1, links + 1)
    strengths = np.tile(strength / strength.sum(), count)
    graph = csr_array((strengths / weights[ends], ends, starts), (count, count))
    shares = []
    for codes in rows.codes:
        # Copies of a row may lie in several clusters, so a link can end partly in each.
        members = csr_array((rows.weights, (inverse, codes)))
        shares.append((members * (graph @ members)).sum(axis=0) / members.sum(axis=0))
    return shares


def nearest_rows(points: Floats, count: int, norm: int, runner: Runner) -> Ints:
    """The `count` nearest other rows, nearest first. Rows must be sorted by their first column."""
    shared = points, count, SQUARED if norm == EUCLIDEAN else norm
    return np.concatenate(list(runner.map(_strip, shared, range(0, len(points), _STRIP_ROWS))))


def _strip(shared: tuple[Floats, int, int], first: int) -> Ints:
    points, count, norm = shared
    shape = min(_STRIP_ROWS, len(points) - first), count
    nearest, distances = np.zeros(shape, dtype=np.int64), np.full(shape, np.inf)
    buffers = lane_buffer(points.shape[1]), lane_buffer(TILE_ROWS), lane_buffer(1)
    _search(points, first, norm, buffers, nearest, distances)
    return nearest


@kernel
def _search(
    points: Floats,
    first: int,
    norm: int,
    buffers: tuple[Floats, Floats, Floats],
    nearest: Ints,
    distances: Floats,
) -> None:
    panel, tile, limits = buffers
    last = nearest.shape[1] - 1
    for top in range(first, first + len(nearest), LANES):
        bottom = min(top + LANES, first + len(nearest))
        pack(points, top, bottom, panel)
        for lane in range(LANES):
            limits[0, lane] = np.inf if top + lane < bottom else 0.0
        # Tiles go outward from the panel, until the first column alone is too far.
        for step in range(2 * (len(points) // TILE_ROWS + 1)):
            start = top + (-(step + 1) // 2 if step % 2 else step // 2) * TILE_ROWS
            start, stop = max(start, 0), min(start + TILE_ROWS, len(points))
            if start >= stop:
                continue
            gap = max(
                points[start, 0] - points[bottom - 1, 0], points[top, 0] - points[stop - 1, 0]
            )
            if gap > 0 and (gap if norm == MANHATTAN else gap * gap) > largest(load(limits, 0)):
                continue
            fill_tile(panel, points, start, stop, norm, tile)
            for row in range(start, stop):
                closer = below(load(tile, (row - start) * LANES), load(limits, 0))
                while closer:
                    lane = first_lane(closer)
                    closer &= closer - 1
                    if top + lane == row:
                        continue
                    query, distance, place = top + lane - first, tile[row - start, lane], last
                    while place and distances[query, place - 1] > distance:
                        distances[query, place] = distances[query, place - 1]
                        nearest[query, place] = nearest[query, place - 1]
                        place -= 1
                    distances[query, place], nearest[query, place] = distance, row
                    limits[0, lane] = distances[query, last]
