"""How much the rows thin out at the boundaries of a partition, in standard errors."""

from typing import NamedTuple

import numpy as np

from dendroflow.core.lanes import kernel
from dendroflow.core.link_densities import LinkDensities
from dendroflow.core.rows import Floats, Ints

_TYPICAL_LINKS = 8000
_THINNESS_COUNTS = 5, 20


class Boundaries(NamedTuple):
    """One entry for each pair of clusters that a link joins."""

    pairs: Ints
    depth: Floats
    thinness: Floats
    """From 0 where either cluster fills a plane or more, to 1 where both are curves."""


def shortfall(expected: Floats | Ints, found: Floats) -> Floats:
    """By how many standard errors one Poisson count falls short of another."""
    return np.asarray(np.sqrt(2 * expected) - np.sqrt(2 * found))


class BoundaryScorer:
    """The link densities, arranged so that a partition is judged in one sweep."""

    def __init__(self, links: LinkDensities) -> None:
        self.links = links
        step = -(-len(links.ends) // _TYPICAL_LINKS)
        self._ends, radii = links.ends[::step], links.radii[::step].T
        self._order = np.ascontiguousarray(np.argsort(radii, axis=1, kind="stable"))
        self._sorted = np.take_along_axis(radii, self._order, axis=1).copy()
        # A ball between two listed counts is taken to hold their mean, or past the last, all.
        counts = links.counts
        self._held = np.concatenate([[0], (counts[:-1] + counts[1:] - 1) / 2, [2 * counts[-1]]])

    def boundaries(self, labels: Ints) -> Boundaries:
        """Compares the fullest ball on each boundary with a typical ball of the same radius.

        The typical ball is the median in the sparser cluster. The depth is the greatest
        shortfall over all sizes of ball that the smaller cluster could fill.
        """
        ends, counts, radii = self.links
        sizes = np.bincount(labels)
        first, second = labels[ends[:, 0]], labels[ends[:, 1]]
        crossing = np.flatnonzero(first != second)
        keys = (np.minimum(first, second) * len(sizes) + np.maximum(first, second))[crossing]
        order = np.argsort(keys)
        keys, starts = np.unique(keys[order], return_index=True)
        pairs = np.column_stack(np.divmod(keys, len(sizes)))
        fullest = np.minimum.reduceat(radii[crossing[order]], starts)

        typical = self._typical_radii(labels, len(sizes))
        reach = typical[pairs].max(axis=1)
        found = self._held[(fullest[:, None, :] <= reach[:, :, None]).sum(axis=2)]
        # One more row than was found: an empty ball is weak evidence when few were expected.
        depths = shortfall(counts, found + 1)
        depth = np.where(counts <= sizes[pairs].min(axis=1)[:, None], depths, -np.inf).max(axis=1)
        return Boundaries(pairs, depth, _thinness(typical, counts, sizes)[pairs].min(axis=1))

    def _typical_radii(self, labels: Ints, k: int) -> Floats:
        first, second = labels[self._ends[:, 0]], labels[self._ends[:, 1]]
        inside = np.where(first == second, first, k)
        typical = np.full((k + 1, len(self._order)), np.inf)
        to_go = np.tile(np.bincount(inside, minlength=k + 1) // 2, (len(self._order), 1))
        _medians(self._order, self._sorted, inside, to_go, typical)
        return typical[:k]


@kernel
def _medians(order: Ints, ordered: Floats, group: Ints, to_go: Ints, medians: Floats) -> None:
    for scale in range(len(order)):
        for place in range(order.shape[1]):
            member = group[order[scale, place]]
            if to_go[scale, member] == 0:
                medians[member, scale] = ordered[scale, place]
            to_go[scale, member] -= 1


def _thinness(typical: Floats, counts: Ints, sizes: Ints) -> Floats:
    """A ball's squared radius grows as its count in a plane, and as the square on a curve."""
    few, many = np.minimum(np.searchsorted(counts, _THINNESS_COUNTS), len(counts) - 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        # A midpoint has its link's ends near it, whatever the density.
        more = (counts[many] - 1.5) / (counts[few] - 1.5)
        growth = np.log(typical[:, many] / typical[:, few]) / np.log(more)
    return np.where((sizes > counts[many]) & np.isfinite(growth), np.clip(growth - 1, 0, 1), 0.0)


def is_straight(rows: Floats) -> bool:
    """Whether the rows lie along one line."""
    spreads = np.linalg.svd(rows - rows.mean(axis=0), compute_uv=False) ** 2
    return bool(spreads[0] >= 0.99 * spreads.sum())
