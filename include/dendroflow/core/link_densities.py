"""Measures density between neighbouring rows, where a boundary between clusters would run."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from dendroflow.core.distances import reduce_distances
from dendroflow.core.indexes.connectivity import LINKS
from dendroflow.core.neighbours import nearest_rows
from dendroflow.core.rows import Floats, Ints
from dendroflow.core.runner import Runner

COUNTS = np.unique(np.geomspace(1, 256, 48).round().astype(np.int64))
"""The numbers of rows that the balls around a link hold: every scale from a gap to a broad valley."""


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
    radii = reduce_distances(midpoints, rows, ball_radii, runner)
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

    stops = reduce_distances(rows[starts], rows, nearest_outside, runner)
    order = np.argsort(np.square(rows[starts] - rows[stops]).sum(axis=1), kind="stable")
    shortest = order[np.unique(component[starts[order]], return_index=True)[1]]
    return np.column_stack([starts[shortest], stops[shortest]])
