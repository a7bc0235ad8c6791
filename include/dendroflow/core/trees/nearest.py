"""Finds each new row's nearest among some reference rows, which labels it without a new tree."""

from typing import NamedTuple

import numpy as np

from dendroflow.core import screen
from dendroflow.core.lanes import (
    LANES,
    below,
    first_lane,
    kernel,
    load,
    minimum,
    splat,
    store,
    where_below,
)
from dendroflow.core.metrics import METRICS, embed, metric_name
from dendroflow.core.rows import SQUARED, Floats, Ints, power_of_two
from dendroflow.core.tiles import TILE_ROWS, Norm, fill_tile, lane_buffer, pack, ranking_norm
from dendroflow.core.trees.kdtree import (
    LEFT,
    MAX_DEPTH,
    START,
    STOP,
    KdTree,
    box_distance,
    build_kdtree,
    push_children,
)

_ALL_LANES = 2**LANES - 1
_FEW_REFERENCES = 256


class _Reference(NamedTuple):
    points: Floats
    rows: Ints
    tree: KdTree
    norm: Norm
    screened: screen.Singles


class NearestRows:
    def __init__(self, rows: Floats, metric: str) -> None:
        self._metric = metric_name(metric)
        if not METRICS[self._metric].has_centroids:
            raise ValueError(f"{self._metric} distance has no coordinates in which to search")
        self._scale = 1 / power_of_two(np.abs(rows).max())
        points = self._embed(rows)
        tree, order = build_kdtree(points)
        norm = ranking_norm(embed(rows[:1], self._metric).norm)
        points = points.take(order, axis=0)
        self._centre = screen.screen_centre(points) if screen.suits_search(points, norm) else None
        self._reference = _Reference(points, order, tree, norm, self._screen(points))

    def _screen(self, points: Floats) -> screen.Singles:
        if self._centre is None:
            return screen.NOT_SCREENED
        return screen.screen_rows(points, self._centre)

    def _embed(self, rows: Floats) -> Floats:
        is_spherical = METRICS[self._metric].is_spherical
        return embed(rows, self._metric).points if is_spherical else rows * self._scale

    def find(self, rows: Floats) -> tuple[Ints, Floats]:
        """Each row's nearest reference row, the first of any tied, and their squared distance.

        The distance is in a unit of this object's own.
        """
        points, columns = self._embed(rows), self._reference.points.shape[1]
        if points.shape[1] != columns:
            raise ValueError(f"the rows have {rows.shape[1]} columns, but the tree has {columns}")
        # Rows that lie together skip the same boxes, which pays only if there are many.
        has_boxes = len(self._reference.rows) > _FEW_REFERENCES
        order = build_kdtree(points)[1] if has_boxes else np.arange(len(points))
        queries = points.take(order, axis=0) if has_boxes else np.ascontiguousarray(points)
        found = lane_buffer(2, -(-len(rows) // LANES)).reshape(2, -1)
        panels = lane_buffer(columns), lane_buffer(columns + 1, dtype=np.float32)
        scratch = *panels, lane_buffer(TILE_ROWS), np.empty(MAX_DEPTH + 2, np.int64)
        _find(self._reference, queries, self._screen(queries), scratch, found)
        nearest, distances = np.empty(len(rows), np.int64), np.empty(len(rows))
        nearest[order], distances[order] = found[:, : len(rows)]
        return nearest, distances if self._reference.norm == SQUARED else distances**2


@kernel
def _find(
    reference: _Reference,
    queries: Floats,
    screened_queries: screen.Singles,
    scratch: tuple[Floats, screen.Singles, Floats, Ints],
    found: Floats,
) -> None:
    points, rows, tree, norm, screened = reference
    panel, screened_panel, tile, stack = scratch
    for first in range(0, len(queries), LANES):
        pack(queries, first, len(queries), panel)
        pack(screened_queries, first, len(queries), screened_panel)
        nearest, best = splat(0.0), splat(np.inf)
        stack[0], depth = 0, 1
        while depth:
            depth -= 1
            index = stack[depth]
            node = tree.nodes[index]
            gaps = box_distance(panel, tree.lows[index], tree.highs[index], norm)
            if below(best, gaps) == _ALL_LANES:
                continue
            if node[LEFT]:
                depth = push_children(tree, index, panel[:, LANES // 2], stack, depth)
                continue
            start, stop = node[START], node[STOP]
            if len(screened):
                screen.fill_tile(screened_panel, screened, start, stop, screen.SQUARES, tile)
            else:
                fill_tile(panel, points, start, stop, norm, tile)
            for at, row in enumerate(rows[start:stop]):
                doubtful = _ALL_LANES ^ below(best, load(tile, at * LANES)) if len(screened) else 0
                while doubtful:
                    lane = first_lane(doubtful)
                    doubtful &= doubtful - 1
                    query = queries[min(first + lane, len(queries) - 1)]
                    tile[at, lane] = screen.exact_square(query, points[start + at])
                distances = load(tile, at * LANES)
                unless_nearer = where_below(best, distances, nearest, minimum(nearest, row))
                nearest = where_below(distances, best, row, unless_nearer)
                best = minimum(best, distances)
        store(found[0], first, nearest)
        store(found[1], first, best)
