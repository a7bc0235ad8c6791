"""Measures density between neighbouring rows, where a boundary between clusters would run."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from dendroflow.core.indexes.connectivity import LINKS
from dendroflow.core.lanes import LANES, kernel, load, store
from dendroflow.core.neighbours import nearest_rows
from dendroflow.core.rows import SQUARED, Floats, Ints
from dendroflow.core.runner import Runner
from dendroflow.core.tiles import TILE_ROWS, fill_tile, lane_buffer

COUNTS = np.unique(np.geomspace(1, 256, 48).round().astype(np.int64))
"""The numbers of rows that a link's balls hold: every scale from a gap to a broad valley."""
_BLOCK_ROWS = 16 * TILE_ROWS

_Reduce = Callable[[Floats, slice], Any]
"""From the distances of some queries, which it may overwrite, to a row for each of them."""


class LinkDensities(NamedTuple):
    """Balls around the midpoint of each link between near rows. The links join all rows."""

    ends: Ints
    """Shape (links, 2)."""
    counts: Ints
    radii: Floats
    """Shape (links, counts): the squared radius of the ball that holds that many rows."""


def measure_links(rows: Floats, runner: Runner, counts: Ints = COUNTS) -> LinkDensities:
    nearest = nearest_rows(rows, LINKS, runner)
    ends = np.column_stack([np.arange(len(rows)).repeat(nearest.shape[1]), nearest.ravel()])
    ends = np.sort(_connected(rows, ends, runner), axis=1)
    ends = np.column_stack(np.divmod(np.unique(ends @ [len(rows), 1]), len(rows)))
    counts = np.unique(np.minimum(counts, len(rows)))

    def ball_radii(distances: Floats, _: slice) -> Floats:
        distances.partition(counts[-1] - 1, axis=1)
        return np.sort(distances[:, : counts[-1]], axis=1)[:, counts - 1]

    midpoints = (rows[ends[:, 0]] + rows[ends[:, 1]]) / 2
    radii = _reduce_distances(midpoints, rows, ball_radii, runner)
    return LinkDensities(ends, counts, np.ascontiguousarray(radii))


def components(ends: Ints, rows: int) -> Ints:
    graph = coo_array((np.ones(len(ends)), tuple(ends.T)), (rows, rows))
    return np.asarray(connected_components(graph, directed=False)[1], dtype=np.int64)


def _connected(rows: Floats, ends: Ints, runner: Runner) -> Ints:
    """Adds the shortest link out of each connected component, until one is left."""
    while (component := components(ends, len(rows))).any():
        ends = np.vstack([ends, _shortest_exits(rows, component, runner)])
    return ends


def _shortest_exits(rows: Floats, component: Ints, runner: Runner) -> Ints:
    starts = np.flatnonzero(component != np.bincount(component).argmax())

    def nearest_outside(distances: Floats, part: slice) -> Ints:
        np.putmask(distances, component[starts[part], None] == component, np.inf)
        return np.asarray(distances.argmin(axis=1))

    stops = _reduce_distances(rows[starts], rows, nearest_outside, runner)
    order = np.argsort(np.square(rows[starts] - rows[stops]).sum(axis=1), kind="stable")
    shortest = order[np.unique(component[starts[order]], return_index=True)[1]]
    return np.column_stack([starts[shortest], stops[shortest]])


def _reduce_distances(queries: Floats, rows: Floats, reduce: _Reduce, runner: Runner) -> Any:
    """Reduces the squared distances from each query to all rows, a block at a time."""
    panels = lane_buffer(-(-len(rows) // LANES), rows.shape[1])
    padded = np.resize(rows, (len(panels), LANES, rows.shape[1]))
    panels[:] = padded.transpose(0, 2, 1)
    work = partial(_block, np.ascontiguousarray(queries), len(rows), reduce)
    return np.concatenate(list(runner.map(work, panels, range(0, len(queries), _BLOCK_ROWS))))


def _block(queries: Floats, count: int, reduce: _Reduce, panels: Floats, first: int) -> Any:
    tile, table = lane_buffer(TILE_ROWS), np.empty((TILE_ROWS, len(panels) * LANES))
    results = []
    for start in range(first, min(first + _BLOCK_ROWS, len(queries)), TILE_ROWS):
        stop = min(start + TILE_ROWS, len(queries))
        _fill(panels, queries, start, stop, tile, table)
        results.append(reduce(table[: stop - start, :count], slice(start, stop)))
    return np.concatenate(results)


@kernel
def _fill(
    panels: Floats, queries: Floats, start: int, stop: int, tile: Floats, table: Floats
) -> None:
    for number in range(len(panels)):
        fill_tile(panels[number], queries, start, stop, SQUARED, tile)
        for query in range(stop - start):
            store(table[query], number * LANES, load(tile, query * LANES))
