"""Lays a hierarchy out as a table: a column a level, and a row for each finest cluster."""

from typing import NamedTuple

from dendroflow.storage.findings import ClusterTree, Share


class TreeCell(NamedTuple):
    cluster: Share
    height: int
    width: int
    """The number of levels on which it stands."""


def lay_out(tree: ClusterTree, parent: int | None = None) -> list[list[TreeCell]]:
    """The rows of the clusters below `parent`. A cell is in the first row that it spans."""
    rows = []
    for cluster in tree.children(parent):
        below = lay_out(tree, cluster.id)
        if width := sum(cluster in level.clusters for level in tree.levels):
            below = below or [[]]
            below[0].insert(0, TreeCell(cluster, len(below), width))
        rows += below
    return rows
