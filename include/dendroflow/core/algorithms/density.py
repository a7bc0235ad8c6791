"""A density tree: rows join along their densest links, and are cut at its best valleys."""

from collections.abc import Iterator, Sequence

import numpy as np

from dendroflow.core.algorithms.fitter import Fitter
from dendroflow.core.lanes import kernel
from dendroflow.core.link_densities import LinkDensities, components
from dendroflow.core.rows import Floats, Ints
from dendroflow.core.trees.merges import find_root


def fit(fitter: Fitter, ks: Sequence[int], ball_rows: int) -> Iterator[Ints]:
    tree = density_tree(fitter.links, len(fitter.points), ball_rows)
    return (cut_density_tree(tree, k) for k in ks)


def density_tree(links: LinkDensities, rows: int, count: int) -> Ints:
    """The links of the tree, the most prominent first, with density from balls of `count` rows.

    A link's prominence is the mass that stands above it on its lighter side.
    """
    scale = min(int(np.searchsorted(links.counts, count)), len(links.counts) - 1)
    radii = links.radii[:, scale]
    levels = np.log(radii + 1e-12 * radii.mean() + np.finfo(float).tiny)
    order = np.argsort(levels, kind="stable")
    ends, prominence = links.ends[order], np.full(len(order), -np.inf)
    _join(ends, levels[order], np.arange(rows), np.zeros((rows, 2)), prominence)
    return ends[np.argsort(-prominence, kind="stable")[: rows - 1]]


def cut_density_tree(tree: Ints, k: int) -> Ints:
    return components(tree[k - 1 :], len(tree) + 1)


@kernel
def _join(ends: Ints, levels: Floats, parent: Ints, groups: Floats, prominence: Floats) -> None:
    """Kruskal's algorithm. A group keeps its size, and the summed levels at which rows joined."""
    for link in range(len(ends)):
        a, b = find_root(parent, ends[link, 0]), find_root(parent, ends[link, 1])
        level = levels[link]
        if a == b:
            continue
        lighter = np.inf
        for root in (a, b):
            if groups[root, 0] == 0:
                groups[root, 0], groups[root, 1] = 1, level
            lighter = min(lighter, groups[root, 0] * level - groups[root, 1])
        prominence[link], parent[b] = lighter, a
        groups[a, 0] += groups[b, 0]
        groups[a, 1] += groups[b, 1]
