"""Makes an undirected graph of an edge list."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from dendroflow.core.graphs import MOST_EDGES, undirected
from dendroflow.core.rows import Floats
from dendroflow.errors import InputError
from dendroflow.sources.edge_lists import read_edge_table
from dendroflow.sources.files import Location, locate
from dendroflow.sources.numbers import to_numbers


class EdgeList(NamedTuple):
    nodes: pa.Array
    """Each node's ID, as it was written."""
    graph: csr_array
    notes: list[str]


def read_edges(location: Location, weight: str | None = None) -> EdgeList:
    """The first two columns are the nodes. Of repeats, in either direction, the heaviest counts."""
    table = read_edge_table(location)
    try:
        return _edge_list(table, weight)
    except InputError as error:
        raise InputError(f"{locate(location).name}: {error}") from None


def _edge_list(table: pa.Table, weight: str | None) -> EdgeList:
    is_weight = {name: name.lower() == (weight or "weight").lower() for name in table.column_names}
    table = table.select(sorted(is_weight, key=is_weight.__getitem__))
    if list(is_weight.values()).count(False) < 2 or not len(table):
        raise InputError("an edge list needs rows with two nodes each")
    if len(table) > 2 * MOST_EDGES:
        raise InputError(f"it has {len(table):,} rows, and the limit is {MOST_EDGES:,} edges")
    for name in table.column_names[:2]:
        if table[name].null_count:
            raise InputError(
                f"data row {pc.index(table[name].is_null(), True).as_py() + 1} lacks a node"
            )
    kind = table.schema[0].type if table.schema[0].type == table.schema[1].type else pa.string()
    ends = pa.chunked_array([c for each in table.columns[:2] for c in each.cast(kind).chunks])
    # Sorted, so that the order of the rows cannot change the result.
    nodes = ends.unique().sort()
    first, second = pc.index_in(ends, nodes).to_numpy().reshape(2, -1)
    column = _weight_column(table, weight)
    weights = _weights(table, column) if column else np.ones(len(table))
    graph = undirected(first, second, weights, len(nodes))
    loops = int((first == second).sum())
    merged = int(((first != second) & (weights > 0)).sum()) - graph.nnz // 2
    names = " and ".join(table.column_names[:2])
    notes = [
        f"Nodes come from {names}, and {f'weights from {column}' if column else 'no weights'}."
    ]
    notes += [f"{loops:,} self-loops were left out."] * bool(loops)
    notes += [f"{merged:,} rows repeat an edge, in either direction."] * bool(merged)
    return EdgeList(nodes, graph, notes)


def _weight_column(table: pa.Table, given: str | None) -> str | None:
    others = {name.lower(): name for name in table.column_names[2:]}
    if not given:
        return others.get("weight") or (table.column_names[2] if len(others) == 1 else None)
    if given.lower() not in {*others, "none"}:
        raise InputError(f"it has no column of weights named {given!r}")
    return others.get(given.lower())


def _weights(table: pa.Table, column: str) -> Floats:
    try:
        weights = to_numbers(table, column)
    except InputError as error:
        raise InputError(f"{error}. If it holds no weights, set weight to none") from None
    if len(bad := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))):
        value = weights[bad[0]]
        fault = f"the negative weight {value:g}" if value < 0 else "no finite weight"
        raise InputError(f"data row {bad[0] + 1} has {fault}: similarities must be 0 or more")
    return weights
