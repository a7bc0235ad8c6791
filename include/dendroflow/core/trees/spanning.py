"""Single linkage: Borůvka's minimum spanning tree over lists of each row's nearest rows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dendroflow.core.lanes import kernel, routine
from dendroflow.core.rows import Floats, Ints
from dendroflow.core.trees.kdtree import LEFT, START, STOP
from dendroflow.core.trees.merges import Merges, find_root, record

LIST_LENGTH = 8
_SAMPLE_SPACING = 64


class Spanning(NamedTuple):
    """What is known of each row, in the tree's order. Its last listed distance is its radius."""

    neighbours: NDArray[np.int32]
    distances: Floats
    cursors: Ints
    """The first entry of each list that may lead out of the row's component."""
    components: Ints


class Exits(NamedTuple):
    """For each component, at its root row: the shortest known edge out, and a bound on others."""

    rows: Ints
    lengths: Floats
    bounds: Floats
    """The least radius among its rows whose lists hold no edge out."""


class Queries(NamedTuple):
    rows: Ints
    caps: Floats


def new_spanning(count: int) -> Spanning:
    neighbours, cursors = np.full((count, LIST_LENGTH), -1, np.int32), np.full(count, LIST_LENGTH)
    return Spanning(neighbours, np.zeros((count, LIST_LENGTH)), cursors, np.arange(count))


def new_exits(count: int) -> Exits:
    return Exits(np.empty(count, np.int64), np.empty(count), np.empty(count))


def unproven_rows(state: Spanning, exits: Exits, is_first: bool) -> Queries:
    """The rows that may hide a shorter exit than their component's, which caps their search."""
    components, rows = state.components, np.arange(len(state.components))
    caps = exits.lengths[components]
    is_open = (state.cursors == LIST_LENGTH) & (state.distances[:, -1] < caps)
    if not is_first:
        # The largest component can wait for the others to reach it. In one with no known exit,
        # a few sampled rows find a cap for the rest.
        is_open &= components != np.bincount(components).argmax()
        is_open &= (caps < np.inf) | (rows & (_SAMPLE_SPACING - 1) == 0) | (rows == components)
    return Queries(rows[is_open], caps[is_open])


@kernel
def find_exits(state: Spanning, exits: Exits) -> None:
    neighbours, distances, cursors, components = state
    length = LIST_LENGTH
    for row in range(len(components)):
        components[row] = find_root(components, row)
        exits.lengths[row] = exits.bounds[row] = np.inf
    for row in range(len(components)):
        component, at = components[row], cursors[row]
        while at < length and (
            neighbours[row, at] < 0 or components[neighbours[row, at]] == component
        ):
            at += 1
        cursors[row] = at
        if at == length:
            exits.bounds[component] = min(exits.bounds[component], distances[row, length - 1])
        elif distances[row, at] < exits.lengths[component]:
            exits.rows[component], exits.lengths[component] = row, distances[row, at]


@kernel
def join_components(state: Spanning, exits: Exits, rows: Ints, merges: Merges) -> None:
    """Takes every exit that is proven shortest, for as long as that joins many components."""
    while True:
        find_exits(state, exits)
        before = merges.made[0]
        for component in range(len(rows)):
            if exits.lengths[component] < np.inf and (
                exits.lengths[component] <= exits.bounds[component]
            ):
                _take_exit(state, exits.rows[component], rows, merges)
        if 8 * (merges.made[0] - before) < len(rows) - before:
            return


@routine
def _take_exit(state: Spanning, row: int, rows: Ints, merges: Merges) -> None:
    other = np.int64(state.neighbours[row, state.cursors[row]])
    a, b = find_root(state.components, row), find_root(state.components, other)
    if a != b:
        state.components[max(a, b)] = min(a, b)
        record(merges, rows[row], rows[other], state.distances[row, state.cursors[row]])


@kernel
def label_nodes(nodes: Ints, components: Ints, labels: Ints) -> None:
    """Gives each node of the space partition the component that fills it, or -1."""
    for index in range(len(nodes) - 1, -1, -1):
        left = nodes[index, LEFT]
        within = (
            labels[left : left + 2]
            if left
            else components[nodes[index, START] : nodes[index, STOP]]
        )
        labels[index] = within[0]
        for label in within:
            if label != within[0]:
                labels[index] = -1
                break
