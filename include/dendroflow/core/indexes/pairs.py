"""One pass over the pairs of rows, for all partitions at once.

Rows are sorted into atoms, the groups that no partition separates. A row's distances to an
atom are reduced once, and credited to the atom's cluster in each partition.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dendroflow.core.indexes.partitions import LabelledRows, atoms_of, own_weight, totals
from dendroflow.core.indexes.silhouette import silhouettes
from dendroflow.core.lanes import (
    LANES,
    kernel,
    load,
    maximum,
    minimum,
    multiply_add,
    splat,
    store,
    total,
)
from dendroflow.core.rows import Floats, Ints
from dendroflow.core.runner import Runner
from dendroflow.core.tiles import TILE_ROWS, Norm, fill_tile, for_one_thread, lane_buffer, pack

_MIRROR_CELLS = 2**25
"""Computing each pair once needs a (clusters, rows) table. Past this size, it is twice."""
_STRIP_CELLS = 2**20
_STRIPS = 128


@dataclass
class Pairs:
    """What the pass found for one partition, from the rows that it visited."""

    silhouettes: Floats
    sums: Floats
    """The summed distance from each cluster's rows to each cluster's rows."""
    gap: float = np.inf
    """The least distance between rows of different clusters."""
    diameter: float = 0.0


class _AtomLayout(NamedTuple):
    rows: LabelledRows
    """Sorted by atom."""
    norm: Norm
    bounds: Ints
    """Atom a is rows bounds[a]:bounds[a + 1]."""
    slots: Ints
    """Shape (atoms, partitions): the atom's cluster, numbered across all partitions."""
    spans: list[slice]
    """Each partition's part of that numbering."""
    sizes: Floats


class _Tally(NamedTuple):
    silhouettes: Floats
    clusters: Ints
    sums: Floats


_Extremes = list[tuple[float, float]]


def pair_pass(
    rows: LabelledRows, norm: Norm, runner: Runner, visit: Ints | None = None
) -> list[Pairs]:
    """Compares every row, or only those in `visit`, with all rows."""
    counts = (rows.codes.max(axis=1) + 1).tolist()
    layout, order = _lay_out(rows, counts, norm)
    position = np.argsort(order)
    count, clusters = len(order), len(layout.sizes)
    found = [
        Pairs(np.empty(count if visit is None else len(visit)), np.zeros((k, k))) for k in counts
    ]
    # Mirrored panels stay within an atom, so small atoms would leave most lanes idle.
    if visit is None and clusters * count <= _MIRROR_CELLS and len(layout.slots) * LANES <= count:
        summed = _mirrored_sums(layout, runner, found)
        _add_tallies(found, order, _tally(layout, np.arange(count), summed))
        return found
    wanted = position if visit is None else position[visit]
    height = max(min(_STRIP_CELLS // clusters, len(wanted) // _STRIPS), 4 * LANES) // LANES * LANES
    strips = [slice(start, start + height) for start in range(0, len(wanted), height)]
    results = runner.map(_whole_strip, layout, [wanted[strip] for strip in strips])
    for strip, (tallies, extremes) in zip(strips, results, strict=True):
        _add_tallies(found, strip, tallies)
        _add_extremes(found, extremes)
    return found


def distance_sums(
    queries: Floats, counts: Sequence[int], norm: Norm, block: LabelledRows
) -> list[Floats]:
    """For each partition, the summed distance from a block's rows: (clusters, queries)."""
    layout = _lay_out(block, counts, norm)[0]
    summed = _reduce(layout, queries, np.zeros(len(queries)), 0, np.zeros(0))[0]
    return [summed[span] for span in layout.spans]


def _lay_out(rows: LabelledRows, counts: Sequence[int], norm: Norm) -> tuple[_AtomLayout, Ints]:
    """The layout, and the input row at each of its places."""
    atoms = atoms_of(rows.codes)
    order = np.argsort(atoms, kind="stable")
    rows = rows.take(order)
    bounds = np.append(0, np.cumsum(np.bincount(atoms)))
    sizes = [totals(codes, rows.weights, k) for codes, k in zip(rows.codes, counts, strict=True)]
    firsts = np.cumsum([0, *counts])
    slots = np.ascontiguousarray(rows.codes[:, bounds[:-1]].T + firsts[:-1])
    spans = [slice(*span) for span in pairwise(firsts)]
    return _AtomLayout(rows, norm, bounds, slots, spans, np.concatenate(sizes)), order


def _mirrored_sums(layout: _AtomLayout, runner: Runner, found: list[Pairs]) -> Floats:
    count = layout.bounds[-1]
    height = max(count // _STRIPS // LANES, 16) * LANES
    strips = [
        (atom, start, min(start + height, stop))
        for atom, (first, stop) in enumerate(pairwise(layout.bounds))
        for start in range(first, stop, height)
    ]
    summed = np.zeros((len(layout.sizes), count))
    results = runner.map(_mirrored_strip, layout, strips)
    for (atom, start, stop), (forward, back, extremes) in zip(strips, results, strict=True):
        summed[:, start:stop] += forward
        for slot in layout.slots[atom]:
            summed[slot, stop:] += back
        _add_extremes(found, extremes)
    return summed


def _mirrored_strip(
    layout: _AtomLayout, strip: tuple[int, int, int]
) -> tuple[Floats, Floats, _Extremes]:
    """A strip against itself and later rows, and each later row against the strip."""
    _, start, stop = strip
    back = np.zeros(layout.bounds[-1] - stop)
    forward, extremes = _sweep_strip(layout, np.arange(start, stop), start, back)
    return forward, back, extremes


def _whole_strip(layout: _AtomLayout, strip: Ints) -> tuple[list[_Tally], _Extremes]:
    summed, extremes = _sweep_strip(layout, strip, 0, np.zeros(0))
    return _tally(layout, strip, summed), extremes


def _sweep_strip(
    layout: _AtomLayout, strip: Ints, first: int, back: Floats
) -> tuple[Floats, _Extremes]:
    points, weights, codes = layout.rows
    summed, least, greatest = _reduce(layout, points[strip], weights[strip], first, back)
    firsts = [span.start for span in layout.spans]
    own = codes[:, strip] + np.array(firsts)[:, None], np.arange(len(strip))
    least[own] = np.inf
    gaps = np.minimum.reduceat(least.min(axis=1), firsts)
    return summed, list(zip(gaps, greatest[own].max(axis=1), strict=True))


def _reduce(
    layout: _AtomLayout, queries: Floats, weights: Floats, first: int, back: Floats
) -> Floats:
    """The summed, least and greatest distance to rows from `first` on: (3, clusters, queries)."""
    panels = -(-len(queries) // LANES)
    reduced = lane_buffer(panels, 3, len(layout.sizes))
    reduced[:, 1] = np.inf
    _sweep(
        (queries, np.append(weights, np.zeros(-len(queries) % LANES))),
        (layout.rows.points, layout.rows.weights),
        (np.maximum(layout.bounds, first), layout.slots),
        for_one_thread(layout.norm),
        (lane_buffer(queries.shape[1]), lane_buffer(TILE_ROWS)),
        reduced,
        back,
    )
    return reduced.transpose(1, 2, 0, 3).reshape(3, len(layout.sizes), -1)[:, :, : len(queries)]


@kernel
def _sweep(
    strip: tuple[Floats, Floats],
    rows: tuple[Floats, Floats],
    atoms: tuple[Ints, Ints],
    norm: Norm,
    buffers: tuple[Floats, Floats],
    reduced: Floats,
    back: Floats,
) -> None:
    """Sets reduced[panel, :, cluster, lane] to the summed, least and greatest distance.

    `back` gets the summed distance to the strip for as many of the last rows as it holds.
    """
    (queries, query_weights), (points, weights), (bounds, slots) = strip, rows, atoms
    panel, tile = buffers
    first_back = len(points) - len(back)
    for number in range(len(reduced)):
        pack(queries, number * LANES, len(queries), panel)
        lane_weights = load(query_weights, number * LANES)
        sums, lows, highs = reduced[number, 0], reduced[number, 1], reduced[number, 2]
        for atom in range(len(slots)):
            summed, least, greatest = splat(0.0), splat(np.inf), splat(0.0)
            for start in range(bounds[atom], bounds[atom + 1], TILE_ROWS):
                stop = min(start + TILE_ROWS, bounds[atom + 1])
                fill_tile(panel, points, start, stop, norm, tile)
                for row in range(start, stop):
                    distances = load(tile, (row - start) * LANES)
                    summed = multiply_add(distances, weights[row], summed)
                    least, greatest = minimum(least, distances), maximum(greatest, distances)
                    if row >= first_back:
                        back[row - first_back] += total(distances * lane_weights)
            for partition in range(slots.shape[1]):
                at = slots[atom, partition] * LANES
                store(sums, at, load(sums, at) + summed)
                store(lows, at, minimum(load(lows, at), least))
                store(highs, at, maximum(load(highs, at), greatest))


def _tally(layout: _AtomLayout, strip: Ints, summed: Floats) -> list[_Tally]:
    weights = layout.rows.weights[strip]
    selves = own_weight(weights)
    tallies = []
    for codes, span in zip(layout.rows.codes[:, strip], layout.spans, strict=True):
        clusters = np.flatnonzero(np.bincount(codes))
        values = silhouettes(summed[span], codes, selves, layout.sizes[span])
        members = (codes == clusters[:, None]) * weights
        tallies.append(_Tally(values, clusters, members @ summed[span].T))
    return tallies


def _add_tallies(found: list[Pairs], places: Ints | slice, tallies: Iterable[_Tally]) -> None:
    for pairs, tally in zip(found, tallies, strict=True):
        pairs.silhouettes[places] = tally.silhouettes
        pairs.sums[tally.clusters] += tally.sums


def _add_extremes(found: list[Pairs], extremes: _Extremes) -> None:
    for pairs, (gap, diameter) in zip(found, extremes, strict=True):
        pairs.gap, pairs.diameter = min(pairs.gap, gap), max(pairs.diameter, diameter)
