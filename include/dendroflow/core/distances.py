"""Squared distances from any points to a fixed set of rows, a block at a time."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from dendroflow.core.lanes import LANES, kernel, load, store
from dendroflow.core.rows import SQUARED, Floats
from dendroflow.core.runner import Runner
from dendroflow.core.tiles import TILE_ROWS, fill_tile, lane_buffer

_BLOCK_ROWS = 16 * TILE_ROWS

Reduce = Callable[[Floats, slice], Any]
"""From the distances of some queries, which it may overwrite, to a row for each of them."""


def reduce_distances(queries: Floats, rows: Floats, reduce: Reduce, runner: Runner) -> Any:
    panels = lane_buffer(-(-len(rows) // LANES), rows.shape[1])
    padded = np.resize(rows, (len(panels), LANES, rows.shape[1]))
    panels[:] = padded.transpose(0, 2, 1)
    work = partial(_block, np.ascontiguousarray(queries), len(rows), reduce)
    return np.concatenate(list(runner.map(work, panels, range(0, len(queries), _BLOCK_ROWS))))


def _block(queries: Floats, count: int, reduce: Reduce, panels: Floats, first: int) -> Any:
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
