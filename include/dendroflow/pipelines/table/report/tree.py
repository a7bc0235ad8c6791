"""Lays a hierarchy out as a table: a row for each finest cluster, and each parent to its left."""

from collections.abc import Iterator
from typing import NamedTuple

from dendroflow.storage.findings import ClusterTree, Share


class Column(NamedTuple):
    level: int
    clusters: int
    width: int
    """More than 1 where clusters that were split on request stand before their parts."""


class Cell(NamedTuple):
    cluster: Share
    height: int
    width: int


class Layout(NamedTuple):
    columns: list[Column]
    rows: list[list[Cell]]


def lay_out(tree: ClusterTree) -> Layout:
    columns: list[Column] = []
    starts: dict[int, int] = {}
    for level in tree.levels:
        first = sum(column.width for column in columns)
        chains = [_unplaced_chain(tree, each, starts) for each in level.clusters]
        starts |= {id_: first + at for chain in chains for at, id_ in enumerate(chain)}
        columns.append(Column(level.level, len(level.clusters), max(1, *map(len, chains))))
    end = sum(column.width for column in columns)

    def rows_of(cluster: Share) -> Iterator[list[Cell]]:
        children = tree.children(cluster.id)
        below = [row for child in children for row in rows_of(child)] or [[]]
        stop = starts[children[0].id] if children else end
        yield [Cell(cluster, len(below), stop - starts[cluster.id]), *below[0]]
        yield from below[1:]

    return Layout(columns, [row for top in tree.children(None) for row in rows_of(top)])


def _unplaced_chain(tree: ClusterTree, cluster: Share, placed: dict[int, int]) -> list[int]:
    """The IDs from the highest ancestor that has no place yet, down to the cluster."""
    if cluster.id in placed:
        return []
    if cluster.parent is None:
        return [cluster.id]
    return [*_unplaced_chain(tree, tree.every_cluster[cluster.parent], placed), cluster.id]
