"""The pass for data that no box can prune: it takes every pair of clusters, but only once.

A first look at a sample of the clusters gives each a radius. A pair then goes on the list of
either cluster within whose radius it lies, so a task needs nothing that another finds.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dendroflow.core import screen
from dendroflow.core.lanes import (
    LANES,
    below,
    first_lane,
    kernel,
    load,
    maximum,
    minimum,
    splat,
    store,
)
from dendroflow.core.rows import Floats, Ints
from dendroflow.core.tiles import TILE_ROWS, lane_buffer
from dendroflow.core.trees.clusters import Clusters, offsets
from dendroflow.core.trees.links import Block, block_for, link_panel, pack_panel
from dendroflow.core.trees.methods import Rule
from dendroflow.core.trees.neighbours import Lists

PAIR = np.dtype([("first", "i4"), ("second", "i4"), ("distance", "f8")], align=True)
_STRIDE = 16  # One cluster in so many is in the sample.
_LEAST_RANK = 2  # Below it, the lengths of lists vary too much.
_SAMPLED_RUN = 4  # The rows that a tile takes at once.


class Sweep(NamedTuple):
    """All that a task reads. The clusters are in order of size, and otherwise shuffled."""

    rule: Rule
    clusters: Clusters
    ranks: Ints
    """A cluster's radius is its distance to the sampled cluster of this rank, from 0."""
    radii: Floats
    """Padded to whole panels. Empty until `sample_radii` has found them."""


def by_size(clusters: Clusters) -> Clusters:
    shuffled = clusters.rows.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    return clusters.reordered(np.lexsort((shuffled, np.diff(clusters.starts))))


def new_sweep(rule: Rule, clusters: Clusters, lengths: Ints) -> Sweep:
    """For lists of about these lengths."""
    return Sweep(rule, clusters, np.maximum(lengths // _STRIDE - 1, _LEAST_RANK), np.empty(0))


def sample_radii(sweep: Sweep, panels: range) -> tuple[Floats, int]:
    """A task: the radii of some panels' clusters."""
    ranks = sweep.ranks[panels.start * LANES : panels.stop * LANES]
    radii, nearest = np.empty(len(ranks)), lane_buffer(ranks.max() + 1)
    block = block_for(sweep.clusters, np.array(panels) * LANES)
    _sample(sweep, panels.start * LANES, block, nearest, radii)
    return radii, 0


@kernel
def _sample(sweep: Sweep, offset: int, block: Block, nearest: Floats, radii: Floats) -> None:
    count = len(sweep.ranks)
    for first in range(offset, offset + len(radii), LANES):
        last = min(first + LANES, count)
        pack_panel(sweep.clusters, first, last, block)
        for rank in range(len(nearest)):
            store(nearest, rank * LANES, splat(np.inf))
        # The last panel's clusters may be too large to measure twice.
        for start in range(0, count - LANES, _SAMPLED_RUN * _STRIDE):
            if first <= start < last:
                continue
            others = start, start + _SAMPLED_RUN
            link_panel(sweep.rule, sweep.clusters, (first, last), others, block)
            for row in range(_SAMPLED_RUN):
                links = load(block.links, row * LANES)
                for rank in range(len(nearest) if below(links, load(nearest[-1], 0)) else 0):
                    kept = load(nearest, rank * LANES)
                    store(nearest, rank * LANES, minimum(kept, links))
                    links = maximum(kept, links)
        for cluster in range(first, last):
            radii[cluster - offset] = nearest[sweep.ranks[cluster], cluster - first]


def near_pairs(sweep: Sweep, panels: range) -> tuple[NDArray[np.void], int]:
    """A task: the listed pairs of some panels with all later clusters, and their cost."""
    block = block_for(sweep.clusters, np.array(panels) * LANES)
    room, found, work = np.empty(LANES * len(sweep.ranks), PAIR), [], 0
    for panel in panels:
        filled, pairs = _sweep_panel(sweep, panel * LANES, block, room)
        found.append(room[:filled].copy())
        work += pairs // (screen.SPEED if isinstance(sweep.rule.norm, screen.Screened) else 1)
    return np.concatenate(found), work


@kernel
def _sweep_panel(sweep: Sweep, first: int, block: Block, room: NDArray[np.void]) -> tuple[int, int]:
    count = len(sweep.ranks)
    last = min(first + LANES, count)
    pack_panel(sweep.clusters, first, last, block)
    start, stop, filled, pairs = first, last, 0, 0
    while start < count:
        pairs += link_panel(sweep.rule, sweep.clusters, (first, last), (start, stop), block)
        for other in range(start, stop):
            radii = maximum(load(sweep.radii, first), sweep.radii[other])
            lanes = below(load(block.links, (other - start) * LANES), radii)
            lanes &= (1 << min(other - first, LANES)) - 1
            while lanes:
                lane, pair = first_lane(lanes), room[filled]
                lanes &= lanes - 1
                pair.first, pair.second = first + lane, other
                pair.distance = block.links[other - start, lane]
                filled += 1
        start, stop = stop, min(stop + TILE_ROWS, count)
    return filled, pairs


def lists_of(pairs: list[NDArray[np.void]], radii: Floats) -> tuple[Lists, Ints]:
    """Each cluster's list, in no order, and where each starts."""
    lengths = np.zeros(len(radii), np.int64)
    for some in pairs:
        _deal(some, radii, lengths, Lists(np.empty(0, np.int32), np.empty(0)))
    slots = offsets(lengths)
    lists, ends = Lists(np.empty(slots[-1], np.int32), np.empty(slots[-1])), slots[:-1].copy()
    for some in pairs:
        _deal(some, radii, ends, lists)
    return lists, slots


@kernel
def _deal(pairs: NDArray[np.void], radii: Floats, ends: Ints, lists: Lists) -> None:
    """Appends each pair to its lists. Given no room for them, it only counts."""
    for pair in pairs:
        for owner, other in (pair.first, pair.second), (pair.second, pair.first):
            if pair.distance < radii[owner]:
                if len(lists.distances):
                    lists.neighbours[ends[owner]] = other
                    lists.distances[ends[owner]] = pair.distance
                ends[owner] += 1
